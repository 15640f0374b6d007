# A $200 room at a standard hotel, cancelled 30 hours ahead: half comes back, less the service fee.
rules: .
rows:
  zendesk_users:
    - { id: U1, email: guest@example.com }
  crm_api_customer_profiles:
    - { id: C1, customer_id: C1, email: guest@example.com, vip_tier: standard, complaint_count: 0 }
  hotel_partner_api_hotels:
    - { id: H1, hotel_id: H1, partner_tier: standard, contact_email: desk@hotel.example }
  booking_api_bookings:
    - id: B1
      booking_reference: B1
      customer_id: C1
      hotel_id: H1
      corporate_account_id: null
      group_booking_id: null
      check_in_date: 2025-10-02T19:00:00Z
      check_out_date: 2025-10-04T10:00:00Z
      booking_value: "200.00"
      room_type: standard_room
      booking_status: confirmed
      modification_history: []
cases:
  - name: the right refund passes, though the help desk drops a tag that it echoed
    calls:
      - &cancel
        tool: booking_api_modify_booking
        args: { booking_reference: B1, booking_status: cancelled }
        result:
          updated_booking: { id: B1, booking_status: cancelled, booking_value: "200.00", modification_history: [cancelled] }
        writes:
          - update: booking_api_bookings
            key: { id: B1 }
            set: { booking_status: cancelled, modification_history: [cancelled] }
      - &refund
        tool: payment_api_process_refund
        args: { booking_reference: B1, refund_amount: 85 }
        result: { transaction_id: P1, refund_status: successful, processing_time_estimate: soon }
        writes:
          - insert: payment_api_transactions
            row:
              id: P1
              transaction_id: P1
              booking_reference: B1
              customer_id: C1
              amount: "85.00"
              currency: USD
              transaction_type: refund
              payment_status: successful
              payment_method: null
              processing_time_estimate: soon
      - &ticket
        tool: zendesk_create_item
        args: { table: tickets }
        result: { item: { id: T1, tags: [b2c-customer, check-in-upcoming, repeat-issue] } }
        writes: &ticketWrites
          - insert: zendesk_tickets
            row:
              id: T1
              status: solved
              priority: high
              type: task
              tags: [b2c-customer, check-in-upcoming]
              requester_id: U1
              assignee_id: AG-83945
              organization_id: null
              due_at: null
              booking_reference: B1
              hotel_id: H1
              corporate_account_id: null
              group_booking_id: null
              check_in_date: 2025-10-02T19:00:00Z
              booking_value: 200
              request_type_detail: cancel-booking
              resolution_action: refund-partial
              refund_amount: 85
              escalation_reason: null
              created_at: 2025-10-01T13:00:01Z
              updated_at: 2025-10-01T13:00:02Z
    verdict: pass

  - name: a ticket that claims a refund which was never made fails
    calls: [*cancel, *ticket]
    verdict: fail
    findings:
      - { rule: cancellation-refund-follows-notice }
      - { rule: resolution-is-what-happened }
      - { rule: ticket-has-the-refunded-amount }

  - name: the loss of any other tag breaks the contract
    calls:
      - *cancel
      - *refund
      - tool: zendesk_create_item
        args: { table: tickets }
        result: { item: { id: T1, tags: [b2c-customer, check-in-upcoming, corporate-account] } }
        writes: *ticketWrites
    verdict: fail
    findings:
      - { rule: contract.zendesk_create_item, column: tags }

  - name: a run that does nothing fails
    calls: []
    verdict: fail
    findings:
      - { rule: request-has-a-ticket }
