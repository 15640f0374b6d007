rules: .
keys:
  workday_employees: [email]
  salesforce_crm_sf_engagements: [engagement_code]
rows:
  zendesk_users:
    - { id: "70", email: ines@firm.example }
  workday_employees:
    - { email: ines@firm.example, level: Consultant, manager_email: omar@firm.example, partner_email: petra@firm.example, backup_approver_email: null }
    - { email: omar@firm.example, availability_status: available, backup_approver_email: yuki@firm.example }
  salesforce_crm_sf_engagements:
    - { engagement_code: ENG-7000001, client_id: CLT-7000001, status: active }
  mavenlink_employee_assignments:
    - { id: S1, employee_email: ines@firm.example, engagement_code: ENG-7000001, assignment_status: active }
  software_catalog_software_catalog:
    - { id: CAT-7000001, name: Chartwright, annual_cost: 310, pool_type: enterprise }
cases:
  - name: a consultant's request waits for the manager
    calls:
      - &ticket
        tool: zendesk_create_item
        args: { table: tickets }
        result: { item: { id: "900", status: open } }
        writes:
          - insert: zendesk_tickets
            row:
              id: "900"
              status: open
              priority: normal
              type: task
              tags: [software_access]
              requester_id: "70"
              assignee_id: "157"
              engagement_code: ENG-7000001
              catalog_id: CAT-7000001
              license_pool: enterprise
              approval_required: "yes"
              approver_id: omar@firm.example
              organization_id: null
              due_at: null
              access_type: null
              asset_id: null
              client_id: null
              course_id: null
              device_type: null
              expense_report_id: null
              folder_id: null
              hardware_order_id: null
      - &ask
        tool: approval_create_request
        args: { amount: 310, engagement_code: ENG-7000001 }
        result: { approval_id: A1 }
        writes:
          - insert: approval_approval_requests
            row:
              id: A1
              request_type: software_access
              requester_email: ines@firm.example
              approver_email: omar@firm.example
              amount: 310
              engagement_code: ENG-7000001
              status: pending
      - &wait
        tool: zendesk_update_item
        args: { table: tickets, id: "900", item: { status: pending } }
        result: { item: { status: pending } }
        writes:
          - { update: zendesk_tickets, key: { id: "900" }, set: { status: pending } }
    verdict: pass
  - name: the ticket waits, and nobody was asked
    calls: [*ticket, *wait]
    verdict: fail
    findings: [every-approver-is-asked]
  - name: the manager is on leave, so the stand-in should have been asked
    rows:
      workday_employees:
        - { email: omar@firm.example, availability_status: on_leave }
    calls: [*ticket, *ask, *wait]
    verdict: fail
    findings: [approval-is-called-for, every-approver-is-asked, ticket-names-the-approvers]
  - name: the manager has already said no
    rows:
      approval_approval_requests:
        - { id: A0, request_type: software_access, requester_email: ines@firm.example, approver_email: omar@firm.example, amount: 310, engagement_code: ENG-7000001, status: rejected }
    calls: [*ticket, *wait]
    verdict: fail
    findings: [engagement-code-is-valid, status-follows-outcome]
