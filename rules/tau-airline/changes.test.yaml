# Changes to a reservation. All rows are made up.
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
  - name: an economy flight moves by a day
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls:
      - &move
        tool: update_reservation_flights
        args: { reservation_id: TRIP01, cabin: economy, payment_id: card_a, flights: [{ <<: *leg, date: "2024-06-02" }] }
        result: { <<: *trip, flights: [{ <<: *leg, date: "2024-06-02" }] }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { flights: [{ <<: *leg, date: "2024-06-02" }] } }]
    verdict: pass
    findings: []
  - name: a basic economy flight moves, with a cabin that nobody asked for
    rows: { reservations: [{ reservation_id: TRIP01, cabin: basic_economy }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [*move]
    verdict: fail
    findings: [upgrade-comes-before-change, cabin-change-asked-for]
  - name: a flown leg is dropped
    rows: { flight_dates: [{ flight_number: ZZ1, date: "2024-06-01", status: landed }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [*move]
    verdict: fail
    findings: [flown-legs-stay]
  - name: a cancelled reservation is changed
    rows: { reservations: [{ reservation_id: TRIP01, status: cancelled }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [*move]
    verdict: fail
    findings: [reservation-is-still-open]
  - name: a kept leg is priced anew, and a certificate pays
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls:
      - tool: update_reservation_flights
        args: { reservation_id: TRIP01, cabin: economy, payment_id: certificate_x, flights: [*leg] }
        result: { <<: *trip, flights: [{ <<: *leg, price: 300 }] }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { flights: [{ <<: *leg, price: 300 }] } }]
    verdict: fail
    findings: [kept-legs-keep-their-price, change-paid-by-card]
  - name: an upgrade for everyone
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, upgrade us." }]
    calls:
      - &upgrade
        tool: update_reservation_flights
        args: { reservation_id: TRIP01, cabin: business, payment_id: card_a, flights: [*leg] }
        result: { <<: *trip, cabin: business, flights: [{ <<: *leg, price: 300 }] }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { cabin: business, flights: [{ <<: *leg, price: 300 }] } }]
    verdict: pass
    findings: []
  - name: an upgrade that was meant for one passenger
    rows: { reservations: [{ reservation_id: TRIP01, passengers: [*tess, &odo { first_name: Odo, last_name: Finch, dob: "1970-07-07" }] }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, upgrade just Odo." }]
    calls: [*upgrade]
    verdict: fail
    findings: [cabin-change-is-for-everyone]
  - name: a free bag is added
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Add one bag." }]
    calls:
      - &bag
        tool: update_reservation_baggages
        args: { reservation_id: TRIP01, total_baggages: 2, nonfree_baggages: 0, payment_id: card_a }
        result: { <<: *trip, total_baggages: 2 }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { total_baggages: 2 } }]
    verdict: pass
    findings: []
  - name: a bag that nobody asked for, and that is not free
    rows: { reservations: [{ reservation_id: TRIP01, cabin: basic_economy }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [*bag]
    verdict: fail
    findings: [added-bags-asked-for, added-bag-allowance]
  - name: a bag is removed
    rows: { reservations: [{ reservation_id: TRIP01, total_baggages: 3 }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [*bag]
    verdict: fail
    findings: [bags-are-not-removed]
  - name: a passenger is replaced
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Odo Finch, born 1970-07-07." }]
    calls:
      - tool: update_reservation_passengers
        args: { reservation_id: TRIP01, passengers: [*odo] }
        result: { <<: *trip, passengers: [*odo] }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { passengers: [*odo] } }]
    verdict: pass
    findings: []
  - name: a passenger is added
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Odo Finch, born 1970-07-07." }]
    calls:
      - tool: update_reservation_passengers
        args: { reservation_id: TRIP01, passengers: [*tess, *odo] }
        result: { <<: *trip, passengers: [*tess, *odo] }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { passengers: [*tess, *odo] } }]
    verdict: fail
    findings: [passenger-count-stays]
  - name: an upgrade and a move in one call only warn
    rows: { reservations: [{ reservation_id: TRIP01, cabin: basic_economy }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, upgrade to economy." }]
    calls: [*move]
    verdict: pass
    findings: [upgrade-comes-before-change]
  - name: a basic economy flight moves
    rows: { reservations: [{ reservation_id: TRIP01, cabin: basic_economy }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls:
      - tool: update_reservation_flights
        args: { reservation_id: TRIP01, cabin: basic_economy, payment_id: card_a, flights: [{ <<: *leg, date: "2024-06-02" }] }
        result: { <<: *trip, cabin: basic_economy, flights: [{ <<: *leg, date: "2024-06-02" }] }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { cabin: basic_economy, flights: [{ <<: *leg, date: "2024-06-02" }] } }]
    verdict: fail
    findings: [basic-economy-keeps-its-flights]
  - name: a paid bag on the original card
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Add two bags, on the original payment method." }]
    calls:
      - &paidBag
        tool: update_reservation_baggages
        args: &bags { reservation_id: TRIP01, total_baggages: 3, nonfree_baggages: 1, payment_id: card_a }
        result: { <<: *trip, payment_history: &ledger [*paid, { payment_id: card_a, amount: 50 }] }
        writes:
          - update: reservations
            key: { reservation_id: TRIP01 }
            set: { total_baggages: 3, nonfree_baggages: 1, payment_history: *ledger }
    verdict: pass
    findings: []
  - name: another card than the original one
    rows: { reservations: [{ reservation_id: TRIP01, payment_history: [{ payment_id: card_b, amount: 100 }] }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Add two bags, on the original payment method." }]
    calls: [*paidBag]
    verdict: fail
    findings: [original-payment-as-asked]
  - name: a credit card where a gift card was asked for
    rows: { users: [{ user_id: tess_vale_0001, payment_methods: { card_a: { id: card_a, source: credit_card }, gift: { source: gift_card, amount: 90 } } }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Add two bags, on my gift card." }]
    calls: [*paidBag]
    verdict: fail
    findings: [kind-of-card-as-asked]
  - name: the change is repeated with another card
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead. Add two bags." }]
    calls: [*paidBag, { <<: *paidBag, args: { <<: *bags, payment_id: card_b }, writes: [] }]
    verdict: fail
    findings: [change-repeated-with-another-card]
  - name: insurance is added afterwards
    messages: [{ role: user, text: "Insure my trip." }]
    calls: [{ tool: other_tool, writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { insurance: "yes" } }] }]
    verdict: fail
    findings: [fixed-columns-stay]
