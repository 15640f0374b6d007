# Parcels that are late, or that went back to the sender.

functions:
  addressChanged(sale): addressOf(sale.orderNow) != addressOf(sale.order)
  delayRate(buyer): byScore(buyer, 0.1, 0.05, 0)

  lateDeliveryPay(sale):
    let:
      overdue: daysSince(sale.shipment.estimated_delivery_date)
      late: sale.parcel == "delayed" && overdue > 5 || sale.parcel == "exception" && overdue > 7
    return: "late && sale.order.total_amount > 500 ? sale.order.total_amount * delayRate(sale.buyer) : 0"

policies:
  - for: shipments
    on: [insert]
    let:
      sale: caseOf(after.order_id)
    checks:
      - id: only-a-returned-parcel-is-reshipped
        require: sale.parcel == "returned_to_sender"
        message: The parcel did not go back to the sender
      - id: parcel-is-reshipped-once
        forbid: inserted("shipments").count(s, s.order_id == after.order_id) > 1
        message: The order was shipped again more than once
      - id: wrong-address-costs-the-reship-fee
        when: addressChanged(sale)
        require: charged(sale, "reship_fee")
        kind: missing_effect
        table: payments
        message: The customer gave a wrong address, and was not charged for the second shipment

  # With a single order and nothing else done, the request can only have been about that order.
  - when: size(cases) == 1 && size(effects) == 0 && requests.exists(t, t.status != "pending")
    let:
      sale: first(cases)
      paid: { all: refunds, where: { order_id: sale.id, refund_reason: [late_delivery_compensation] } }
    checks:
      - id: late-delivery-is-compensated
        when: sale.order.status == "shipped" && lateDeliveryPay(sale) > 0
        require: size(paid) > 0
        table: refunds
        message: Order ${sale.id} is late enough to be compensated, and was not
      - id: returned-parcel-is-reshipped
        when: sale.order.status == "shipped"
        require: sale.parcel != "returned_to_sender"
        table: shipments
        message: Order ${sale.id} went back to the sender, and was not shipped again
