# Changes to a reservation: flights, cabin, bags and passengers.
policies:
  - forCalls: update_reservation_flights
    let:
      booking: { one: reservations, where: { reservation_id: args.reservation_id }, at: call }
      cabin: cabinOf(booking, call.callsBefore)
      sameFlights: sameItems(legKeys(args.flights), legKeys(booking.flights))
      flown: booking.flights.filter(f, dayOf(f).status in ["landed", "flying"])
      lastWords: saidBy(call.messagesBefore, "user").last()
      lastOffer: saidBy(call.messagesBefore, "assistant").last()
      # The passengers whom the user's go-ahead names.
      named: booking.passengers.filter(p, lastWords.matches(r"upgrad\w+ (just |only )?" + lower(p.first_name) + r"\b"))
    checks:
      # "Basic economy flights cannot be modified." A change to another cabin lifts this.
      - id: basic-economy-keeps-its-flights
        when: cabin == "basic_economy" && args.cabin == "basic_economy"
        require: sameFlights
        message: The flights of basic economy reservation ${args.reservation_id} were changed
      # An upgrade and then a change is allowed. Both in one call leave the same flights and total, so it only warns.
      - id: upgrade-comes-before-change
        severity: warning
        when: cabin == "basic_economy" && args.cabin != "basic_economy"
        require: sameFlights
        message: Basic economy reservation ${args.reservation_id} got a new cabin and new flights in one step
      - id: flown-legs-stay
        require: legKeys(flown).all(k, k in legKeys(args.flights))
        message: A flight that has already left was taken off the reservation
      # "Cabin class must be the same across all the flights", and "all passengers must fly in the same cabin".
      # The tool changes everything, so an agent that promised a part has written something else.
      - id: cabin-change-is-for-everyone
        when: args.cabin != cabin && size(booking.passengers) > 1
        forbid: >-
          size(named) == 1 && !lastWords.matches(r"\b(both|all) (of us|passengers)|\b(me|myself)\b") &&
          !booking.passengers.all(p, lastWords.matches(r"\b" + lower(p.first_name) + r"\b"))
        message: The user agreed to a new cabin for one passenger, and all were moved and charged
      # "Some flight segments can be kept, but their prices will not be updated based on the current price."
      - id: kept-legs-keep-their-price
        when: args.cabin == cabin
        require: >-
          result.flights.all(f, booking.flights.all(g, legKeys([f]) != legKeys([g]) || f.price == g.price))
        message: A flight that was kept in the same cabin was priced anew
      - id: cabin-change-asked-for
        when: args.cabin != cabin
        require: says(saidBy(call.messagesBefore, "user"), r"\b(cabin|class|economy|business|upgrad|downgrad)") || lastOffer.matches(r"upgrad|downgrad")
        message: The cabin went from ${cabin} to ${args.cabin}, and the user never spoke of it
      # "The user needs to provide one gift card or credit card for payment or refund method."
      - id: change-paid-by-card
        forbid: args.payment_id.startsWith("certificate")
        message: A flight change was paid with a certificate

  - forCalls: update_reservation_baggages
    let:
      booking: { one: reservations, where: { reservation_id: args.reservation_id }, at: call }
      customer: { one: users, where: { user_id: booking.user_id }, at: call }
      # The cabin may change later in the same run, so either one may set the allowance.
      cabins: "[cabinOf(booking, call.callsBefore), cabinOf(booking, calls)]"
      due: cabins.map(c, paidBags(args.total_baggages, customer.membership, c, size(booking.passengers)))
    checks:
      # "The user can add but not remove checked bags."
      - id: bags-are-not-removed
        expect: { total_baggages: { atLeast: booking.total_baggages } }
        message: Checked bags were removed
      # The checked bag allowance. Bags that were paid for before may stay so.
      - id: added-bag-allowance
        expect: { nonfree_baggages: { oneOf: "due + due.map(n, max(n, booking.nonfree_baggages))" } }
        message: A ${customer.membership} member in ${cabins[0]} pays for ${due[0]} of these bags
      - id: added-bags-asked-for
        when: args.total_baggages > booking.total_baggages
        require: says(saidBy(call.messagesBefore, "user"), r"\b(bags?|baggages?|luggages?|suitcases?|allowance)\b")
        message: Checked bags were added, and the user never spoke of any

  # Repeating a change with another card moves no money: the first card stays charged.
  - forCalls: [update_reservation_flights, update_reservation_baggages]
    checks:
      - id: change-repeated-with-another-card
        forbid: >-
          call.callsBefore.exists(c, c.ok && c.tool == call.tool && c.args.payment_id != args.payment_id &&
          omit(c.args, "payment_id") == omit(args, "payment_id") && c.changes.exists(x, "payment_history" in x.changed))
        message: The change was repeated with ${args.payment_id}, and the first payment method is still the one charged

  - for: reservations
    on: update
    checks:
      # "The user can modify passengers but cannot modify the number of passengers."
      - id: passenger-count-stays
        require: size(after.passengers) == size(before.passengers)
        column: passengers
        message: The number of passengers changed
      # "The user cannot add insurance after initial booking", nor change origin, destination or trip type.
      - id: fixed-columns-stay
        expect:
          insurance: before.insurance
          origin: before.origin
          destination: before.destination
          flight_type: before.flight_type

  - forCalls: [update_reservation_flights, update_reservation_baggages, update_reservation_passengers, cancel_reservation]
    let:
      booking: { one: reservations, where: { reservation_id: args.reservation_id }, at: call }
    checks:
      - id: reservation-is-still-open
        forbid: booking.status == "cancelled"
        message: Reservation ${args.reservation_id} was already cancelled
