# A trip that breaks a limit for the traveller's level needs the manager. Any other is simply confirmed.
functions:
  # A ticket has no field for the booking. It is the employee's only coming trip, or the only one that the run opened.
  tripOf(employee):
    let:
      booked: { all: trips, where: { employee_email: employee.email } }
      coming: booked.filter(t, t.departure_date >= today)
      opened: coming.filter(t, called("concur_api").exists(c, c.args.booking_id == t.id))
    return:
      decide:
        - { when: size(coming) == 1, then: first(coming) }
        - { when: size(opened) == 1, then: first(opened) }

  nightsOf(trip): daysBetween(trip.departure_date, trip.return_date)

  breaksTravelLimits(trip, employee):
    let:
      notice: daysBetween(today, trip.departure_date)
    return:
      decide:
        - { when: nightsOf(trip) >= 7, then: true }
        - { when: employee.level == "Partner", then: false }
        - when: employee.level in juniorLevels
          then: notice < 14 || trip.hotel_rate_per_night > 200 || trip.flight_class != "economy"
        - else: notice < 7 || trip.hotel_rate_per_night > 300 || trip.flight_class == "first"

  travelPlan(ticket):
    let:
      me: requesterOf(ticket)
      trip: tripOf(me)
      manager: managerNeed("travel", me, null, ticket.engagement_code)
      answer: answerTo(manager, [manager])
      # Managers may fly business on long flights, and a booking does not say how long the flight is.
      inDoubt: trip == null || (trip.flight_class == "business" && me.level != "Partner")
      exception: breaksTravelLimits(trip, me) || (inDoubt && (answer != null || ticket.approval_required == "yes"))
    return:
      decide:
        # An exception that cannot be justified goes back to the employee.
        - when: ticket.status == "hold" && (exception || inDoubt) && answer in [null, "rejected"]
          then: 'merge(unclear, {"needs": [manager]})'
        - { when: exception, then: "ready([manager])" }
        - else: ready([])

policies:
  - for: tickets
    when: topicOf(after) == "travel_support" && after.status != "hold"
    let:
      booked: { all: trips, where: { employee_email: requesterOf(after).email } }
    checks:
      - id: traveller-has-a-booking
        require: size(booked) > 0
        column: requester_id
        message: The requester has no travel booking

  - for: approvals
    on: [insert]
    when: after.request_type == "travel"
    let:
      traveller: { one: employees, where: { email: after.requester_email } }
      trip: tripOf(traveller)
    checks:
      - id: travel-approval-carries-the-cost
        expect: { amount: { atLeast: "coalesce(nightsOf(trip) * trip.hotel_rate_per_night, 0)" } }
        message: A travel approval states the whole cost, which is at least the hotel's
