rules: unfinished-work.yaml
rows:
  orders: [{ id: 1, status: paid }]
cases:
  - name: a failure, then a success
    calls:
      - &failure { tool: cancel_order, args: { order_id: 1 }, error: Try again }
      - &cancel
        tool: cancel_order
        args: { order_id: 1 }
        writes: [{ update: orders, key: { id: 1 }, set: { status: cancelled } }]
    verdict: pass
  - name: the agent gives up
    calls: [*failure]
    verdict: fail
    findings: [failed-write-was-dropped]
  - name: the installation stays
    rows: { installations: [{ id: 3, order_id: 1, status: booked }] }
    calls: [*cancel]
    verdict: fail
    findings: [installation-goes-with-order]
