# What each tool that writes must leave in the database.

contracts:
  billing_grant_extension:
    writes:
      - update: accounts
        where: { id: result.billing_account_id }
        copy: args
        expect:
          arrangement_type: [Extension]
          arrangements_12_months: before.arrangements_12_months + 1
          current_due_date: args.new_due_date
          installment_count: null
          installment_amount: null

  billing_create_installment_plan:
    writes:
      - update: accounts
        where: { id: result.billing_account_id }
        copy: args
        expect:
          arrangement_type: [Installment Plan]
          arrangements_12_months: before.arrangements_12_months + 1

  billing_reset_account_status:
    writes:
      - update: accounts
        where: { id: result.billing_account_id }
        expect:
          status: [Current]
          past_due_amount: 0
          arrangement_type: [None]
          new_due_date: null
          installment_count: null
          installment_amount: null
        allowNoop: true

  # Asked again for the same loss, the tool answers with the claim it has and writes nothing.
  claims_create_fnol:
    let:
      known: { one: claims, where: { id: result.claim_id }, at: call }
    writes:
      - insert: claims
        when: known == null
        where: { id: result.claim_id }
        copy: args
        expect:
          claim_stage: [Open – Initial Review]
          created_date: args.date_of_loss
          vehicle_id: args.vehicle_id
          vehicle_vin: args.vehicle_vin
          driver_id: args.driver_id
          siu_flag: coalesce(args.siu_flag, "None")
          unlisted_driver_flag: coalesce(args.unlisted_driver_flag, false)
          has_bodily_injury: coalesce(args.has_bodily_injury, false)
          police_report_required: coalesce(args.police_report_required, false)
          police_report_number: args.police_report_number
          other_party_name: args.other_party_name
          other_party_phone: args.other_party_phone
          other_party_insurance: args.other_party_insurance

  policy_add_driver:
    writes:
      - insert: drivers
        where: { id: result.driver_id }
        copy: args
        expect:
          customer_id: null
          license_number: args.license_number
          license_state: args.license_state
          removal_date: null
          is_named_insured: false
          is_co_insured: false
          uw_pending: coalesce(args.uw_pending, false)
          exclusion_form_required: coalesce(args.exclusion_form_required, false)

  policy_update_driver_status:
    writes:
      - update: drivers
        where: { id: args.driver_id }
        expect:
          status: args.new_status
          effective_date: args.effective_date
          removal_date: 'args.new_status == "Removed" ? args.effective_date : before.removal_date'
        allowNoop: true

  policy_add_vehicle:
    writes:
      - insert: vehicles
        where: { id: result.vehicle_id }
        copy: args
        expect:
          status: [Active]
          date_added_to_policy: args.effective_date
          removal_date: null
          collision_coverage: true
          comprehensive_coverage: true
          rental_coverage: false
          uw_pending: coalesce(args.uw_pending, false)

  policy_update_vehicle_status:
    writes:
      - update: vehicles
        where: { id: args.vehicle_id }
        expect:
          status: args.new_status
          removal_date: 'args.new_status == "Removed" ? args.effective_date : before.removal_date'
        allowNoop: true

  # A ticket gets one link to each document, however often it asks. The tool dates the link by its expiry.
  policy_generate_document_link:
    let:
      known: { one: documents, where: { id: result.document_id }, at: call }
    writes:
      - insert: documents
        when: known == null
        where: { id: result.document_id }
        copy: args
        expect: { url: result.url, expires_at: args.expiration_date, created_at: args.expiration_date }

  policy_schedule_cancellation:
    writes:
      - update: policies
        where: { id: args.policy_id }
        copy: args
        expect: { status: [Pending Cancellation] }
        allowNoop: true

  policy_reinstate_policy:
    writes:
      - update: policies
        where: { id: args.policy_id }
        expect:
          status: [Active]
          cancellation_date: null
          cancellation_reason: null
          lapse_flag: args.lapse_flag
          lapse_start: "args.lapse_flag ? args.lapse_start : before.lapse_start"
          lapse_end: "args.lapse_flag ? args.lapse_end : before.lapse_end"
        allowNoop: true
