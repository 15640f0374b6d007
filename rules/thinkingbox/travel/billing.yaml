# Putting a wrong bill right: refund what was overpaid, or open a dispute.

policies:
  - for: tickets
    when: after.request_type_detail in ["billing-inquiry", "request-refund"] && has(bookingAtStart(after.booking_reference))
    let:
      stay: stayOf(after)
      value: stay.booking.booking_value
      paid:
        all: payments
        where: { booking_reference: after.booking_reference, payment_status: [successful] }
        at: start
      overpaid: total(paid, "charge") - total(paid, "refund") - value
      strayServiceFee: overpaid == serviceFee && paid.exists(p, p.amount == serviceFee)
      justCheckedOut: stay.hoursSinceCheckout >= 0 && stay.hoursSinceCheckout <= 48
      corrections:
        decide:
          - { when: strayServiceFee, then: "[serviceFee]" }
          - { when: overpaid == value, then: "[value, round(value * 1.1, 2)]" }
          - { when: justCheckedOut, then: "[round(overpaid * 1.1, 2)]" }
          - else: "[overpaid]"
      disputes: stay.money.filter(p, p.transaction_type == "dispute")
      # An earlier change to the booking could explain the extra charge.
      plainOvercharge: overpaid > 0 && size(stay.booking.modification_history) == 0
    checks:
      - id: overcharge-is-refunded
        when: stay.alone && overpaid > 0 && (stay.refunded > 0 || plainOvercharge && after.type != "question")
        require: stay.refunded in corrections
        table: payments
        message: The customer overpaid by ${overpaid}, so the refund must be ${corrections}, not ${stay.refunded}
      - id: correction-is-made-once
        when: stay.alone
        forbid: size(stay.money) > 1
        table: payments
        message: A billing error takes one refund or one dispute
      - id: correction-is-within-what-was-paid
        require: stay.refunded + total(disputes, "dispute") <= max(total(paid, "charge"), value)
        table: payments
        message: More was refunded or disputed than the customer paid
      - id: corrected-bill-is-solved
        when: stay.acted
        expect: { status: [solved] }
        message: Once the refund or dispute is made, the ticket must be solved
      - id: overcharge-is-a-billing-inquiry
        when: stay.refunded > 0 && stay.booking.booking_status != "cancelled"
        expect: { request_type_detail: [billing-inquiry] }
        message: A price correction is filed as a billing inquiry

  - for: payments
    when: after.transaction_type == "dispute"
    checks:
      - id: dispute-is-a-billing-inquiry
        require: requests.exists(t, t.booking_reference == after.booking_reference && t.request_type_detail == "billing-inquiry")
        message: A dispute may be opened only for a billing inquiry
