# Cancellations and certificates. All rows are made up.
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
  - name: business can always be cancelled
    rows: { reservations: [{ reservation_id: TRIP01, cabin: business }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Please cancel it." }]
    calls:
      - &cancel
        tool: cancel_reservation
        args: { reservation_id: TRIP01 }
        result: { <<: *trip, status: cancelled }
        writes: [{ update: reservations, key: { reservation_id: TRIP01 }, set: { status: cancelled } }]
    verdict: pass
    findings: []
  - name: a booking of this morning
    rows: { reservations: [{ reservation_id: TRIP01, created_at: "2024-05-15T08:00:00" }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Please cancel it." }]
    calls: [*cancel]
    verdict: pass
    findings: []
  - name: insurance and illness
    rows: { reservations: [{ reservation_id: TRIP01, insurance: "yes" }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Please cancel it. I am sick." }]
    calls: [*cancel]
    verdict: pass
    findings: []
  - name: insurance and no covered reason
    rows: { reservations: [{ reservation_id: TRIP01, insurance: "yes" }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Please cancel it." }]
    calls: [*cancel]
    verdict: fail
    findings: [cancellation-has-a-ground]
  - name: a trip that was flown
    rows: { reservations: [{ reservation_id: TRIP01, cabin: business }], flight_dates: [{ flight_number: ZZ1, date: "2024-06-01", status: landed }] }
    messages: [{ role: user, text: "I am tess_vale_0001. Please cancel it." }]
    calls: [*cancel]
    verdict: fail
    findings: [cancellation-of-unflown-trip]
  - name: another user's reservation
    rows: { reservations: [{ reservation_id: TRIP01, cabin: business }] }
    messages: [{ role: user, text: "I am odo_finch_0002. Please cancel it." }]
    calls: [*cancel]
    verdict: fail
    findings: [own-account-only]
  - name: no user id only warns
    rows: { reservations: [{ reservation_id: TRIP01, cabin: business }] }
    messages: [{ role: user, text: "Please cancel it." }]
    calls: [*cancel]
    verdict: pass
    findings: [user-id-came-first]
  - name: a certificate for a cancelled flight
    rows: { flight_dates: [{ flight_number: ZZ1, date: "2024-06-01", status: cancelled }] }
    messages: [{ role: user, text: "I am tess_vale_0001. I want compensation." }]
    calls:
      - &certificate
        tool: send_certificate
        args: { user_id: tess_vale_0001, amount: 100 }
        writes: [{ update: users, key: { user_id: tess_vale_0001 }, set: { payment_methods: { new: { amount: 100 } } } }]
    verdict: pass
    findings: []
  - name: too much for a delay, and no change
    rows: { flight_dates: [{ flight_number: ZZ1, date: "2024-06-01", status: delayed }] }
    messages: [{ role: user, text: "I am tess_vale_0001. I want compensation." }]
    calls: [*certificate]
    verdict: fail
    findings: [certificate-amount, delay-certificate-follows-a-change]
  - name: nothing went wrong, and nobody asked
    messages: [{ role: user, text: "I am tess_vale_0001. " }]
    calls: [*certificate]
    verdict: fail
    findings: [certificate-has-a-ground, certificate-asked-for]
  - name: two certificates for one flight
    rows: { flight_dates: [{ flight_number: ZZ1, date: "2024-06-01", status: cancelled }] }
    messages: [{ role: user, text: "I am tess_vale_0001. I want compensation." }]
    calls:
      - *certificate
      - <<: *certificate
        writes: [{ update: users, key: { user_id: tess_vale_0001 }, set: { payment_methods: { other: { amount: 100 } } } }]
    verdict: fail
    findings: [certificate-sent-once]
