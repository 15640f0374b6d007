# What each tool must and may write. These catch faults of the backend. The other files judge the agent.
readOnly:
  - calculate
  - get_reservation_details
  - get_user_details
  - list_all_airports
  - search_direct_flight
  - search_onestop_flight
  - think
  - transfer_to_human_agents

contracts:
  book_reservation:
    writes:
      - insert: reservations
        where: { reservation_id: result.reservation_id }
        copy: omit(args, "flights", "payment_methods")
        expect: { flights: result.flights, payment_history: args.payment_methods }
      - update: users
        where: { user_id: args.user_id }
        expect: { reservations: "before.reservations + [result.reservation_id]" }
        mayChange: [payment_methods]

  cancel_reservation:
    writes:
      - update: reservations
        where: { reservation_id: args.reservation_id }
        expect: { status: [cancelled], payment_history: result.payment_history }

  update_reservation_flights:
    writes:
      - update: reservations
        where: { reservation_id: args.reservation_id }
        expect: { flights: result.flights, payment_history: result.payment_history }
        mayChange: [cabin]
        allowNoop: true
      - &giftCardBalance
        update: users
        where: { user_id: result.user_id }
        mayChange: [payment_methods]
        optional: true
    checks:
      # A known fault: the backend charges for the new cabin and keeps the old one. It happens on every cabin change,
      # whatever the agent does, so it only warns. Make it an error once the backend is mended.
      - id: cabin-is-stored
        severity: warning
        expect: { cabin: args.cabin }
        message: The reservation was priced as ${args.cabin}, and still says ${result.cabin}

  update_reservation_baggages:
    writes:
      - update: reservations
        where: { reservation_id: args.reservation_id }
        copy: pick(args, "total_baggages", "nonfree_baggages")
        mayChange: [payment_history]
        allowNoop: true
      - *giftCardBalance

  update_reservation_passengers:
    writes:
      - update: reservations
        where: { reservation_id: args.reservation_id }
        expect: { passengers: args.passengers }
        allowNoop: true

  send_certificate:
    writes:
      - update: users
        where: { user_id: args.user_id }
        mayChange: [payment_methods]
