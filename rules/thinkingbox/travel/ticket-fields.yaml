# The ticket's own fields must agree with the booking, and with what the run did to it.

policies:
  - for: tickets
    when: isRequest(after) && has(bookingAtStart(after.booking_reference))
    let:
      stay: stayOf(after)
      request: after.request_type_detail
      rooms: { all: bookings, where: { booking_reference: stay.references } }
      booking: rooms.find(r, r.booking_reference == after.booking_reference)
      # Rooms of a group that have no booking of their own are valued like the first.
      groupValue: rooms.sum(r, r.booking_value) + booking.booking_value * (stay.group.total_rooms - size(rooms))
      editedValues: "[stay.edits.sum(c, c.after.booking_value), stay.edits.sum(c, c.before.booking_value)]"
      remainingValue: groupValue - rooms.filter(r, r.booking_status == "cancelled").sum(r, r.booking_value)
      values:
        decide:
          - { when: stay.group == null, then: "[booking.booking_value]" }
          - { when: request == "cancel-booking" && remainingValue > 0, then: "[remainingValue]" }
          - { when: size(stay.edits) > 0, then: editedValues }
          # Until a change is made, the rows do not show how many rooms it is for.
          - when: request in modifications
            then: "[groupValue] + range(stay.group.total_rooms).map(n, (n + 1) * booking.booking_value)"
          - else: "[groupValue]"
      awaitsNewDates: request == "modify-dates" && after.status != "solved"
    checks:
      - id: ticket-mirrors-the-booking
        expect:
          hotel_id: booking.hotel_id
          group_booking_id: booking.group_booking_id
          corporate_account_id: booking.corporate_account_id
        message: The ticket's hotel, group or corporate account is not the booking's
      - id: ticket-has-the-booking-value
        expect: { booking_value: { oneOf: values } }
        message: The ticket must carry the value of the rooms that it is about
      - id: change-names-the-check-in-date
        when: request in modifications || request == "cancel-booking"
        expect: { check_in_date: { noneOf: [null] } }
        message: A modification or cancellation must record the check-in date
      - id: check-in-date-is-the-bookings
        when: has(after.check_in_date) && !awaitsNewDates
        expect: { check_in_date: { oneOf: "[booking.check_in_date] + stay.edits.map(c, c.after.check_in_date)" } }
        message: The ticket's check-in date is not the booking's
      - id: ticket-has-the-refunded-amount
        when: stay.alone && (has(after.refund_amount) || after.status == "solved")
        expect: { refund_amount: stay.refunded }
        message: The ticket must carry the amount that was refunded, or 0

  - for: tickets
    when: isRequest(after) && !has(bookingAtStart(after.booking_reference))
    let:
      account: { all: accounts, where: { corporate_account_id: after.corporate_account_id } }
      hotel: { all: hotels, where: { hotel_id: after.hotel_id } }
    checks:
      - id: request-needs-a-booking
        when: after.resolution_action != "policy-applied-no-action"
        expect: { request_type_detail: [other, billing-inquiry] }
        message: This kind of request must name a booking that exists
      - id: no-booking-no-figures
        expect: { booking_value: null, check_in_date: null, refund_amount: [0, null] }
        message: The ticket names no existing booking, so it can have no value, check-in date or refund
      - id: requester-works-for-the-account
        when: size(account) > 0
        require: domainOf(requesterOf(after).email) == domainOf(first(account).contact_email)
        column: requester_id
        message: With no booking to show it, the requester's email domain must be the corporate account's
      - id: named-account-and-hotel-exist
        forbid: has(after.corporate_account_id) && size(account) == 0 || has(after.hotel_id) && size(hotel) == 0
        kind: wrong_value
        message: The ticket names a corporate account or a hotel that does not exist
