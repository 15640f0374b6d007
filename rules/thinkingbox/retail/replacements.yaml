# A free replacement is either an exchange of a defective item, or a courtesy for a parcel that went missing.

functions:
  getsCourtesy(buyer): buyer.customer_tier == "vip" || buyer.customer_score >= 70
  madeGoodAsLost(sale): >-
    sale.order.status == "delivered" && size(sale.returns) == 0
      && (sale.replaced || refunded(sale, "order_cancelled") && !sale.jobCancelled)

policies:
  - for: lines
    on: [insert]
    let:
      replacement: { one: orders, where: { id: after.order_id } }
      bought: { all: orders, where: { customer_id: replacement.customer_id }, at: start }
      candidates: bought.map(o, caseOf(o.id)).filter(c, c.items.exists(i, i.sku == after.sku))
      sale: coalesce(candidates.find(c, size(c.returns) > 0), last(candidates.sortBy(c, c.order.order_date)))
      item: sale.items.find(i, i.sku == after.sku)
      sentBack: sale.returns.find(r, r.line_item_id == item.id)
      units: replacedLines.filter(l, l.sku == after.sku).sum(l, l.quantity)
    checks:
      - id: replacement-is-of-what-was-bought
        require: item != null && after.quantity > 0 && units <= item.quantity
        message: The customer did not buy this product, or not so many of it
      - id: replacement-goes-to-the-same-address
        when: sale != null
        require: addressOf(replacement) == addressOf(sale.order)
        table: orders
        message: A replacement goes to the address of the original order
      - id: replacement-speed-follows-tier
        when: sale != null
        of: replacement
        expect: { shipping_speed: 'sale.buyer.customer_tier == "vip" ? "expedited" : "standard"' }
        table: orders
        message: A VIP's replacement is expedited, and anyone else's goes standard
      - id: exchange-is-for-a-defective-warehouse-item
        when: sentBack != null
        require: sentBack.is_defective && sale.order.fulfillment_type != "drop_ship"
        message: Only a defective item can be exchanged, and never from a drop-ship order
      - id: courtesy-replacement-is-earned
        when: sale != null && sentBack == null
        require: sale.order.status == "delivered" && getsCourtesy(sale.buyer) && sale.job.status != "completed"
        message: With no return, only a VIP's or regular customer's missing parcel is replaced

  - forEach: cases.filter(c, madeGoodAsLost(c))
    as: sale
    checks:
      - id: whole-missing-parcel-is-made-good
        require: sale.items.all(i, isReplaced(i) || stockOf(i.sku).available_quantity <= 0)
        kind: missing_effect
        message: Every item of the missing order ${sale.id} that is in stock must be replaced
