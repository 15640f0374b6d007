# Which changes to a booking are allowed, and what they cost.

let:
  feeMultiplier: { value: { premium: 0.5, standard: 1, budget: 1.5 } }
  roomsForTwo: [standard_room, deluxe_room, accessible_room]

functions:
  baseFee(hoursToGo):
    decide:
      - { when: hoursToGo >= 168, then: 0 }
      - { when: hoursToGo >= 48, then: 25 }
      - { when: hoursToGo >= 24, then: 50 }
      - else: 60
  needsManager(stay): stay.corporateTier == "mid_market" && stay.booking.booking_value >= 1000
  tooLateToModify(stay): stay.hotelTier == "budget" && stay.hoursToGo < 24

policies:
  - for: bookings
    on: [update]
    let:
      capacity: "after.room_type in roomsForTwo ? 2 : 4"
      moved: changed.exists(c, c in ["check_in_date", "check_out_date"])
    checks:
      - id: only-confirmed-bookings-change
        require: before.booking_status == "confirmed" && after.booking_status in ["confirmed", "cancelled"]
        column: booking_status
        message: Support may only change or cancel a confirmed booking
      - id: guests-fit-the-room
        when: changed.exists(c, c in ["adults_count", "children_count", "room_type"])
        expect: { adults_count: { atLeast: 1, atMost: capacity }, children_count: { atLeast: 0, atMost: capacity } }
        message: The room does not hold this many guests
      - id: new-dates-lie-ahead
        when: moved
        require: date(after.check_in_date) >= today && date(after.check_out_date) > date(after.check_in_date)
        message: The stay must not start in the past, and must last a night at least
      - id: new-room-is-available
        when: moved || changed.exists(c, c in ["room_type", "board_type"])
        require: nightsOnOffer(after).count(night, night.available_count > 0) >= nightsOf(after)
        message: The hotel does not have this room and board for every night of the stay

  - for: tickets
    when: after.request_type_detail in modifications
    let:
      stay: stayOf(after)
      perRoom: baseFee(stay.hoursToGo) * feeMultiplier[stay.hotelTier]
      fee:
        decide:
          - { when: stay.corporateTier == "enterprise", then: 0 }
          - { when: stay.vipTier == "platinum" && stay.hoursToGo >= 24, then: 0 }
          - { when: has(stay.group), then: perRoom * size(stay.edits) }
          - else: "perRoom + 15 * min(size(stay.booking.modification_history), 2)"
      priceDifference: stay.edits.sum(c, c.after.booking_value - c.before.booking_value)
    checks:
      - id: no-same-day-change-at-budget-hotel
        when: tooLateToModify(stay)
        expect: { resolution_action: [policy-applied-no-action] }
        message: A budget hotel takes no changes within 24 hours of check-in, so the request must be declined
      - id: mid-market-change-waits-for-manager
        when: needsManager(stay) && stay.confirmed && !tooLateToModify(stay)
        require: after.status == "hold" && !stay.acted
        message: A mid-market booking of $1,000 or more must stay as it is, on hold, until a manager approves
      - id: change-is-billed-in-full
        when: stay.alone && size(stay.edits) > 0
        require: stay.charged - stay.refunded == round(fee + priceDifference, 2)
        table: payments
        message: >-
          The fee is ${fee} and the price changed by ${priceDifference},
          but ${stay.charged} was charged and ${stay.refunded} refunded
      - id: change-is-billed-once
        when: stay.alone
        forbid: stay.money.count(p, p.transaction_type == "charge") > 1 || stay.refunded > max(0, -priceDifference)
        table: payments
        message: The fee and the higher price must be one charge, and only a lower price is refunded
