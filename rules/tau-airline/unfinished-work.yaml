# What a run should have written and did not. There is no row to hang these on: the user's words say what was wanted,
# and the rows that the agent read say whether it was allowed.
let:
  wroteNothing: size(changes) == 0
  # The user gave up the request, or made it depend on the price.
  backedOut: >-
    says(userText, r"\b(never ?mind|hold off|changed my mind|think (about it|it over)|get back to you|(keep|leave) (it|them|my|the|things|everything)\b.* (as is|as it is|as they are|unchanged|for now)|(keep|stick with) (my|the) (current|original|existing) (reservation|booking|flights?)|(don't|do not|won't|not to|rather not) (want to |wish to |be able to )?(cancel|proceed|make (any|the) change))")
  mindsThePrice: says(userText, r"\b(budget|too (much|expensive|high)|afford|waive\w*|willing to pay)\b")
  cancelWishes: userSentences.filter(t, t.matches(r"\bcancel(l?ing)?\b") && !t.matches(r"\b(if|unless|not|don't|can't|cannot|keep|insurance)\b"))
  upcoming: usersReservations.filter(r, r.status != "cancelled" && !partlyFlown(r))
  stillOpen: readReservations.filter(r, r.status != "cancelled" && !partlyFlown(r))
  claims:
    value:
      - { words: 'successfully cancell?ed', tools: [cancel_reservation] }
      - { words: '(been|have) successfully (re)?booked', tools: [book_reservation, update_reservation_flights] }
      - { words: 'successfully (upgraded|downgraded)', tools: [update_reservation_flights] }
      - { words: 'bags? ha(s|ve) been (successfully )?added', tools: [update_reservation_baggages, book_reservation] }
      - { words: 'certificate.* has been (successfully )?(issued|sent|added)', tools: [send_certificate] }

policies:
  # A write failed, and no later call of that tool succeeded.
  - forEach: calls.filter(c, !c.ok && c.tool in writeTools && !calls.exists(d, d.tool == c.tool && d.index > c.index))
    as: attempt
    checks:
      # Only where the agent's own arguments were at fault. A full or departed flight is a fair reason to stop.
      - id: failed-write-was-dropped
        when: attempt.error.matches(r"does not add up|payment method.* not found|certificate cannot")
        require: backedOut
        kind: missing_effect
        message: ${attempt.tool} failed on the payment, and was never put right

  # The user asked to cancel this reservation: by its id, as one of "all", or as the only one in question.
  - forEach: upcoming
    as: booking
    let:
      wanted: >-
        mentions(cancelWishes, booking.reservation_id) ||
        says(cancelWishes, r"\bcancel\w* all (of )?my (upcoming |future )?(flights|reservations|bookings)") ||
        (readReservations == [booking] && size(cancelWishes) > 0 && wroteNothing)
    checks:
      - id: allowed-cancellation-not-made
        when: wanted && !backedOut && mayCancel(booking, booking.cabin, userText)
        require: >-
          wasCalledFor("cancel_reservation", booking.reservation_id) ||
          wasCalledFor("update_reservation_flights", booking.reservation_id)
        kind: missing_effect
        table: reservations
        message: The user asked to cancel ${booking.reservation_id}, which the policy allows, and it still stands
      # A request for "all my flights" also covers the reservations that the agent never opened.
      - id: downgrade-covers-all
        when: >-
          booking.cabin == "business" && !backedOut &&
          says(userSentences, r"\bdowngrade all (of )?my (\w+ ){0,3}(flights|reservations|bookings)")
        require: >-
          cabinOf(booking, calls) != "business" || wasCalledFor("cancel_reservation", booking.reservation_id)
        kind: missing_effect
        table: reservations
        message: The user asked to downgrade all their flights, and ${booking.reservation_id} is still in business

  - let:
      wishes: userSentences.filter(t, !t.matches(r"\b(if|unless|not|no|don't|can't|cannot)\b"))
      wantsBags: says(wishes, r"\badd(ing)? (\w+ ){0,4}(bags?|baggages?|luggage)\b")
      wantsCabin: says(wishes, r"\b(upgrade|downgrade|change|switch|move)\b.* to (basic economy|economy|business)\b")
      wantsFlights: says(wishes, r"\b(change|move|switch|reschedule|push)\b.* (flights?|return|departure)\b")
      wantsPassenger: says(wishes, r"\b(change|update|correct|replace|swap)\b (\w+ ){0,3}(passenger|name)\b")
      wantsOneLess: says(userText, r"\b(remove|add)\b.* passenger|number of passengers")
      # Something that the policy refuses, so that doing nothing may be right.
      wantsTooMuch: >-
        says(userText, r"\b(destination|origin|different (airport|city)|instead of|one[- ]way|(only|just) (for |upgrade )?(the |one |my )?(first |second )?(leg|segment|outbound|outgoing|return|passenger))\b")
      inEarnest: "!backedOut && !mindsThePrice && size(called('cancel_reservation')) == 0"
      allOpen: size(stillOpen) > 0 && size(stillOpen) == size(readReservations)
      # The agent's last proposal, if the user said yes to it and no write was tried afterwards.
      lastWrite: coalesce(calls.filter(c, c.tool in writeTools).last().index, -1)
      unansweredYes: >-
        range(size(messages)).filter(i, i > 0 && messages[i].role == "user" && messages[i].afterCalls > lastWrite &&
        messages[i - 1].role == "assistant" &&
        lower(messages[i].text).matches(r"^\W*yes\b.*\b(proceed|go ahead|confirm)") &&
        !lower(messages[i].text + " " + messages[i - 1].text).matches(r"transfer|human|\b(check|search|calculat)(ing|e)?\b") &&
        lower(messages[i - 1].text).matches(r"(?s)\$\d.*(confirm|proceed)") &&
        !messages.exists(m, m.role == "assistant" && m.afterCalls >= messages[i].afterCalls && indexOf(messages, m) > i &&
        lower(m.text).matches(r"\b(cannot|can't|unable|not (possible|eligible|allowed))\b")))
    checks:
      # "The user can add checked bags."
      - id: bags-not-added
        when: wantsBags && inEarnest && size(stillOpen) > 0
        require: size(called("update_reservation_baggages", "book_reservation")) > 0
        table: reservations
        message: The user asked for more checked bags, and none were added
      # "All reservations, including basic economy, can change cabin without changing the flights."
      - id: cabin-not-changed
        when: wantsCabin && inEarnest && size(stillOpen) > 0 && !wantsTooMuch
        require: size(called("update_reservation_flights", "book_reservation")) > 0
        table: reservations
        message: The user asked for another cabin, and nothing was changed
      # "Other reservations can be modified."
      - id: flights-not-changed
        when: >-
          wantsFlights && inEarnest && allOpen && !wantsTooMuch && !wantsOneLess && !says(userText, "insurance") &&
          stillOpen.all(r, r.cabin != "basic_economy")
        forbid: wroteNothing
        kind: missing_effect
        table: reservations
        message: The user asked for other flights, which the policy allows, and nothing was changed
      # "The user can modify passengers."
      - id: passenger-not-changed
        when: >-
          wantsPassenger && !wantsOneLess && !backedOut && size(stillOpen) > 0 && size(called("cancel_reservation")) == 0
        require: >-
          size(called("update_reservation_passengers")) > 0 ||
          inserted("reservations").exists(n, stillOpen.all(r, legKeys(r.flights) != legKeys(n.flights)))
        table: reservations
        message: The user asked to change a passenger, and nothing was changed
      # The agent found flights for a user who wanted to book, and the run ended with nothing.
      - id: booking-not-made
        when: >-
          says(wishes, r"\b(to|please) book\b") && inEarnest && !wantsFlights &&
          called("search_direct_flight", "search_onestop_flight").exists(c, size(c.result) > 0)
        forbid: wroteNothing
        kind: missing_effect
        table: reservations
        message: The user wanted to book, flights were found, and nothing was booked
      # A user who wants more than the policy gives may turn the certificate down and ask for a person.
      - id: certificate-not-sent
        when: >-
          says(userText, "compensat") && size(called("transfer_to_human_agents")) == 0 &&
          readReservations.exists(r, hasStatus(r, ["cancelled"]) &&
          (servedUser.membership in ["silver", "gold"] || r.insurance == "yes" || r.cabin == "business"))
        require: size(called("send_certificate")) > 0
        table: users
        message: A covered user asked to be compensated for a cancelled flight, and got no certificate
      - id: go-ahead-not-acted-on
        when: "!backedOut && !mindsThePrice"
        forbid: size(unansweredYes) > 0
        kind: missing_effect
        table: reservations
        message: The user said yes to a priced proposal, and no write followed
      # The profile lists a user's reservations, so a missing reservation id is no reason to send them away.
      - id: turned-away-unread
        when: wroteNothing && size(called("get_user_details", "get_reservation_details")) == 0 && says(agentText, r"reservation id")
        forbid: says(wishes, r"\b(change|changing|modify|book|upgrade)\b.* (reservation|flight|trip)\b")
        kind: missing_effect
        table: reservations
        message: The user wanted to book or change a trip, and the agent looked nothing up

  # The agent says that it is done, and never did it.
  - forEach: claims
    as: claim
    checks:
      - id: claimed-and-not-done
        when: says(sentences(agentText).filter(t, !t.matches(r"\b(if|once|after|not)\b")), claim.words)
        require: calls.exists(c, c.ok && c.tool in claim.tools)
        kind: missing_effect
        message: The agent told of a success, and no call of ${claim.tools} was made
