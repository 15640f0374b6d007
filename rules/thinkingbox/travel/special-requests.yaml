# Early check-in and late checkout have fixed prices. Other wishes are free.
# Which wish it was is free text, so any price that this guest could owe is accepted.

policies:
  - for: tickets
    when: after.request_type_detail == "add-special-request"
    let:
      stay: stayOf(after)
      platinum: stay.vipTier == "platinum"
      earlyCheckIn:
        decide:
          - { when: stay.hoursToGo < 24, then: 50 }
          - { when: platinum, then: 0 }
          - else: 25
      checkoutByTwo: "platinum ? 0 : 30"
      halfDay: round(stay.booking.booking_value / nightsOf(stay.booking) / 2, 2)
      prices: "[0, earlyCheckIn, checkoutByTwo, halfDay].map(price, price * size(stay.edits))"
    checks:
      - id: special-request-has-a-listed-price
        when: stay.alone && size(stay.edits) > 0
        require: stay.charged in prices && stay.refunded == 0 && size(stay.money) <= 1
        table: payments
        message: A special request takes one charge out of ${prices}, but ${stay.charged} was charged and ${stay.refunded} refunded
