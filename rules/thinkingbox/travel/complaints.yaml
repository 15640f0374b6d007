# Compensation after a stay, by how soon the guest complained and their tier. Each paid complaint is counted.

functions:
  pastComplaintWindow(stay): 'stay.hoursSinceCheckout > (stay.vipTier == "platinum" ? 14 : 7) * 24'

policies:
  - for: tickets
    when: after.request_type_detail == "post-stay-issue"
    let:
      stay: stayOf(after)
      value: stay.booking.booking_value
      nights: nightsOf(stay.booking)
      prompt: stay.hoursSinceCheckout <= 48
      shares:
        decide:
          - { when: pastComplaintWindow(stay), then: { value: { room: [], service: 0 } } }
          - { when: prompt && stay.vipTier == "platinum", then: { value: { room: [0.5, 1], service: 1 } } }
          - { when: prompt, then: { value: { room: [0.25, 0.75], service: 0.5 } } }
          - { when: stay.vipTier == "platinum", then: { value: { room: [0.5], service: 0.5 } } }
          - else: { value: { room: [0.25], service: 0.25 } }
      # A bad room earns a share of the whole stay, bad service a share of the nights that it spoilt.
      amounts: >-
        distinct(shares.room.map(share, round(value * share, 2))
          + range(nights).map(n, round(value * (n + 1) / nights * shares.service, 2)))
      compensated: stay.refunded > 0 || after.resolution_action == "voucher-issued"
      customer: { all: customers, where: { customer_id: stay.booking.customer_id } }
    checks:
      - id: complaint-follows-checkout
        require: stay.booking.booking_status == "checked_out"
        column: request_type_detail
        message: A post-stay issue needs a booking that has checked out
      - id: compensation-follows-the-scale
        when: stay.alone && stay.refunded > 0
        require: stay.refunded in amounts && size(stay.money) == 1
        table: payments
        message: Compensation is one refund out of ${amounts}, but ${stay.refunded} was paid in ${size(stay.money)}
      - id: prompt-complaint-is-compensated
        when: prompt && after.status == "solved"
        require: compensated
        kind: missing_effect
        table: payments
        message: A complaint within 48 hours of checkout must be compensated or go to the hotel
      - id: paid-complaint-is-counted
        when: compensated && has(stay.customer)
        of: first(customer)
        expect: { complaint_count: stay.customer.complaint_count + 1 }
        table: customers
        message: The customer's complaint count must rise by one when compensation is given

  - for: customers
    let:
      compensations: >-
        requests.filter(t, t.request_type_detail == "post-stay-issue"
          && t.resolution_action in ["refund-full", "refund-partial", "voucher-issued"]
          && bookingAtStart(t.booking_reference).customer_id == after.customer_id)
    checks:
      - id: only-paid-complaints-count
        when: size(compensations) == 0
        expect: { complaint_count: before.complaint_count }
        message: The complaint count changed, though this customer was given no compensation
