rules: order-contracts.yaml
rows:
  stock: [{ id: MUG, available: 10 }, { id: TEA, available: 4 }]
  orders: [{ id: 1, customer_id: 5, status: paid, total: "12.00", note: null }]
cases:
  - name: an order with its lines and stock
    calls:
      - &place
        tool: place_order
        args: { customer_id: 5, items: [{ sku: MUG, quantity: 2 }] }
        result: { order_id: 2, total: 24 }
        writes:
          - &order { insert: orders, row: { id: 2, customer_id: 5, status: new, total: "24.00" } }
          - &line { insert: order_lines, row: { id: 1, order_id: 2, sku: MUG, quantity: 2 } }
          - { update: stock, key: { id: MUG }, set: { available: 8 } }
          - { insert: audit_log, row: { id: 1 } }
    verdict: pass
  - name: the stock of another product goes down
    calls:
      - <<: *place
        writes: [*order, *line, { update: stock, key: { id: TEA }, set: { available: 2 } }]
    verdict: fail
  - name: a declined card leaves an attempt, and nothing else
    calls:
      - { tool: place_order, error: Card declined, writes: [{ insert: payment_attempts, row: { id: 1 } }] }
    verdict: pass
  - name: an edit also resets the status
    calls:
      - tool: manage_order
        args: { action: edit, order_id: 1, fields: { note: Ring twice } }
        writes: [{ update: orders, key: { id: 1 }, set: { note: Ring twice, status: new } }]
    verdict: fail
    findings: [{ rule: contract.manage_order, column: status }]
  - name: a stale cache answers
    calls: [{ tool: get_order, args: { order_id: 1 }, result: { status: new, total: 12 } }]
    verdict: fail
    findings: [order-is-reported-as-stored]
