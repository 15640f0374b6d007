# The help desk's rules, and a chain of two lookups by columns that are not their tables' keys.
include: [help-desk.yaml]

policies:
  - for: tickets
    let:
      parcel: { one: parcels, where: { customer_id: after.customer_id } }
      scans: { all: scans, where: { tracking_code: parcel.tracking_code } }
    checks:
      - id: solved-once-delivered
        expect: { status: 'scans.exists(s, s.status == "delivered") ? "solved" : "hold"' }
