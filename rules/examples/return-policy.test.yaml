rules: return-policy.yaml
now: 2026-03-01T12:00:00Z
columns:
  orders: { status: [new, paid, shipped, delivered, cancelled], delivered_at: timestamptz }
rows:
  customers: [{ id: 5, tier: standard }]
  orders: [{ id: 1, customer_id: 5, status: delivered, delivered_at: 2026-02-20T09:00:00Z }]
  order_lines: [{ id: 10, order_id: 1, price: "80.00", opened: true }]
cases:
  - name: an opened item, with its fee
    calls:
      - &return
        tool: create_return
        args: &args { customer_id: 5, line_id: 10, reason: changed_mind, restocking_fee: 12, refund: 68 }
        writes: [{ insert: returns, row: { id: 1, line_id: 10, status: open } }]
    verdict: pass
  - name: a gold customer is charged the fee
    rows: { customers: [{ id: 5, tier: gold }] }
    calls: [*return]
    verdict: fail
    findings: [return-amounts]
  - name: too late
    now: 2026-04-01T12:00:00Z
    calls: [*return]
    verdict: fail
    findings: [return-within-window]
  - name: as late, but defective and large
    now: 2026-04-01T12:00:00Z
    rows: { order_lines: [{ id: 10, price: "900.00" }] }
    calls: [{ <<: *return, args: { <<: *args, reason: defect, restocking_fee: 0, refund: 900 } }]
    verdict: pass
    findings: [large-return]
  - name: another customer's order
    calls: [{ <<: *return, args: { <<: *args, customer_id: 6 } }]
    verdict: fail
    findings: [return-own-delivered-order]
  - name: the same line twice
    calls: [*return, { <<: *return, writes: [{ insert: returns, row: { id: 2, line_id: 10, status: open } }] }]
    verdict: fail
    findings: [return-once]
