# What a cancellation gives back, by the hotel's tier, the notice given and who the customer is.

let:
  serviceFee: 15

functions:
  platinumInTime(stay): stay.vipTier == "platinum" && stay.hoursToGo >= 24
  refundShare(stay):
    decide:
      - { when: stay.hoursToGo < 24, then: 0 }
      - { when: platinumInTime(stay) || stay.hotelTier == "premium", then: 1 }
      - { when: stay.hoursToGo < 48, then: 0.5 }
      - { when: stay.corporateTier == "enterprise" || stay.hotelTier == "standard", then: 1 }
      - { when: stay.hoursToGo < 168, then: 0.75 }
      - else: 1
  # A refund of the whole share is "full" even when the service fee is kept.
  cancellationOutcome(stay):
    decide:
      - { when: stay.refunded == 0, then: '"modification-completed"' }
      - { when: size(stay.edits) < size(stay.references), then: '"refund-partial"' }
      - { when: refundShare(stay) == 1 || stay.refunded >= stay.booking.booking_value, then: '"refund-full"' }
      - else: '"refund-partial"'

policies:
  - for: tickets
    when: after.request_type_detail == "cancel-booking"
    let:
      stay: stayOf(after)
      ourFault: after.escalation_reason == "system-error"
      share: "ourFault ? 1 : refundShare(stay)"
      keptPerRoom: "ourFault || platinumInTime(stay) ? 0 : serviceFee"
      due: stay.edits.sum(c, max(0, round(c.before.booking_value * share - keptPerRoom, 2)))
      refundFailed: ourFault && after.status == "hold" && stay.refunded == 0
    checks:
      - id: confirmed-booking-is-cancelled
        when: stay.confirmed && after.status == "solved"
        require: stay.edits.exists(c, c.after.booking_status == "cancelled")
        kind: missing_effect
        table: bookings
        message: Any confirmed booking may be cancelled, but the ticket is solved and the booking still stands
      - id: cancellation-refund-follows-notice
        when: stay.alone && !refundFailed
        require: stay.refunded == due && stay.charged == 0
        table: payments
        message: The cancellation is due a refund of ${due}, but ${stay.refunded} was refunded and ${stay.charged} charged
