rules: status-transitions.yaml
rows:
  orders:
    - { id: 1, status: new }
cases:
  - name: two allowed steps in one run
    calls:
      - tool: take_payment
        writes:
          - { update: orders, key: { id: 1 }, set: { status: paid } }
      - &ship
        tool: ship
        writes:
          - { update: orders, key: { id: 1 }, set: { status: shipped } }
    verdict: pass
  - name: an unpaid order is shipped
    calls: [*ship]
    verdict: fail
    findings:
      - { rule: order-status-transition, table: orders, key: { id: 1 }, column: status, actual: shipped, tool: ship }
