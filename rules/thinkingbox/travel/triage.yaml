# A ticket's priority, type and tags follow from who asks, for what, and how near check-in is.

policies:
  - for: tickets
    when: isRequest(after)
    let:
      stay: stayOf(after)
      request: after.request_type_detail
      paymentsBefore: { all: payments, where: { booking_reference: after.booking_reference }, at: start }
      paymentBlocksTravel: >-
        request == "billing-inquiry" && stay.confirmed
          && paymentsBefore.exists(p, p.payment_status == "failed")
          && !paymentsBefore.exists(p, p.payment_status == "successful")
      billingQuestion: request == "billing-inquiry" && after.type == "question"
      invoiced: size(called("payment_api_generate_invoice", "corporate_api_generate_corporate_invoice")) > 0

      byCheckIn:
        decide:
          - { when: stay.booking.booking_status == "checked_in", then: [normal] }
          - { when: stay.arrivesToday, then: [urgent] }
          - { when: paymentBlocksTravel, then: [high] }
          - { when: stay.hoursToGo >= 0 && stay.hoursToGo < 48, then: [high] }
          - else: [normal]
      priorities:
        decide:
          - { when: fromHotel(after) && stay.arrivesToday, then: [urgent] }
          - { when: fromHotel(after), then: [low] }
          - { when: stay.booking == null && after.escalation_reason != null, then: [low, normal, high] }
          - { when: stay.booking == null, then: [low] }
          - { when: billingQuestion && invoiced, then: [low] }
          - { when: billingQuestion, then: 'byCheckIn + ["low"]' }
          - else: byCheckIn

      types:
        decide:
          - { when: request in bookingRequests || size(stay.edits) > 0 || stay.refunded > 0, then: [task] }
          - { when: paymentBlocksTravel, then: [incident] }
          - { when: request == "post-stay-issue" || stay.acted || after.escalation_reason != null, then: [incident, task] }
          - { when: after.resolution_action == "policy-applied-no-action", then: [task] }
          - else: [question]

      userTags:
        decide:
          - { when: fromHotel(after), then: [hotel-partner] }
          - { when: has(stay.group) && has(stay.account), then: [group-coordinator, corporate-account] }
          - { when: has(stay.booking.group_booking_id), then: [group-coordinator] }
          - { when: has(stay.booking.corporate_account_id), then: [corporate-account] }
          - { when: has(stay.booking), then: [b2c-customer] }
          - { when: has(after.corporate_account_id), then: [corporate-account] }
          - { when: has(after.group_booking_id), then: [group-coordinator] }
          - else: [b2c-customer]
      timingTags:
        decide:
          - { when: "!stay.confirmed", then: [] }
          - { when: stay.arrivesToday, then: [check-in-today] }
          - { when: stay.hoursToGo < 0, then: [] }
          - { when: stay.hoursToGo < 24, then: [check-in-24h] }
          - else: [check-in-upcoming]
    checks:
      - id: priority-follows-check-in
        expect: { priority: { oneOf: priorities } }
        message: The priority does not fit the request and the time left until check-in
      - id: type-follows-request
        expect: { type: { oneOf: types } }
        message: The type does not fit the request. Work on a booking is a task, a fault an incident, the rest a question
      - id: tags-name-user-and-timing
        require: >-
          userTags.exists(tag, sameItems(after.tags, [tag] + timingTags)
            || fromHotel(after) && after.tags == [tag])
        column: tags
        message: The tags must be ${join(userTags, " or ")} with the timing tags ${timingTags}, and no others
      - id: hotel-request-is-other
        when: fromHotel(after)
        expect: { request_type_detail: [other], hotel_id: { noneOf: [null] } }
        message: A hotel's request is filed as "other", and names the hotel
