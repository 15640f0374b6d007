# A row that keeps lists in JSON columns must make sense as a whole. These rules judge how the run left it.
policies:
  - for: rentals
    let:
      # A list in `where` matches any of its values.
      tools: { all: tools, where: { id: "after.items.map(i, i.tool_id)" } }
      customer: { one: customers, where: { id: after.customer_id } }
      due: after.items.sum(i, i.day_rate * i.days)
      paid: after.payments.sum(p, p.amount)
      # What was there before the run is not the agent's doing.
      added: after.payments.filter(p, !(p in before.payments))
    checks:
      - id: rental-is-paid-exactly
        require: paid == due
        column: payments
        message: The items come to ${due}, and the payments to ${paid}
      - id: rental-at-list-rates
        require: after.items.all(i, i in before.items || i.day_rate == tools.find(t, t.id == i.tool_id).day_rate)
        column: items
        message: An item was added at a rate that is not the tool's
      - id: rental-paid-by-own-card
        require: added.all(p, p.card in customer.cards)
        column: payments
        message: A card that is not on the customer's account was charged
      - id: rental-keeps-its-branch
        when: op == "update"
        expect: { branch: before.branch }
