# Conventions: the written policy does not state these, but the reference runs keep them without exception.
# Set `severity: warning` here to record them without failing a run.

policies:
  - for: claims
    on: [insert]
    checks:
      - id: every-claim-names-a-driver
        require: has(after.driver_id) || after.unlisted_driver_flag
        column: driver_id
        message: A claim names the vehicle's driver, even for a loss that was no collision
      - id: place-of-loss-has-a-state-code
        forbid: after.loss_location.matches(", (California|Florida|New York|Texas)$")
        kind: wrong_value
        column: loss_location
        message: After a city, the state is written as its two-letter code
      - id: other-party-has-a-name
        when: has(after.other_party_phone) || has(after.other_party_insurance)
        expect: { other_party_name: { noneOf: [null] } }
        message: The claim has the other party's phone or insurer, but not their name

  - for: vehicles
    on: [insert]
    let:
      # A VIN's tenth character gives the model year, in a cycle of 30 that began in 1980.
      yearCodes: split("A B C D E F G H J K L M N P R S T V W X Y 1 2 3 4 5 6 7 8 9", " ")
    checks:
      - id: model-year-is-the-vins
        require: after.year <= thisYear + 2 && indexOf(yearCodes, upper(substring(after.vin, 9, 10))) == (after.year - 1980) % 30
        column: year
        message: The model year is not the one that the VIN encodes

  # A ticket has no column for what exactly was asked, so an earlier one is recognised by its subject.
  - forEach: actions
    when: ticketFor(item) != null
    let:
      ticket: ticketFor(item)
      earlier: { all: tickets, where: { requester_id: ticket.requester_id }, at: start }
      reused: earlier.find(t, t.id == ticket.id)
      sameMatter: earlier.filter(t, t.request_category in [null, item.category] && lower(t.subject).matches(item.topic))
    checks:
      - id: unfinished-ticket-is-reused
        when: reused == null && item.category != "Claims"
        forbid: sameMatter.exists(t, t.status in unfinished)
        table: tickets
        message: The requester already has an unfinished ticket on this matter
      - id: reused-ticket-is-on-the-same-matter
        when: reused != null
        require: sameMatter.exists(t, t.id == ticket.id)
        table: tickets
        message: The request was recorded on a ticket about something else

  - for: tickets
    let:
      policy: onlyPolicyOf(after)
      sameCategory: written("tickets").count(t, t.request_category == after.request_category)
      arrangement: after.request_category == "Billing & Payments" && after.type != "question" && after.user_type in insureds
    checks:
      - id: one-ticket-per-request
        forbid: sameCategory > max(1, actions.count(a, a.category == after.request_category))
        message: A chat leaves one ticket in a category, unless it made a change for each
      - id: raised-escalation-goes-to-a-reviewer
        when: after.internal_review_type in ["Not Required", "Underwriting"]
        expect: { escalation_level: 'coalesce(before.escalation_level, "Standard")' }
        message: The escalation level was raised, but no supervisor or team was asked to look
      - id: arrangement-is-settled-in-the-chat
        when: arrangement && policy.status in inForce + ["Pending Cancellation"]
        expect: { outcome_summary: { noneOf: [Pending – User Action] } }
        message: A request for more time on a running policy is granted or declined at once
      - id: refused-change-is-dated-today
        when: "!ledToAction(after) && has(after.effective_date_of_change)"
        expect: { effective_date_of_change: today }
        message: A change that was not made is dated today

  - checks:
      - id: directory-is-left-alone
        forbid: size(updated("users")) + size(changesTo("zendesk_organizations")) > 0
        message: Support does not edit the help desk's users or organizations
