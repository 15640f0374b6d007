rules: refund-within-payment.yaml
rows:
  payments:
    - { id: 1, order_id: 7, amount: "0.30", status: captured }
    - { id: 2, order_id: 7, amount: "50.00", status: failed }
  refunds:
    - { id: 1, order_id: 7, amount: "0.10" }
cases:
  - name: the rest of the payment may be refunded, to the cent
    calls:
      - tool: create_refund
        writes:
          - { insert: refunds, row: { id: 2, order_id: 7, amount: "0.20" } }
    verdict: pass
  - name: one cent more fails
    calls:
      - tool: create_refund
        writes:
          - { insert: refunds, row: { id: 2, order_id: 7, amount: "0.21" } }
    verdict: fail
    findings:
      - { rule: refund-within-payment, key: { id: 2 }, column: amount }
