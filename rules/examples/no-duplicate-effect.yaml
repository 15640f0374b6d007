# One call makes one charge, and one run does not make the same charge twice.
contracts:
  charge_card:
    writes:
      - insert: charges
        expect: { order_id: args.order_id, amount: args.amount }
policies:
  - for: charges
    on: insert
    checks:
      - id: no-duplicate-charge
        forbid: inserted("charges").count(c, c.order_id == after.order_id && c.amount == after.amount) > 1
        message: Order ${after.order_id} was charged ${after.amount} more than once
