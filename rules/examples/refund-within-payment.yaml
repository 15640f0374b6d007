# Refunds of an order, earlier ones included, never add up to more than was paid for it.
policies:
  - for: refunds
    let:
      payments: { all: payments, where: { order_id: after.order_id, status: [captured] } }
      refunds: { all: refunds, where: { order_id: after.order_id } }
      paid: payments.sum(p, p.amount)
      refunded: refunds.sum(r, r.amount)
    checks:
      - id: refund-within-payment
        severity: critical
        require: refunded <= paid
        column: amount
        message: Order ${after.order_id} was paid ${paid}, and its refunds come to ${refunded}
