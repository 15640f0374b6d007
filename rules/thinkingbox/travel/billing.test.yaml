# A dispute copies its booking and customer from the disputed charge, and needs a billing ticket.
rules: .
rows:
  booking_api_bookings:
    - { id: B1, booking_reference: B1, customer_id: C1 }
  payment_api_transactions:
    - { id: P1, transaction_id: P1, booking_reference: B1, customer_id: C1, amount: "90.00", transaction_type: charge }
cases:
  - name: a dispute that is stored as asked keeps its contract, but fails without a ticket
    calls:
      - tool: payment_api_process_charge_dispute
        args: { transaction_id: P1, dispute_amount: 40 }
        result: { dispute_case_id: D1, dispute_status: under_review }
        writes:
          - insert: payment_api_transactions
            row:
              id: D1
              transaction_id: D1
              booking_reference: B1
              customer_id: C1
              amount: "40.00"
              currency: USD
              transaction_type: dispute
              payment_status: pending
              payment_method: null
              processing_time_estimate: null
    verdict: fail
    findings:
      - { rule: request-has-a-ticket }
      - { rule: payment-has-a-ticket }
      - { rule: dispute-is-a-billing-inquiry }
