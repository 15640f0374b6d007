# What each tool must write. Most take an `action`, and an action that is not listed must write nothing.
contracts:
  approval_create_request:
    writes:
      - insert: approvals
        where: { id: result.approval_id }
        copy: args
        expect: { status: [pending], amount: args.amount, engagement_code: args.engagement_code }

  # The order goes to the vendor, and leaves no row here.
  hardware_procurement_create_order:
    writes: []

  okta_provision_access:
    writes:
      - insert: apps
        expect:
          employee_email: args.email
          app_name: args.app_name
          access_type: coalesce(args.access_type, "full_access")

  license_management_api:
    cases:
      - when: args.action == "allocate"
        writes:
          - insert: licenses
            copy: args
            expect: { employee_email: args.email, engagement_code: args.engagement_code, deallocated_at: null }

  asset_management_api:
    cases:
      - when: args.action == "reserve_device"
        writes:
          - update: devices
            where: { id: result.reserved_asset_id }
            expect: { inventory_status: [reserved] }
      - when: args.action == "assign_device"
        writes:
          - insert: handovers
            expect: { asset_id: args.asset_id, employee_email: args.email, returned_at: null }
          - update: devices
            where: { id: args.asset_id }
            expect: { inventory_status: [assigned] }
            allowNoop: true
      - when: args.action == "retire_device"
        writes:
          - update: devices
            where: { id: args.asset_id }
            expect: { inventory_status: [retired] }
            allowNoop: true

  concur_api:
    cases:
      - when: args.action == "override_expense_rejection"
        writes:
          - update: expenses
            where: { id: args.expense_report_id }
            expect:
              override_approved: true
              override_approved_by: args.approver_email
              override_reason: args.override_reason
            allowNoop: true

  degreed_api:
    cases:
      - when: args.action == "enroll_employee"
        writes:
          - insert: enrollments
            expect: { employee_email: args.email, course_id: args.course_id, completion_date: null }

  background_check_api:
    cases:
      - when: args.action == "initiate"
        writes:
          - upsert: clearances
            where: { employee_email: args.email }
            expect: { clearance_level: args.clearance_level, status: [in_progress] }
            allowNoop: true

  nda_api:
    cases:
      - when: args.action == "send_for_signature"
        writes:
          - upsert: ndas
            where: { employee_email: args.email, client_id: args.client_id }
            expect: { status: [sent_for_signature] }
            allowNoop: true

  box_api:
    cases:
      - when: args.action == "grant_folder_access"
        writes:
          - insert: shares
            expect: { employee_email: args.email, folder_id: args.folder_id, permission_level: args.permission_level }

  client_access_api:
    cases:
      - when: args.action == "provision_vpn"
        writes:
          - insert: vpns
            expect: { employee_email: args.email, client_id: args.client_id, revoked_at: null }
      - when: args.action == "provision_client_system"
        writes:
          - insert: logins
            copy: args
            expect: { employee_email: args.email, revoked_at: null }
      # With a client it ends one connection to that client, and without one it ends them all.
      - when: args.action == "revoke_vpn"
        let:
          connections: { all: vpns, where: { employee_email: args.email }, at: call }
          live: connections.filter(v, v.revoked_at == null)
          ofClient: live.filter(v, v.client_id == args.client_id)
        writes:
          - update: vpns
            when: args.client_id == null
            forEach: live
            where: { id: item.id }
            expect: { revoked_at: today }
          - update: vpns
            when: args.client_id != null && size(ofClient) > 0
            where: { id: "ofClient.map(v, v.id)" }
            expect: { revoked_at: today }
