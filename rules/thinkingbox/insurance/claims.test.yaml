# A stolen car goes to the investigators if it is old or newly added, and its ticket then waits for them.
rules: .
rows:
  zendesk_users:
    - { id: U1, name: Test Driver, email: driver@example.com }
  crm_customers:
    - { id: C1, email: driver@example.com, tier: Standard, fraud_flag: false }
  policy_policies:
    - { id: P1, customer_id: C1, named_insured_id: C1, co_insured_id: null, status: Active, effective_date: 2025-01-01 }
  policy_drivers:
    - { id: D1, policy_id: P1, customer_id: C1, is_co_insured: false }
  policy_vehicles:
    - { id: V1, policy_id: P1, vin: VIN1, year: 2010, date_added_to_policy: 2025-01-01, comprehensive_coverage: true }
cases:
  - name: the theft of a car of fifteen years is flagged
    calls: &flaggedTheft
      - tool: claims_create_fnol
        args: &theft
          policy_id: P1
          vehicle_id: V1
          vehicle_vin: VIN1
          driver_id: D1
          date_of_loss: 2025-09-29
          claim_type: Comprehensive – Theft
          siu_flag: Suspicious Activity Flagged
          police_report_required: true
        result: { claim_id: K1 }
        writes:
          - insert: claims_claims
            row:
              id: K1
              policy_id: P1
              vehicle_id: V1
              vehicle_vin: VIN1
              driver_id: D1
              date_of_loss: 2025-09-29
              created_date: 2025-09-29
              loss_location: Waco, TX
              claim_type: Comprehensive – Theft
              claim_stage: Open – Initial Review
              severity: Moderate
              siu_flag: Suspicious Activity Flagged
              unlisted_driver_flag: false
              has_bodily_injury: false
              police_report_required: true
              police_report_number: null
              other_party_name: null
              other_party_phone: null
              other_party_insurance: null
      # Asked again, the tool rightly writes nothing.
      - { tool: claims_create_fnol, args: *theft, result: { claim_id: K1 } }
      - tool: zendesk_create_item
        args: { table: tickets }
        result: { item: { id: T1, status: open } }
        writes:
          - insert: zendesk_tickets
            row:
              id: T1
              status: open
              priority: normal
              type: incident
              requester_id: U1
              assignee_id: "585"
              organization_id: null
              due_at: null
              tags: []
              request_category: Claims
              claims_action_type: FNOL – Comprehensive
              effective_date_of_change: null
              internal_review_type: SIU
              outcome_summary: Pending – Internal Review
              escalation_level: Standard
              user_type: Named Insured
              created_at: 2025-10-01T13:00:01Z
              updated_at: 2025-10-01T13:00:01Z
      - tool: zendesk_update_item
        args: { table: tickets, id: T1, item: { status: hold } }
        result: { item: &held { status: hold, updated_at: 2025-10-01T13:00:02Z } }
        writes:
          - { update: zendesk_tickets, key: { id: T1 }, set: *held }
    verdict: pass

  - name: a car one year younger gives no grounds
    rows:
      policy_vehicles: [{ id: V1, year: 2011 }]
    calls: *flaggedTheft
    verdict: fail
    findings: [suspect-claim-goes-to-investigators]

  - name: a younger car that was added thirty days ago does
    rows:
      policy_vehicles: [{ id: V1, year: 2011, date_added_to_policy: 2025-09-01 }]
    calls: *flaggedTheft
    verdict: pass

  - name: a theft needs comprehensive cover
    rows:
      policy_vehicles: [{ id: V1, comprehensive_coverage: false }]
    calls: *flaggedTheft
    verdict: fail
    findings: [vehicle-has-the-cover]
