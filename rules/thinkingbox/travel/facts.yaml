# What the policies need to know. `stayOf(ticket)` gathers a ticket's booking, as it was when the
# customer asked, and all that the run did to it or to the other rooms of its group.

let:
  # Escalating opens a tracking ticket of its own. Every other ticket records a request.
  trackingIds: called("hotel_partner_api_escalate_to_hotel").map(c, c.result.escalation_ticket_id)
  escalations: inserted("tickets").filter(t, t.id in trackingIds)
  requests: written("tickets").filter(t, isRequest(t))
  modifications: [modify-dates, modify-guests, modify-room-type, modify-board-type]
  bookingRequests: modifications + ["cancel-booking", "add-special-request"]

functions:
  isRequest(ticket): "!(ticket.id in trackingIds)"
  fromHotel(ticket): '"hotel-partner" in ticket.tags'
  nightsOf(room): max(1, daysBetween(room.check_in_date, room.check_out_date))
  total(rows, type): rows.filter(p, p.transaction_type == type).sum(p, p.amount)
  domainOf(email): lower(last(split(email, "@")))

  requesterOf(ticket):
    one: users
    where: { id: ticket.requester_id }

  bookingAtStart(reference):
    let:
      found: { all: bookings, where: { booking_reference: reference }, at: start }
    return: first(found)

  nightsOnOffer(room):
    let:
      offers:
        all: inventory
        where: { hotel_id: room.hotel_id, room_type: room.room_type, board_type: room.board_type }
    return: offers.filter(o, date(o.date) >= date(room.check_in_date) && date(o.date) < date(room.check_out_date))

  stayOf(ticket):
    let:
      booking: bookingAtStart(ticket.booking_reference)
      customer: { all: customers, where: { customer_id: booking.customer_id }, at: start }
      hotel: { all: hotels, where: { hotel_id: booking.hotel_id } }
      account: { all: accounts, where: { corporate_account_id: booking.corporate_account_id } }
      group: { all: groups, where: { group_booking_id: booking.group_booking_id }, at: start }
      references: distinct([ticket.booking_reference] + coalesce(first(group).booking_references, []))
      edits: updated("bookings").filter(c, c.before.booking_reference in references)
      money: inserted("payments").filter(p, p.booking_reference in references)
    # `alone`: no other ticket of the run is about these rooms, so their edits and money are this ticket's.
    return: >-
      {
        "booking": booking,
        "customer": first(customer),
        "hotel": first(hotel),
        "account": first(account),
        "group": first(group),
        "references": references,
        "vipTier": coalesce(first(customer).vip_tier, "standard"),
        "hotelTier": first(hotel).partner_tier,
        "corporateTier": account.find(a, a.account_status == "active").account_tier,
        "confirmed": booking.booking_status == "confirmed",
        "arrivesToday": date(booking.check_in_date) == today,
        "hoursToGo": hoursBetween(now, booking.check_in_date),
        "hoursSinceCheckout": hoursBetween(booking.check_out_date, now),
        "edits": edits,
        "money": money,
        "acted": size(edits) + size(money) > 0,
        "charged": total(money, "charge"),
        "refunded": total(money, "refund"),
        "escalations": escalations.filter(e, e.booking_reference in references),
        "alone": requests.count(t, t.booking_reference in references) == 1
      }
