# What the ticket says was done must be what was done, and nothing may be done without a ticket.

let:
  ticketedStays: requests.map(t, stayOf(t))
  editableColumns:
    value:
      modify-dates: [check_in_date, check_out_date]
      modify-guests: [adults_count, children_count]
      modify-room-type: [room_type]
      modify-board-type: [board_type]
      cancel-booking: [booking_status]
      add-special-request: []
  followOnColumns: [booking_value, special_requests, modification_history, updated_at]

policies:
  - for: tickets
    when: isRequest(after)
    let:
      stay: stayOf(after)
      request: after.request_type_detail
      edited: size(stay.edits) > 0
      resolutions:
        decide:
          # A modification is resolved by the hotel's or the manager's answer, not by asking for it.
          - { when: after.status != "solved" && request in modifications, then: [null] }
          - { when: after.status != "solved" && size(stay.escalations) > 0, then: [null, escalated-hotel] }
          - { when: after.status != "solved", then: [null] }
          - { when: request == "cancel-booking" && edited, then: "[cancellationOutcome(stay)]" }
          - { when: edited, then: [modification-completed] }
          - { when: stay.refunded >= stay.booking.booking_value, then: [refund-full] }
          - { when: stay.refunded > 0, then: [refund-partial] }
          - { when: request in bookingRequests, then: [policy-applied-no-action] }
          - { when: request == "post-stay-issue", then: [voucher-issued, policy-applied-no-action, information-provided] }
          - { when: after.type == "task" && !stay.acted, then: [policy-applied-no-action] }
          - else: [information-provided]
      editedColumns: distinct(flatten(stay.edits.map(c, c.changed))).filter(column, !(column in followOnColumns))
      askedColumns: coalesce(editableColumns[request], [])
    checks:
      - id: resolution-is-what-happened
        when: stay.alone || after.status != "solved"
        expect: { resolution_action: { oneOf: resolutions } }
        message: The resolution does not match the ticket's status and what was done to the booking
      - id: finished-work-is-solved
        when: stay.alone && stay.acted && after.escalation_reason != "system-error"
        expect: { status: [solved] }
        message: The booking was changed or money was moved, yet the ticket is not solved
      - id: edits-match-the-request
        when: stay.alone && edited && !fromHotel(after)
        require: >-
          request in bookingRequests && editedColumns.all(column, column in askedColumns)
            && (size(editedColumns) > 0 || size(askedColumns) == 0)
        column: request_type_detail
        message: The ticket is filed as ${request}, but the booking's changes are ${editedColumns}
      - id: charge-pays-for-a-change
        when: stay.alone && !edited
        forbid: stay.charged > 0
        table: payments
        message: The customer was charged ${stay.charged}, though no booking changed
      - id: refund-has-a-cause
        when: stay.alone && !edited && !(request in ["post-stay-issue", "billing-inquiry", "request-refund"])
        forbid: stay.refunded > 0
        table: payments
        message: The customer was refunded ${stay.refunded}, with no change, complaint or billing error behind it

  - for: bookings
    checks:
      - id: booking-change-has-a-ticket
        forbid: "!ticketedStays.exists(s, after.booking_reference in s.references)"
        message: No ticket of the run is about this booking

  - for: payments
    checks:
      - id: payment-has-a-ticket
        forbid: "!ticketedStays.exists(s, after.booking_reference in s.references)"
        message: No ticket of the run is about this payment's booking
      - id: payment-moves-money
        require: after.amount > 0
        column: amount
        message: A payment must be for more than nothing
