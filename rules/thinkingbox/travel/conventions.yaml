# Conventions: the written policy does not state these, but the reference runs keep them without exception.
# Set `severity: warning` here to record them without failing a run.

policies:
  - for: tickets
    when: isRequest(after)
    let:
      stay: stayOf(after)
      paperwork: fromHotel(after) || after.request_type_detail == "billing-inquiry" && after.type == "question"
      hotel: { all: hotels, where: { hotel_id: after.hotel_id } }
      declined: after.resolution_action == "policy-applied-no-action"
    checks:
      - id: coming-stay-has-check-in-date
        when: stay.confirmed && !paperwork && !declined
        expect: { check_in_date: { noneOf: [null] } }
        message: A guest's ticket about a coming stay records its check-in date
      - id: check-in-date-only-where-it-matters
        when: (paperwork || stay.booking.booking_status == "checked_out") && !(after.request_type_detail in bookingRequests)
        expect: { check_in_date: before.check_in_date }
        message: No check-in date is added for a hotel's question, an invoice or a past stay
      - id: hotel-ticket-has-no-timing-tag
        when: fromHotel(after)
        expect: { tags: { sameItems: [hotel-partner] } }
        message: A hotel's ticket carries no check-in tag
      - id: hotel-writes-from-its-own-domain
        when: fromHotel(after)
        require: hotel.exists(h, domainOf(h.contact_email) == domainOf(requesterOf(after).email))
        column: requester_id
        message: The requester's email domain is not that of the ticket's hotel
      - id: new-ticket-on-hold-is-unresolved
        when: op == "insert" && after.status == "hold"
        expect: { resolution_action: null }
        message: A new ticket gets its resolution when it is solved, not while it waits
      - id: cancelled-room-has-one-refund
        when: stay.alone && after.request_type_detail == "cancel-booking" && stay.refunded > 0
        require: sameItems(stay.money.map(p, p.booking_reference), stay.edits.map(c, c.after.booking_reference))
        table: payments
        message: Each cancelled room gets one refund, on its own booking

  - for: bookings
    on: [update]
    checks:
      - id: one-request-is-one-modification
        when: requests.count(t, t.booking_reference in stayOf(after).references) <= 1
        require: size(after.modification_history) == size(before.modification_history) + 1
        column: modification_history
        message: The booking was changed in several steps, and each one raises the guest's next fee
      - id: new-dates-keep-the-hotels-hours
        require: >-
          after.check_in_date - date(after.check_in_date) == before.check_in_date - date(before.check_in_date)
            && after.check_out_date - date(after.check_out_date) == before.check_out_date - date(before.check_out_date)
        message: The hour of check-in or checkout changed. An early or late hour is a special request

  - for: customers
    checks:
      - id: profile-changes-only-to-count-a-complaint
        require: sameItems(changed.filter(c, !(c in ["updated_at", "preferences", "special_notes"])), ["complaint_count"])
        kind: extra_effect
        message: Support edits a customer's profile only to count a complaint

  - checks:
      - id: directory-is-left-alone
        forbid: size(updated("users")) + size(changesTo("zendesk_organizations")) > 0
        message: Support does not edit the help desk's users or organizations
