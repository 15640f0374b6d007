# What must hold once the example shop's agent is done.
policies:
  - for: tickets
    let:
      shipments: { all: shipments, where: { order_id: after.order_id } }
    checks:
      - id: hold-while-shipment-is-stuck
        when: shipments.exists(s, s.status == "stuck")
        expect: { status: [hold] }
        message: The shipment is still stuck, so the ticket must stay on hold

  - for: refunds
    let:
      order: { one: orders, where: { id: after.order_id } }
      refunds: { all: refunds, where: { order_id: after.order_id } }
    checks:
      - id: refund-within-payment
        severity: critical
        block: true # where the tool is gated
        require: refunds.sum(r, r.amount) <= order.total
        column: amount
        message: The order's refunds come to more than the ${order.total} that was paid
