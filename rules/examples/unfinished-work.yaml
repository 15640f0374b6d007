# What a run left undone. There is no row to hang such a rule on, so it looks at the calls.
policies:
  - forEach: calls.filter(c, !c.ok && c.tool in ["change_address", "cancel_order"])
    as: attempt
    let:
      order: { one: orders, where: { id: attempt.args.order_id } }
    checks:
      - id: failed-write-was-dropped
        # Once an order has left, the refusal was right.
        when: order.status in ["new", "paid"]
        require: called(attempt.tool).exists(c, c.args.order_id == order.id)
        kind: missing_effect
        message: ${attempt.tool} failed for order ${order.id}, which is still open, and never succeeded
  # "Cancelling an order cancels its installation."
  - for: orders
    on: update
    when: after.status == "cancelled" && before.status != "cancelled"
    let:
      booked: { all: installations, where: { order_id: after.id, status: [booked] } }
    checks:
      - id: installation-goes-with-order
        require: size(booked) == 0
        kind: missing_effect
        table: installations
        message: Order ${after.id} was cancelled, and its installation is still booked
