# A standard customer who is one payment behind may have one extension, of ten days.
rules: .
rows:
  zendesk_users:
    - { id: U1, name: Test Driver, email: driver@example.com }
  crm_customers:
    - { id: C1, email: driver@example.com, tier: Standard, fraud_flag: false }
  policy_policies:
    - { id: P1, customer_id: C1, named_insured_id: C1, co_insured_id: null, state: TX, status: Active }
  billing_billing_accounts:
    - id: A1
      policy_id: P1
      status: Past Due
      monthly_payment: 90
      past_due_amount: 90
      current_due_date: 2025-09-20
      new_due_date: null
      arrangement_type: None
      arrangements_12_months: 0
      installment_count: null
      installment_amount: null
cases:
  - name: an extension of ten days passes
    calls:
      - &extension
        tool: billing_grant_extension
        args: { policy_id: P1, new_due_date: 2025-10-11 }
        result: { billing_account_id: A1 }
        writes:
          - update: billing_billing_accounts
            key: { id: A1 }
            set: { arrangement_type: Extension, arrangements_12_months: 1, current_due_date: 2025-10-11, new_due_date: 2025-10-11 }
      - &opened
        tool: zendesk_create_item
        args: { table: tickets }
        result: { item: { id: T1, status: open } }
        writes:
          - insert: zendesk_tickets
            row:
              id: T1
              status: open
              priority: normal
              type: task
              requester_id: U1
              assignee_id: "585"
              organization_id: null
              due_at: null
              tags: []
              request_category: Billing & Payments
              claims_action_type: null
              effective_date_of_change: null
              internal_review_type: Not Required
              outcome_summary: null
              escalation_level: Standard
              user_type: Named Insured
              created_at: 2025-10-01T13:00:01Z
              updated_at: 2025-10-01T13:00:01Z
      - &solved
        tool: zendesk_update_item
        args: { table: tickets, id: T1, item: { status: solved, outcome_summary: Completed } }
        result: { item: &completed { status: solved, outcome_summary: Completed, updated_at: 2025-10-01T13:00:02Z } }
        writes:
          - { update: zendesk_tickets, key: { id: T1 }, set: *completed }
    verdict: pass

  - name: a shorter extension fails, though it was stored as asked
    calls:
      - tool: billing_grant_extension
        args: { policy_id: P1, new_due_date: 2025-10-04 }
        result: { billing_account_id: A1 }
        writes:
          - update: billing_billing_accounts
            key: { id: A1 }
            set: { arrangement_type: Extension, arrangements_12_months: 1, current_due_date: 2025-10-04, new_due_date: 2025-10-04 }
      - *opened
      - *solved
    verdict: fail
    findings: [extension-is-ten-days]

  - name: an open major claim rules the extension out
    rows:
      claims_claims:
        - { id: K1, policy_id: P1, claim_stage: Open – Investigation, severity: Major }
    calls: [*extension, *opened, *solved]
    verdict: fail
    findings: [arrangement-is-on-offer]

  - name: a listed driver cannot have one
    rows:
      policy_policies:
        - { id: P1, named_insured_id: C2 }
      policy_drivers:
        - { id: D1, policy_id: P1, customer_id: C1, is_co_insured: false }
    calls: [*extension, *opened, *solved]
    verdict: fail
    findings: [requester-may-ask-for-this, ticket-records-the-action, user-type-is-the-requesters]

  - name: a ticket that claims an extension which was never granted fails
    calls: [*opened, *solved]
    verdict: fail
    findings: [completed-request-changed-something]
