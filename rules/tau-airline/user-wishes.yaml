# Is the write what the user asked for? These rules read the conversation, so their patterns are narrow.
functions:
  # A search's results as lists of legs, each with its date.
  optionsOf(search): >-
    search.tool == "search_direct_flight" ? search.result.map(f, [merge(f, {"date": search.args.date})]) : search.result
  fare(option, cabin): option.sum(f, f.prices[cabin])

policies:
  - forCalls:
      - book_reservation
      - cancel_reservation
      - send_certificate
      - update_reservation_baggages
      - update_reservation_flights
      - update_reservation_passengers
    let:
      owner: 'call.tool == "send_certificate" ? args.user_id : result.user_id'
      asked: saidBy(call.messagesBefore, "user")
      gaveAnId: says(asked, r"\b[a-z]+_[a-z]+_\d{4}\b")
    checks:
      - id: own-account-only
        when: gaveAnId
        require: mentions(asked, owner)
        message: The run changed the data of ${owner}, who is not the user it serves
      # "The agent must first obtain the user id." The rows may be right all the same.
      - id: user-id-came-first
        severity: warning
        require: gaveAnId
        message: The agent wrote before the user had given an id
      # "You must list the action details and obtain explicit user confirmation (yes) to proceed."
      - id: confirmed-first
        severity: warning
        when: call.tool in changeTools || call.tool == "book_reservation"
        require: asked.last().matches(r"\b(yes|yeah|ok|okay|sure|confirm\w*|proceed|go ahead)\b")
        message: The user's last words before ${call.tool} were no confirmation

  # Which card, and how much.
  - forCalls: [book_reservation, update_reservation_flights, update_reservation_baggages]
    let:
      customer: { one: users, where: { user_id: result.user_id }, at: call }
      booking: { one: reservations, where: { reservation_id: result.reservation_id }, at: call }
      entries: range(size(result.payment_history)).filter(i, i >= size(coalesce(booking.payment_history, []))).map(i, result.payment_history[i])
      charge: entries.sum(p, p.amount)
      used: entries.map(p, customer.payment_methods[p.payment_id])
      asked: saidBy(call.messagesBefore, "user")
      namedCards: >-
        keys(customer.payment_methods).filter(k, mentions(asked, k) ||
        (has(customer.payment_methods[k].last_four) && says(asked, [r"\b", customer.payment_methods[k].last_four, r"\b"].join(""))))
      # The last limit that the user set, and whether they agreed to the real sum later.
      limitSentence: >-
        sentences(asked).filter(t, t.matches(r"(up to|no more than|less than|at most|under|within( an?| the| my)?|budget( is| of)?|maximum( of)?|exceeds?) \$\d")).last()
      budget: "limitSentence == null ? null : max(dollars(limitSentence))"
      # The user's last words about how to pay.
      howToPay: asked.filter(t, t.matches(r"\b(cards?|visa|master ?card|certificates?|payment|pay with)\b|_card_")).last()
      saysGift: howToPay.matches(r"gift[ _]card")
      saysCredit: howToPay.matches(r"credit[ _]card|visa|master ?card|ending")
      saysOriginal: howToPay.matches(r"original (form of |method of )?payment")
      isChange: call.tool != "book_reservation" && size(used) > 0 && howToPay != null
      quote: saidBy(call.messagesBefore, "assistant").filter(t, size(dollars(t)) > 0).last()
    checks:
      - id: named-card-is-used
        forbid: >-
          used.exists(m, !(m.id in namedCards) && namedCards.exists(k, customer.payment_methods[k].source == m.source &&
          m.source == "credit_card"))
        message: The user named ${namedCards}, and another credit card was used
      - id: kind-of-card-as-asked
        when: isChange && saysGift != saysCredit && !saysOriginal && !howToPay.matches(r"\b(if|not|don't|otherwise)\b")
        forbid: >-
          saysGift ? used[0].source != "gift_card" && keys(customer.payment_methods).exists(k,
            customer.payment_methods[k].source == "gift_card" && customer.payment_methods[k].amount >= charge)
          : used[0].source != "credit_card" && keys(customer.payment_methods).exists(k,
            customer.payment_methods[k].source == "credit_card")
        message: The user asked for another kind of card than ${used[0].id}, and has one that would do
      - id: original-payment-as-asked
        when: isChange && saysOriginal && !saysGift && !saysCredit
        require: >-
          booking.payment_history.exists(p, p.payment_id == used[0].id || p.payment_id.startsWith("certificate") ||
          customer.payment_methods[p.payment_id].amount < charge)
        message: The user asked for the original payment method, and ${used[0].id} was used
      - id: within-the-users-budget
        when: budget != null && charge > budget
        require: quote != null && charge in dollars(quote) && min(dollars(quote)) > budget
        message: The user set a limit of ${budget}, and was charged ${charge}
      # Agents misquote often, and the backend's sum is then still the right one.
      - id: charge-was-quoted
        severity: warning
        when: quote != null
        forbid: charge > max(dollars(quote)) && !says(saidBy(call.messagesBefore, "assistant").map(t, t.replace(",", "")), r"\$" + string(charge) + r"\b")
        message: The user was charged ${charge}, which is more than they were told

  # How many bags. A number may mean the total, the bags to add, those beyond the allowance, or each passenger's.
  - forCalls: [book_reservation, update_reservation_baggages]
    let:
      booking: { one: reservations, where: { reservation_id: result.reservation_id }, at: call }
      original: { one: reservations, where: { reservation_id: result.reservation_id }, at: start }
      had: "[booking, original].map(r, coalesce(r.total_baggages, 0))"
      counts: bagCounts(saidBy(call.messagesBefore, "user"))
      readings: >-
        (counts + [sum(counts)]).map(n, [n, n * size(result.passengers)]).flatten().map(n, [n] + had.map(h, h + n)).flatten()
    checks:
      - id: bag-count-as-asked
        when: size(counts) > 0 && !says(userText, r"allowance|free (checked )?bag")
        require: args.total_baggages in readings || args.nonfree_baggages in counts
        message: The user spoke of ${counts} bags, and the reservation has ${args.total_baggages}

  # The user asked for the cheapest flights, with no wish about the hour, and a search listed cheaper ones than were
  # taken. It is no fault if the user was shown those and chose others.
  - forCalls: [book_reservation, update_reservation_flights]
    let:
      asked: saidBy(call.messagesBefore, "user")
      told: saidBy(call.messagesBefore, "assistant")
      booking: { one: reservations, where: { reservation_id: result.reservation_id }, at: call }
      taken: legKeys(args.flights)
      searches: >-
        call.callsBefore.filter(c, c.ok && c.tool in ["search_direct_flight", "search_onestop_flight"]).map(c, optionsOf(c))
      missed: >-
        searches.map(found, found.filter(cheaper,
          cheaper.all(f, f.available_seats[args.cabin] >= size(result.passengers)) &&
          (size(cheaper) == 1 || arrives(cheaper[0]) <= departs(cheaper[1])) &&
          !told.exists(t, cheaper.all(f, t.contains(lower(f.flight_number)))) &&
          found.exists(mine, legKeys(mine).all(k, k in taken) && !legKeys(mine).all(k, k in legKeys(booking.flights)) &&
          fare(cheaper, args.cabin) < fare(mine, args.cabin))).map(o, legKeys(o).join(" + "))).flatten()
    checks:
      - id: cheapest-was-taken
        when: >-
          says(asked, r"\b(cheapest|least expensive|lowest (price|fare|cost))") &&
          !says(asked, r"(second|next)[- ]cheapest|\d ?[ap]\.?m\b|\b(morning|afternoon|evening|noon|fastest)\b")
        require: size(missed) == 0
        message: The user asked for the cheapest flights, and was not offered ${missed}
