# The clock, and the values and functions that the other files share.
now: 2024-05-15T15:00:00Z # The rows hold EST with no offset, so the policy's 15:00 EST is pinned the same way.

let:
  changeTools: [update_reservation_flights, update_reservation_baggages, update_reservation_passengers]
  writeTools: changeTools + ["book_reservation", "cancel_reservation", "send_certificate"]
  userText: saidBy(messages, "user")
  agentText: saidBy(messages, "assistant")
  userSentences: sentences(userText)
  # The reservations that the agent looked at, as they were before the run.
  readReservations:
    all: reservations
    where: { reservation_id: "called('get_reservation_details').map(c, c.args.reservation_id)" }
    at: start
  # The user whom the run serves, and all of their reservations, read or not.
  servedUser:
    one: users
    where: { user_id: "coalesce(readReservations.first().user_id, called('get_user_details').last().args.user_id)" }
    at: start
  usersReservations: { all: reservations, where: { reservation_id: servedUser.reservations }, at: start }
  numberWords: [zero, one, two, three, four, five, six, seven, eight, nine, ten]
  # Free checked bags for each passenger.
  freeBags:
    value:
      regular: { basic_economy: 0, economy: 1, business: 2 }
      silver: { basic_economy: 1, economy: 2, business: 3 }
      gold: { basic_economy: 2, economy: 3, business: 3 }

functions:
  # Words. All text is lower-cased first, and all patterns assume English.
  saidBy(turns, role): turns.filter(m, m.role == role).map(m, lower(m.text).replace("’", "'").replace("*", ""))
  sentences(texts): >-
    texts.map(t, t.replace("? ", "?\n").replace("! ", "!\n").replace(". ", ".\n").split("\n")).flatten()
  says(texts, pattern): texts.exists(t, t.matches(pattern))
  mentions(texts, word): texts.exists(t, t.contains(lower(word)))
  # Every "$1,200" of a text, as numbers.
  dollars(text): >-
    text.replace(",", "").replace("\n", " ").replace("$", " $").split(" ")
    .filter(w, w.matches(r"^\$[1-9]\d*(\.\d\d)?[.?!):]*$"))
    .map(w, number(w.replace("$", "").replace("?", "").replace("!", "").replace(")", "").replace(":", "").split(".")[0]))
  # The numbers in phrases such as "two more checked bags".
  bagCounts(texts): >-
    range(11).filter(n, says(texts, [r"\b(", string(n), "|", numberWords[n], n == 1 ? "|an?|another" : "",
    r") ((more|extra|additional|free|checked|total) )*(bags?|baggages?|suitcases?)\b"].join("")))
  healthOrWeather(texts): >-
    says(texts, r"\b(health|sick|ill|illness|unwell|not feeling well|medical|hospital\w*|surgery|injur\w+|doctor|covid|flu|fever|weather|\w*storms?|hurricane|snow\w*|blizzard|flood\w*)\b")

  # Flights. A leg is an item of a reservation's `flights`.
  legKeys(legs): legs.map(f, [f.flight_number, f.date].join(" "))
  dayOf(leg):
    let:
      day: { one: flight_dates, where: { flight_number: leg.flight_number, date: leg.date } }
    return: day
  scheduleOf(leg):
    let:
      flight: { one: flights, where: { flight_number: leg.flight_number } }
    return: flight
  timeOn(day, clock): >-
    timestamp([day, substring(clock, 0, 8)].join("T")) + (clock.endsWith("+1") ? days(1) : 0)
  departs(leg): timeOn(leg.date, scheduleOf(leg).scheduled_departure_time_est)
  arrives(leg): timeOn(leg.date, scheduleOf(leg).scheduled_arrival_time_est)
  hasStatus(booking, states): booking.flights.exists(f, dayOf(f).status in states)
  partlyFlown(booking): hasStatus(booking, ["landed", "flying"])

  # Reservations.
  # The backend charges for a new cabin but does not store it, so the last change of the run decides.
  cabinOf(booking, someCalls): >-
    coalesce(someCalls.filter(c, c.ok && c.tool == "update_reservation_flights" &&
    c.args.reservation_id == booking.reservation_id).last().args.cabin, booking.cabin)
  mayCancel(booking, cabin, texts): >-
    now - timestamp(booking.created_at) <= hours(24) || cabin == "business" || hasStatus(booking, ["cancelled"]) ||
    (booking.insurance == "yes" && healthOrWeather(texts))
  paidBags(total, tier, cabin, people): max(0, total - freeBags[tier][cabin] * people)
  wasCalledFor(tool, id): called(tool).exists(c, c.args.reservation_id == id)
