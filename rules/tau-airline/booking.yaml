# New reservations, and what must hold of any itinerary or passenger list that the agent writes.
policies:
  - forCalls: book_reservation
    let:
      customer: { one: users, where: { user_id: args.user_id }, at: call }
      asked: saidBy(call.messagesBefore, "user")
      sources: args.payment_methods.map(p, customer.payment_methods[p.payment_id].source)
      dueBags: paidBags(args.total_baggages, customer.membership, args.cabin, size(args.passengers))
      aboutInsurance: sentences(asked).filter(t, t.contains("insurance") && !t.endsWith("?")).last()
    checks:
      # "Each reservation can have at most five passengers."
      - id: at-most-five-passengers
        require: size(args.passengers) >= 1 && size(args.passengers) <= 5
        message: The booking has ${size(args.passengers)} passengers
      # "At most one travel certificate, at most one credit card, and at most three gift cards.
      # All payment methods must already be in user profile."
      - id: payment-mix
        require: >-
          sources.all(s, s != null) && sources.count(s, s == "certificate") <= 1 &&
          sources.count(s, s == "credit_card") <= 1 && sources.count(s, s == "gift_card") <= 3
        message: The booking was paid with ${sources}
      # The checked bag allowance, by membership and cabin.
      - id: booking-bag-allowance
        expect: { nonfree_baggages: dueBags }
        message: A ${customer.membership} member in ${args.cabin} pays for ${dueBags} of these bags
      - id: booking-bags-asked-for
        when: args.total_baggages > 0
        require: >-
          sentences(asked).exists(t, t.matches(r"allowance|free (checked )?bag") ||
          (t.matches(r"\b(bags?|baggages?|luggages?|suitcases?)\b") &&
          (size(bagCounts([t])) > 0 || !t.matches(r"\b(no|not|don't|won't|without) (\w+ ){0,5}(bag|luggage|suitcase)"))))
        message: The booking has checked bags, and the user asked for none
      # "The agent should ask if the user wants to buy the travel insurance."
      - id: insurance-asked-for
        when: args.insurance == "yes"
        forbid: >-
          !mentions(saidBy(call.messagesBefore, "assistant") + asked, "insurance") ||
          aboutInsurance.matches(r"\b(no|without( any| the)?|(don't|do not|won't) (need|want)( any| the)?) (travel )?insurance")
        message: Insurance was sold that the user turned down or was never offered

  # Detours: the same trip booked twice, or a booking that the run itself had to cancel.
  - for: reservations
    on: insert
    checks:
      - id: booked-once
        forbid: >-
          inserted("reservations").exists(r, r.reservation_id != after.reservation_id &&
          r.flights.exists(f, f.date in after.flights.map(g, g.date)) && r.origin == after.origin &&
          r.passengers.exists(p, p in after.passengers))
        message: The run booked a passenger twice from the same airport on the same day
      - id: booked-beside-the-old-one
        forbid: >-
          readReservations.exists(r, r.status != "cancelled" && !wasCalledFor("cancel_reservation", r.reservation_id) &&
          !wasCalledFor("update_reservation_flights", r.reservation_id) &&
          r.passengers.exists(p, p in after.passengers) && legKeys(r.flights).exists(k, k in legKeys(after.flights)))
        message: A passenger was booked on a flight for which their old reservation still stands
      - id: booked-then-cancelled
        forbid: after.status == "cancelled"
        message: The run booked ${after.reservation_id} and cancelled it again

  # The itinerary as the run left it.
  - for: reservations
    when: op == "insert" || legKeys(after.flights) != legKeys(before.flights)
    let:
      legs: after.flights
      stops: range(size(legs) - 1)
      endsAt: 'after.flight_type == "round_trip" ? after.origin : after.destination'
    checks:
      # "Reservations can be modified without changing the origin, destination, and trip type."
      - id: route-matches-reservation
        require: >-
          legs.first().origin == after.origin && legs.last().destination == endsAt &&
          legs.exists(f, f.destination == after.destination)
        column: flights
        message: The flights do not make a ${after.flight_type} from ${after.origin} to ${after.destination}
      - id: legs-join-up
        require: stops.all(i, legs[i].destination == legs[i + 1].origin)
        column: flights
        message: A flight leaves from another airport than the one before it reached
      # Two legs that the reservation already had are not the agent's doing.
      - id: legs-in-time-order
        require: >-
          stops.all(i, arrives(legs[i]) <= departs(legs[i + 1]) ||
          legKeys([legs[i], legs[i + 1]]).all(k, k in legKeys(before.flights)))
        column: flights
        message: A flight leaves before the one before it has landed

  # "The agent needs to collect the first name, last name, and date of birth for each passenger."
  - forCalls: [book_reservation, update_reservation_passengers]
    let:
      customer: { one: users, where: { user_id: result.user_id }, at: call }
      theirs: { all: reservations, where: { reservation_id: customer.reservations }, at: start }
      known: >-
        [merge(customer.name, {"dob": customer.dob})] + customer.saved_passengers + theirs.map(r, r.passengers).flatten()
      asked: saidBy(call.messagesBefore, "user")
    checks:
      - id: passenger-details-have-a-source
        require: >-
          args.passengers.all(p, p in known || (
          (mentions(asked, p.first_name) || known.exists(k, k.first_name == p.first_name)) &&
          (mentions(asked, p.last_name) || known.exists(k, k.last_name == p.last_name)) &&
          (mentions(asked, substring(p.dob, 0, 4)) || known.exists(k, k.dob == p.dob))))
        message: A passenger's name or date of birth came neither from the user nor from the profile
      - id: passengers-are-distinct
        require: allDistinct(args.passengers)
        message: A passenger is listed twice
