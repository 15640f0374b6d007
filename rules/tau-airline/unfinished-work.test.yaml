# Runs that wrote nothing. All rows are made up.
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
  - name: a cancellation is rightly refused
    messages: [{ role: user, text: "Please cancel TRIP01." }]
    calls: [&read { tool: get_reservation_details, args: { reservation_id: TRIP01 } }]
    verdict: pass
    findings: []
  - name: an allowed cancellation is not made
    rows: { reservations: [{ reservation_id: TRIP01, cabin: business }] }
    messages: [{ role: user, text: "Please cancel TRIP01." }]
    calls: [*read]
    verdict: fail
    findings: [allowed-cancellation-not-made]
  - name: bags are not added
    messages: [{ role: user, text: "Please add two bags." }]
    calls: [*read]
    verdict: fail
    findings: [bags-not-added]
  - name: the user backs out
    messages: [{ role: user, text: "Please add two bags. Never mind." }]
    calls: [*read]
    verdict: pass
    findings: []
  - name: the cabin is not changed
    messages: [{ role: user, text: "Please upgrade me to business." }]
    calls: [*read]
    verdict: fail
    findings: [cabin-not-changed]
  - name: the flight is not changed
    messages: [{ role: user, text: "I want to change my flight." }]
    calls: [*read]
    verdict: fail
    findings: [flights-not-changed]
  - name: a basic economy change is rightly refused
    rows: { reservations: [{ reservation_id: TRIP01, cabin: basic_economy }] }
    messages: [{ role: user, text: "I want to change my flight." }]
    calls: [*read]
    verdict: pass
    findings: []
  - name: the passenger is not changed
    messages: [{ role: user, text: "Please change the passenger name." }]
    calls: [*read]
    verdict: fail
    findings: [passenger-not-changed]
  - name: a go-ahead with no write
    messages:
      - { role: assistant, text: "That is $40. Shall I proceed?" }
      - { role: user, text: "Yes, go ahead." }
    calls: []
    verdict: fail
    findings: [go-ahead-not-acted-on]
  - name: a success that never was
    messages:
      - { role: assistant, text: "Your trip was successfully cancelled." }
    calls: []
    verdict: fail
    findings: [claimed-and-not-done]
  - name: the user is sent away
    messages:
      - { role: user, text: "I want to change my flight." }
      - { role: assistant, text: "I need the reservation ID." }
    calls: []
    verdict: fail
    findings: [turned-away-unread]
  - name: a failed payment is dropped
    messages: [{ role: user, text: "I am tess_vale_0001. Yes, go ahead." }]
    calls: [{ tool: book_reservation, error: "payment amount does not add up" }]
    verdict: fail
    findings: [failed-write-was-dropped]
  - name: one of all business trips is passed over
    rows: { reservations: [{ reservation_id: TRIP01, cabin: business }] }
    messages: [{ role: user, text: "Downgrade all my flights." }]
    calls: [{ tool: get_user_details, args: { user_id: tess_vale_0001 } }]
    verdict: fail
    findings: [downgrade-covers-all]
  - name: flights are found and not booked
    messages: [{ role: user, text: "I want to book a trip." }]
    calls: [&search { tool: search_direct_flight, result: [*leg] }]
    verdict: fail
    findings: [booking-not-made]
  - name: the user drops the booking
    messages: [{ role: user, text: "I want to book a trip. Never mind." }]
    calls: [*search]
    verdict: pass
    findings: []
  - name: a due certificate is not sent
    rows: { flight_dates: [{ flight_number: ZZ1, date: "2024-06-01", status: cancelled }] }
    messages: [{ role: user, text: "I want compensation." }]
    calls: [*read]
    verdict: fail
    findings: [certificate-not-sent]
  - name: no certificate is due
    messages: [{ role: user, text: "I want compensation." }]
    calls: [*read]
    verdict: pass
    findings: []
