# What each of the bank's own tools must write, given its arguments and its answer.
contracts:
  approval_api_create_request:
    writes:
      - insert: approvals
        where: { id: result.approval_request_id }
        expect:
          request_type: args.request_type
          requester_id: employeeByEmail(args.requester_email).id
          approver_id: employeeByEmail(args.approver_email).id
          status: [pending]
          urgency: coalesce(args.urgency, "standard")
          ticket_id: args.ticket_id
          created_at: null
          decided_at: null
          approver_feedback: null

  email_notification_api_send_notification:
    writes:
      - insert: emails
        where: { id: result.notification_id }
        expect:
          recipient_id: employeeByEmail(args.recipient_email).id
          recipient_email: args.recipient_email
          notification_type: args.notification_type
          ticket_id: args.ticket_id
          priority: coalesce(args.priority, "normal")
          cc_emails: 'size(args.cc_emails) > 0 ? args.cc_emails.split(",").map(address, trim(address)) : null'
          delivery_status: [queued]
          sent_by: [system]
          sent_at: null
          delivered_at: null

  okta_api_provision_access:
    writes:
      - insert: access
        where: { id: result.app_access_id }
        expect:
          employee_id: employeeByEmail(args.email).id
          app_name: args.app_name
          access_level: args.access_level
          is_temporary: coalesce(args.is_temporary, false)
          expires_at: args.access_expiry_date
          is_active: true
          granted_by: [system]
          granted_at: null
          revoked_at: null

  okta_api_revoke_access:
    writes:
      - update: access
        where: { employee_id: employeeByEmail(args.email).id, app_name: args.app_name, is_active: true }
        expect: { is_active: false }

  okta_api_add_to_group:
    writes:
      - insert: memberships
        where: { id: result.membership_id }
        expect:
          employee_id: employeeByEmail(args.email).id
          group_name: args.group_name
          is_active: true
          added_by: [system]
          added_at: null

  okta_security_api_execute_action:
    let:
      bypassHours: 'args.operation == "set_temporary_bypass" ? args.bypass_duration_hours : null'
    writes:
      - insert: securityActions
        where: { id: result.audit_id }
        expect:
          employee_id: employeeByEmail(args.email).id
          operation: args.operation
          ticket_id: args.ticket_id
          reason: '"Security operation: " + args.operation'
          success: true
          performed_by: [system]
          performed_at: 2025-12-18T10:00:00Z # this tool has a clock of its own, which also stands still
          verification_method: null
          bypass_duration_hours: bypassHours
          bypass_expires_at: after.performed_at + hours(bypassHours)
          mfa_device_id: 'args.operation in ["add_mfa_device", "remove_mfa_device"] ? args.mfa_device_id : null'

  license_management_api_allocate_license:
    let:
      license: { one: licenses, where: { id: first(call.changes).row.license_id } }
    writes:
      - insert: seats
        where: { id: result.allocation_id }
        expect:
          employee_id: employeeByEmail(args.email).id
          is_active: true
          allocated_by: [system]
          allocated_at: null
          deallocated_at: null
    checks:
      - id: seat-is-for-the-named-software
        when: size(call.changes) == 1
        require: lower(license.software_name) == lower(args.software_name)
        table: seats
        message: The seat is not in the pool of ${args.software_name}

  asset_management_api_assign_device:
    writes:
      - insert: assignments
        where: { id: result.assignment_id }
        expect:
          asset_id: args.asset_id
          employee_id: employeeByEmail(args.email).id
          is_active: true
          assigned_by: [system]
          assigned_at: null
          returned_at: null
      - update: assets
        where: { id: args.asset_id }
        expect: { is_assigned: true }

  asset_management_api_retire_device:
    writes:
      - update: assets
        where: { id: args.asset_id }
        expect: { condition: [retired], is_assigned: false }
      - update: assignments
        when: result.was_assigned
        where: { asset_id: args.asset_id, is_active: true }
        many: true
        expect: { is_active: false, returned_at: result.retired_at }

  hardware_procurement_api_create_order:
    writes:
      - insert: orders
        where: { id: result.order_id }
        copy: args
        expect:
          requester_id: employeeByEmail(args.requester_email).id
          ticket_id: args.ticket_id
          expected_delivery_date: substring(args.expected_delivery_date, 0, 10)
          status: [pending]
          created_at: null
          delivered_at: null
