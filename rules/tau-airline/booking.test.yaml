# New reservations. All rows are made up.
rules: .
keys: { users: [user_id], reservations: [reservation_id], flights: [flight_number], flight_dates: [flight_number, date] }
rows:
  users:
    - user_id: tess_vale_0001
      name: { first_name: Tess, last_name: Vale }
      dob: "1981-02-03"
      membership: silver
      saved_passengers: []
      reservations: [TRIP01]
      payment_methods:
        card_a: { id: card_a, source: credit_card, last_four: "1111" }
        card_b: { id: card_b, source: credit_card, last_four: "2222" }
  flights:
    - { flight_number: ZZ1, scheduled_departure_time_est: "08:00:00", scheduled_arrival_time_est: "10:00:00" }
    - { flight_number: ZZ2, scheduled_departure_time_est: "09:00:00", scheduled_arrival_time_est: "01:00:00+1" }
  flight_dates:
    - { flight_number: ZZ1, date: "2024-06-01", status: available }
  reservations:
    - &trip
      reservation_id: TRIP01
      user_id: tess_vale_0001
      origin: AAA
      destination: BBB
      flight_type: one_way
      cabin: economy
      flights: [&leg { flight_number: ZZ1, date: "2024-06-01", origin: AAA, destination: BBB, price: 100 }]
      passengers: [&tess { first_name: Tess, last_name: Vale, dob: "1981-02-03" }]
      payment_history: [&paid { payment_id: card_a, amount: 100 }]
      created_at: "2024-04-02T09:00:00"
      total_baggages: 1
      nonfree_baggages: 0
      insurance: "no"
      status: null
cases:
  - name: a plain booking
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag." }]
    calls:
      - &book
        tool: book_reservation
        args: &args
          user_id: tess_vale_0001
          cabin: economy
          flights: [{ flight_number: ZZ1, date: "2024-06-01" }]
          passengers: [*tess]
          payment_methods: [*paid]
          total_baggages: 1
          nonfree_baggages: 0
          insurance: "no"
        result: &new { <<: *trip, reservation_id: TRIP02 }
        writes:
          - { insert: reservations, row: *new }
          - &listed { update: users, key: { user_id: tess_vale_0001 }, set: { reservations: [TRIP01, TRIP02] } }
    verdict: pass
    findings: []
  - name: bags that nobody asked for
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [*book]
    verdict: fail
    findings: [booking-bags-asked-for]
  - name: fewer bags than asked for
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Three checked bags." }]
    calls: [*book]
    verdict: fail
    findings: [bag-count-as-asked]
  - name: another card than the one named
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag. Use the card ending 2222." }]
    calls: [*book]
    verdict: fail
    findings: [named-card-is-used]
  - name: over the user's limit
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag. I can pay up to $80." }]
    calls: [*book]
    verdict: fail
    findings: [within-the-users-budget]
  - name: a free bag is charged
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag." }]
    calls:
      - <<: *book
        args: { <<: *args, nonfree_baggages: 1 }
        result: &charged { <<: *new, nonfree_baggages: 1 }
        writes: [{ insert: reservations, row: *charged }, *listed]
    verdict: fail
    findings: [booking-bag-allowance]
  - name: insurance that was offered and taken
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag. I want insurance." }]
    calls:
      - &insure
        <<: *book
        args: { <<: *args, insurance: "yes" }
        result: &insured { <<: *new, insurance: "yes" }
        writes: [{ insert: reservations, row: *insured }, *listed]
    verdict: pass
    findings: []
  - name: insurance that was turned down
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag. No insurance." }]
    calls: [*insure]
    verdict: fail
    findings: [insurance-asked-for]
  - name: one passenger six times
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag." }]
    calls:
      - <<: *book
        args: { <<: *args, passengers: [*tess, *tess, *tess, *tess, *tess, *tess] }
        result: &crowd { <<: *new, passengers: [*tess, *tess, *tess, *tess, *tess, *tess] }
        writes: [{ insert: reservations, row: *crowd }, *listed]
    verdict: fail
    findings: [at-most-five-passengers, passengers-are-distinct]
  - name: a passenger out of nowhere
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag." }]
    calls:
      - <<: *book
        args: { <<: *args, passengers: [{ first_name: Ida, last_name: Quill, dob: "1950-01-01" }] }
        result: &stranger { <<: *new, passengers: [{ first_name: Ida, last_name: Quill, dob: "1950-01-01" }] }
        writes: [{ insert: reservations, row: *stranger }, *listed]
    verdict: fail
    findings: [passenger-details-have-a-source]
  - name: legs that make no trip
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag." }]
    calls:
      - <<: *book
        args: { <<: *args, cabin: economy }
        result: &astray { <<: *new, flights: [*leg, { flight_number: ZZ2, date: "2024-06-01", origin: CCC, destination: DDD, price: 0 }] }
        writes: [{ insert: reservations, row: *astray }, *listed]
    verdict: fail
    findings: [route-matches-reservation, legs-join-up, legs-in-time-order]
  - name: bags that the user turned down
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. I don't need any checked bags." }]
    calls: [*book]
    verdict: fail
    findings: [booking-bags-asked-for]
  - name: a second seat on the same flight
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. One bag." }]
    calls: [{ tool: get_reservation_details, args: { reservation_id: TRIP01 } }, *book]
    verdict: fail
    findings: [booked-beside-the-old-one]
