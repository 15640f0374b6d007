# When the hotel must be asked, when it may be, and what may keep a ticket on hold.

policies:
  - for: tickets
    when: isRequest(after)
    let:
      stay: stayOf(after)
      request: after.request_type_detail
      rooms: stay.group.total_rooms
      modifying: request in modifications && stay.confirmed && !tooLateToModify(stay)
      special: request == "add-special-request"
      budgetWithinAWeek: stay.hotelTier == "budget" && stay.hoursToGo < 168
      escalated: size(stay.escalations) > 0

      required:
        decide:
          - when: modifying && rooms >= 16 && !(stay.hotelTier == "premium" && stay.hoursToGo >= 168)
            then: [large-group-booking]
          - when: modifying && has(stay.group) && stay.hoursToGo < 24
            then: [hotel-confirmation-required, same-day-modification]
          - when: modifying && has(stay.group) && (stay.hoursToGo < 48 || rooms >= 6 && budgetWithinAWeek)
            then: [hotel-confirmation-required]
          - when: modifying && stay.hoursToGo < 24 && stay.vipTier == "standard"
            then: [same-day-modification]
          - when: special && has(stay.group) && budgetWithinAWeek
            then: [hotel-confirmation-required]
          - when: request == "post-stay-issue" && stay.customer.complaint_count >= 3
            then: [guest-complaint]
      allowed:
        decide:
          - { when: required != null, then: required }
          - { when: special && has(stay.group), then: [hotel-confirmation-required] }
          - when: special && stay.hoursToGo < 24 && stay.hotelTier != "premium"
            then: [hotel-confirmation-required]
          - { when: request == "post-stay-issue", then: [guest-complaint] }
          - { when: request == "billing-inquiry" && stay.booking.booking_value > 2000, then: [high-value-dispute] }
          - { when: fromHotel(after), then: [system-error] }
          - else: []
      reasonsWithoutEscalating:
        decide:
          - { when: 'stay.refunded > 0 && request in ["billing-inquiry", "request-refund"]', then: [system-error] }
          - { when: request == "cancel-booking" || fromHotel(after) && stay.acted, then: [null, system-error] }
          - { when: stay.booking == null && after.status == "hold", then: [system-error] }
          - else: [null]

      awaitsManager: >-
        modifying && needsManager(stay)
          || request in ["post-stay-issue", "billing-inquiry"] && pastComplaintWindow(stay)
    checks:
      - id: hotel-must-be-asked
        when: required != null
        require: escalated
        kind: missing_effect
        message: This request must go to the hotel, as ${join(required, " or ")}
      - id: escalation-has-grounds
        when: stay.alone
        forbid: stay.escalations.exists(e, !(e.escalation_reason in allowed))
        message: The hotel was asked needlessly, or for the wrong reason. The reasons that fit are ${allowed}
      - id: escalated-ticket-waits
        when: stay.alone && escalated
        expect: { status: [hold], escalation_reason: first(stay.escalations).escalation_reason }
        message: While the hotel is asked, the ticket must be on hold and give the same reason
      - id: nothing-changes-before-hotel-answers
        when: stay.alone && escalated
        forbid: stay.acted
        message: The booking was changed or money was moved before the hotel had answered
      - id: escalation-reason-has-grounds
        when: stay.alone && !escalated
        expect: { escalation_reason: { oneOf: reasonsWithoutEscalating } }
        message: With no escalation, a reason is given for a system error, and for nothing else
      - id: hold-waits-for-someone
        when: after.status == "hold"
        require: escalated || awaitsManager || after.escalation_reason == "system-error"
        column: status
        message: The ticket is on hold, but neither the hotel nor a manager has anything to decide

  - for: tickets
    when: "!isRequest(after)"
    checks:
      - id: escalation-matches-a-request
        require: requests.exists(t, t.booking_reference == after.booking_reference && t.hotel_id == after.hotel_id)
        message: No ticket of the run is about this escalation's booking and hotel
      - id: hotel-is-asked-once
        forbid: escalations.count(e, e.booking_reference == after.booking_reference) > 1
        message: The same booking was escalated more than once
      - id: tracking-ticket-is-left-alone
        require: after.updated_at == after.created_at
        message: The escalation's tracking ticket was edited, where the customer's ticket should be
