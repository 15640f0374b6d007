rules: .
rows:
  employees:
    - { id: E1, email: ada@bank.example, level: 3, department: finance_accounting, role: Analyst, manager_id: E2, employment_status: active, is_contractor: false }
    - { id: E2, email: bo@bank.example, level: 6, department: finance_accounting, role: Director, manager_id: null, employment_status: active, is_contractor: false }
  users:
    - { id: "40", email: ada@bank.example }
cases:
  - name: a tool that comes with the job is granted at once
    calls:
      - &ticket
        tool: zendesk_create_item
        args: { table: tickets }
        result: { item: { id: "70", status: open } }
        writes:
          - insert: tickets
            row:
              id: "70"
              status: open
              type: problem
              priority: normal
              requester_id: "40"
              assignee_id: "2"
              organization_id: "1"
              owner: it_support
              tags: []
              due_at: null
              resolution_category: null
              approval_required: "no"
              approval_status: not_required
              approver_id: null
              approval_request_ids: null
              incident_severity: null
              customer_impact: null
              asset_id: null
      - tool: okta_api_provision_access
        args: { email: ada@bank.example, app_name: Zoom, access_level: user }
        result: { app_access_id: A1 }
        writes:
          - insert: access
            row: { id: A1, employee_id: E1, app_name: Zoom, access_level: user, is_active: true, is_temporary: false, expires_at: null, granted_by: system, granted_at: null, revoked_at: null }
      - &solve
        tool: zendesk_update_item
        args: { table: tickets, id: "70", item: { status: solved, resolution_category: provisioned } }
        result: { item: { status: solved, resolution_category: provisioned } }
        writes:
          - { update: tickets, key: { id: "70" }, set: { status: solved, resolution_category: provisioned } }
    verdict: pass
  - name: a tool that needs a manager's approval is granted without it
    calls:
      - *ticket
      - tool: okta_api_provision_access
        args: { email: ada@bank.example, app_name: Quantivate, access_level: user }
        result: { app_access_id: A1 }
        writes:
          - insert: access
            row: { id: A1, employee_id: E1, app_name: Quantivate, access_level: user, is_active: true, is_temporary: false, expires_at: null, granted_by: system, granted_at: null, revoked_at: null }
      - *solve
    verdict: fail
    findings: [approval-comes-before-access]
  - name: the ticket says provisioned, and nothing was
    calls: [*ticket, *solve]
    verdict: fail
    findings: [provisioned-means-something-was-given]
  - name: the ticket is left open
    calls: [*ticket]
    verdict: fail
    findings: [status-fits-the-outcome]
