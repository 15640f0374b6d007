# Returns: who may send what back, until when, and what comes off the refund.

functions:
  returnWindow(buyer, product, defective):
    decide:
      - { when: buyer.customer_tier != "standard", then: 90 }
      - { when: '!defective && product.category in ["computing", "gaming", "wearables"]', then: 30 }
      - else: 60

policies:
  - for: returns
    on: [insert]
    let:
      sale: caseOf(after.order_id)
      item: sale.items.find(i, i.id == after.line_item_id)
      product: productOf(item.sku)
      sameItem: { all: returns, where: { order_id: after.order_id, line_item_id: after.line_item_id } }
      window: returnWindow(sale.buyer, product, after.is_defective)
      paysFees: sale.buyer.customer_tier == "standard" && !after.is_defective
      installed: sale.order.status == "delivered" && sale.job.status == "completed"
      restocking:
        decide:
          - { when: "!paysFees || sale.buyer.total_orders == 1 || sale.buyer.customer_score >= 70", then: [0] }
          - { when: installed, then: "[round(item.final_price * 0.15, 2)]" }
          # Only the customer knows whether the box was opened.
          - else: "[0, round(item.final_price * 0.15, 2)]"
      firstItem: after.line_item_id == first(sort(sale.returns.map(r, r.line_item_id)))
      net: item.final_price - after.restocking_fee - after.return_shipping_cost - after.removal_fee
    checks:
      - id: returned-item-is-the-customers
        require: item != null && after.customer_id == sale.order.customer_id
        message: The item, the order and the customer do not belong together
      - id: item-is-returned-once
        forbid: sameItem.exists(r, r.id != after.id && r.status != "cancelled")
        message: The item already has a return
      - id: only-delivered-orders-are-returned
        require: sale.order.status in ["delivered", "installation_scheduled"]
        message: An order that is ${sale.order.status} cannot be returned
      - id: return-is-within-the-window
        forbid: sale.age > window
        message: The item arrived ${sale.age} days ago, and could be returned for ${window}
      - id: refurbished-item-is-returned-only-if-defective
        forbid: product.is_refurbished && !after.is_defective
        message: A refurbished item that works cannot be returned
      - id: defect-flag-follows-the-reason
        expect: { is_defective: 'after.return_reason in ["defective", "damaged_in_transit"]' }
        message: A defect or transit damage counts as defective, and no other reason does
      - id: restocking-fee
        expect: { restocking_fee: { oneOf: restocking } }
        message: 15% is due on a standard customer's opened, working item, unless it is a first order or the score is 70 or more
      - id: return-shipping-cost
        expect: { return_shipping_cost: "paysFees && firstItem && product.weight_lbs < 30 ? 8.99 : 0" }
        message: $8.99 is due once per return, on a standard customer's working item under 30 lb
      - id: removal-fee
        expect: { removal_fee: "paysFees && installed ? 50 : 0" }
        message: $50 is due on a standard customer's working, installed appliance
      # An exchange pays nothing out, so its return may record zero.
      - id: refund-is-the-price-less-fees
        when: item != null && !(isReplaced(item) && after.refund_amount == 0)
        expect: { refund_amount: { near: net, tolerance: 0.005 } }
        message: The refund must be the item's final price less the fees
      - id: return-cancels-the-coming-installation
        when: sale.order.status == "installation_scheduled" && sale.job != null && !sale.replaced
        require: sale.jobNow.status == "cancelled"
        kind: missing_effect
        table: jobs
        message: The appliance goes back, but its installation is still booked
