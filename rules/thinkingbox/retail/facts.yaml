# What the policies need to know. `caseOf(orderId)` gathers an order as it was when the customer
# asked, and all that the run did about it.

let:
  requests: written("tickets")
  requester: { one: users, where: { id: first(requests).requester_id } }
  # Several profiles can share an email. The one that the run acted for wins, then a namesake, then the newest.
  profiles: { all: customers, where: { email: requester.email }, at: start }
  byAge: profiles.sortBy(p, p.registration_date)
  customer: coalesce(byAge.find(p, p.id in servedIds), last(byAge.filter(p, p.name == requester.name)), last(byAge))
  customerOrders: { all: orders, where: { customer_id: customer.id }, at: start }
  cases: customerOrders.map(o, caseOf(o.id))
  earlierTickets: { all: tickets, where: { requester_id: requester.id }, at: start }
  stuckOrders: cases.filter(c, c.order.status == "shipped" && c.parcel in ["delayed", "exception"])

  effects: changes.filter(c, !c.table.startsWith("zendesk_") && !(c.table in ["tickets", "users"]))
  servedIds: distinct(effects.map(c, ownerOf(c)).filter(id, id != null))
  replacedLines: inserted("lines")

functions:
  isWritten(ticket): requests.exists(t, t.id == ticket.id)
  customerOf(customerId): { one: customers, where: { id: customerId }, at: start }
  orderOf(orderId): { one: orders, where: { id: orderId }, at: start }
  productOf(sku): { one: products, where: { sku: sku } }
  stockOf(sku): { one: stock, where: { sku: sku }, at: start }
  daysSince(time): daysBetween(time, now)
  addressOf(order): pick(order, "shipping_address_line1", "shipping_address_city", "shipping_address_state", "shipping_address_zip")
  sameCents(paid, due): due > 0 && near(paid, due, 0.005)

  ownerOf(change):
    decide:
      - { when: change.table == "customers", then: change.row.id }
      - { when: 'change.table in ["refunds", "shipments"]', then: orderOf(change.row.order_id).customer_id }
      - { when: '!(change.table in ["lines", "tracking", "stock", "products"]) && "customer_id" in change.row', then: change.row.customer_id }

  # Regular customers score 70 or more, opportunists 40 or more, and bonus hunters less.
  byScore(buyer, regular, opportunist, bonusHunter):
    decide:
      - { when: buyer.customer_score >= 70, then: regular }
      - { when: buyer.customer_score >= 40, then: opportunist }
      - else: bonusHunter

  caseOf(orderId):
    let:
      order: orderOf(orderId)
      items: { all: lines, where: { order_id: orderId }, at: start }
      sent: { all: shipments, where: { order_id: orderId }, at: start }
      shipment: last(sent.sortBy(s, s.ship_date))
      parcel: { one: tracking, where: { tracking_number: shipment.tracking_number }, at: start }
      visits: { all: jobs, where: { order_id: orderId }, at: start }
      job: coalesce(visits.find(j, j.id == order.installation_service_id), last(visits))
      jobNow: { one: jobs, where: { id: job.id } }
      orderNow: { one: orders, where: { id: orderId } }
    return: >-
      {
        "id": orderId, "order": order, "orderNow": orderNow, "buyer": customerOf(order.customer_id), "items": items,
        "shipment": shipment, "parcel": parcel.status, "age": daysSince(shipment.actual_delivery_date),
        "job": job, "jobNow": jobNow, "jobCancelled": job.status != "cancelled" && jobNow.status == "cancelled",
        "cancelled": order.status != "cancelled" && orderNow.status == "cancelled",
        "reshipped": inserted("shipments").exists(s, s.order_id == orderId),
        "replaced": items.exists(i, isReplaced(i)),
        "returns": inserted("returns").filter(r, r.order_id == orderId),
        "refunds": inserted("refunds").filter(r, r.order_id == orderId),
        "charges": inserted("payments").filter(p, p.order_id == orderId)
      }

  isReplaced(item): replacedLines.exists(l, l.sku == item.sku)
  refunded(sale, reason): sale.refunds.exists(r, r.refund_reason == reason)
  charged(sale, reason): sale.charges.exists(p, p.charge_reason == reason)
