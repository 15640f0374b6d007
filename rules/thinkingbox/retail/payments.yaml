# Money moves by hand only on a few grounds, and each has its own amount.

functions:
  # What may be refunded on each ground. A discount correction has no fixed amount.
  refundsDue(sale, reason):
    decide:
      - when: reason == "late_delivery_compensation"
        then: "[lateDeliveryPay(sale), lateInstallationPay(sale)]"
      - when: reason == "partial_refund_minor_defect" && sale.order.status in ["delivered", "installation_scheduled"]
        then: sale.items.map(i, i.final_price * byScore(sale.buyer, 0.2, 0.1, 0.05))
      - when: reason == "order_cancelled" && sale.jobCancelled
        then: "[sale.job.service_cost]"
      - when: reason == "order_cancelled" && sale.order.status == "delivered" && getsCourtesy(sale.buyer)
        then: sale.items.filter(i, !(stockOf(i.sku).available_quantity > 0)).map(i, i.final_price)
      - when: reason == "shipping_downgrade"
        then: "[sale.order.shipping_cost - sale.orderNow.shipping_cost]"

  chargeDue(sale, reason):
    decide:
      - { when: reason == "reship_fee" && sale.reshipped && addressChanged(sale), then: 15 }
      - { when: reason == "installation_cancelled_shipping" && keepsWithoutInstallation(sale), then: 55 }
      - { when: reason == "shipping_upgrade", then: sale.orderNow.shipping_cost - sale.order.shipping_cost }

policies:
  - for: refunds
    on: [insert]
    let:
      sale: caseOf(after.order_id)
      paid: { all: refunds, where: { order_id: after.order_id } }
      alike: paid.count(r, r.refund_reason == after.refund_reason && r.amount == after.amount)
    checks:
      - id: automatic-refund-is-not-paid-again
        forbid: size(sale.returns) > 0 || sale.cancelled
        message: A return or a cancelled order is refunded by the system, not by hand
      - id: refund-has-grounds-and-the-right-amount
        when: after.refund_reason != "discount_correction"
        require: refundsDue(sale, after.refund_reason).exists(due, sameCents(after.amount, due))
        column: amount
        message: ${after.amount} is not what this order is owed as ${after.refund_reason}
      - id: discount-correction-is-part-of-the-price
        when: after.refund_reason == "discount_correction"
        require: after.amount > 0 && after.amount < sale.order.total_amount
        column: amount
        message: A missed discount is more than nothing and less than the order's total
      - id: refund-is-paid-once
        forbid: alike > max(1, size(sale.items)) || alike > 1 && after.refund_reason == "late_delivery_compensation"
        message: The order already has this refund

  - for: payments
    on: [insert]
    let:
      sale: caseOf(after.order_id)
    checks:
      - id: charge-has-grounds-and-the-right-amount
        require: sameCents(after.amount, chargeDue(sale, after.charge_reason))
        column: amount
        message: ${after.amount} is not what this order owes as ${after.charge_reason}
      - id: charge-is-made-once
        forbid: sale.charges.count(p, p.charge_reason == after.charge_reason) > 1
        message: The customer was charged twice for one thing
