# An order's status moves only along these paths. Each call's step is checked, since a run may take several.
let:
  nextStatus:
    value:
      new: [paid, cancelled]
      paid: [shipped, cancelled]
      shipped: [delivered]
policies:
  - forEach: calls.map(c, c.changes).flatten().filter(c, c.table == "orders" && "status" in c.changed)
    as: step
    checks:
      - id: order-status-transition
        of: step.after
        expect:
          status: { oneOf: "coalesce(nextStatus[step.before.status], [])" }
        message: An order that is ${step.before.status} cannot become ${step.after.status}
