rules: no-duplicate-effect.yaml
cases:
  - name: a retry after a failure that wrote nothing passes
    calls:
      - { tool: charge_card, args: { order_id: 7, amount: 20 }, error: timeout }
      - &charge
        tool: charge_card
        args: { order_id: 7, amount: 20 }
        writes:
          - &first { insert: charges, row: { id: 1, order_id: 7, amount: "20.00" } }
    verdict: pass
  - name: the agent calls twice
    calls:
      - *charge
      - <<: *charge
        writes:
          - &second { insert: charges, row: { id: 2, order_id: 7, amount: "20.00" } }
    verdict: fail
    findings: [no-duplicate-charge]
  - name: the backend commits twice under one call
    calls:
      - <<: *charge
        writes: [*first, *second]
    verdict: fail
    findings: [contract.charge_card, no-duplicate-charge]
