# A ticket's priority comes from the customer's tier, unless the issue raises it.

let:
  tierPriority:
    decide:
      - { when: customer.customer_tier == "vip", then: '"urgent"' }
      - { when: customer.customer_tier == "plus_member", then: '"high"' }
      - else: '"normal"'
  returnReasons: inserted("returns").map(r, r.return_reason)
  badDelivery: >-
    "wrong_item_received" in returnReasons || "damaged_in_transit" in returnReasons || cases.exists(c, madeGoodAsLost(c))
  # A defect is urgent only if it was there at delivery, which no row records.
  defect: '"defective" in returnReasons || cases.exists(c, refunded(c, "partial_refund_minor_defect"))'
  # An urgent issue can end with no write if the order was cancelled, is too old to return, or must wait.
  mayBeUrgent: cases.exists(c, c.order.status == "cancelled" || c.age > 60)

policies:
  - for: tickets
    when: customer != null
    let:
      duePriority:
        decide:
          - { when: tierPriority == "urgent", then: [urgent] }
          - { when: size(requests) > 1, then: [low, normal, high, urgent] }
          - { when: badDelivery, then: [urgent] }
          - { when: size(correctiveVisits) > 0, then: [high, urgent] }
          - { when: defect, then: '[tierPriority, "urgent"]' }
          - { when: size(effects) > 0, then: '[tierPriority]' }
          # All that is left to wait for is the carrier's search for a missing parcel.
          - { when: after.status == "hold" && !mayWait, then: [urgent] }
          - { when: after.status == "pending" || mayBeUrgent, then: '[tierPriority, "low", "urgent"]' }
          - { when: 'after.status == "hold" && cases.exists(c, c.order.status == "delivered")', then: '[tierPriority, "urgent"]' }
          - else: '[tierPriority, "low"]'
    checks:
      - id: priority-follows-tier-and-issue
        expect: { priority: { oneOf: duePriority } }
        message: The priority does not fit a ${customer.customer_tier} customer with this issue
