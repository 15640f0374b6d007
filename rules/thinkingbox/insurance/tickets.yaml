# Every request ends on one ticket: the right one, for the right person, with its fields in agreement.

let:
  statusesFor:
    value:
      Completed: [solved]
      Declined: [solved]
      Pending – User Action: [pending]
      Pending – Internal Review: [hold]
      Referred: [hold, solved]

policies:
  - checks:
      - id: request-has-a-ticket
        require: size(written("tickets")) > 0
        table: tickets
        message: The run neither created nor updated a ticket
      - id: no-comments
        forbid: size(changesTo("zendesk_comments")) + size(changesTo("zendesk_ticket_comments")) > 0
        message: Tickets must not be commented on
      - id: records-are-kept
        forbid: changes.exists(c, c.op == "delete")
        message: Nothing that support does calls for deleting a record

  - for: tickets
    let:
      category: after.request_category
      consulted: calls.filter(c, c.ok && has(c.args.policy_id)).map(c, c.args.policy_id)
      roles: policiesOf(after).map(p, roleOn(p, after))
    checks:
      - id: ticket-is-filled-in
        expect:
          request_category: [Claims, Policy Servicing, Billing & Payments, Documents, Account/Access]
          outcome_summary: { oneOf: keys(statusesFor) }
          internal_review_type: [Not Required, Underwriting, SIU, Claims Adjuster, Supervisor, Billing]
          escalation_level: [Standard, Supervisor Review Required, Regulatory Risk]
          type: [incident, task, question]
          user_type: { when: size(roles) > 0, noneOf: [null] }
        message: A field is empty, or holds a value that one customer's request cannot have
      - id: status-follows-the-outcome
        when: after.outcome_summary in keys(statusesFor)
        expect: { status: { oneOf: "statusesFor[after.outcome_summary]" } }
        message: The status does not fit the outcome ${after.outcome_summary}
      - id: review-holds-the-ticket
        when: after.outcome_summary != "Referred"
        require: (after.internal_review_type != "Not Required") == (after.status == "hold")
        column: internal_review_type
        message: A ticket is on hold exactly when it names a team to review it
      - id: ticket-is-assigned-to-the-agent
        expect: { assignee_id: ["585"] }
        message: The agent must assign the ticket to itself
      - id: unused-fields-are-left-alone
        expect:
          organization_id: before.organization_id
          due_at: before.due_at
          tags: { sameItems: "coalesce(before.tags, [])" }
        message: The agent must not set an organization, a due date or tags
      - id: fields-belong-to-the-category
        expect:
          claims_action_type: { when: category != "Claims", equals: null }
          effective_date_of_change: { when: category != "Policy Servicing", equals: null }
        message: Only a claim has an action type, and only policy servicing an effective date
      - id: reported-loss-has-an-action-type
        when: category == "Claims" && op == "insert"
        expect: { claims_action_type: [FNOL – Collision, FNOL – Comprehensive, FNOL – Glass Only, FNOL – Liability Only] }
        message: A ticket about a claim says what kind of loss it is
      - id: requester-is-a-help-desk-user
        require: requesterOf(after) != null
        column: requester_id
        message: The requester is no user of the help desk
      # Someone else in the household may answer an earlier ticket, so only a new one is held to its requester.
      - id: user-type-is-the-requesters
        when: op == "insert" && (size(roles) > 0 || after.user_type in insureds)
        expect: { user_type: { oneOf: roles } }
        message: The user type is not what the requester is on their policy
      - id: requester-is-on-the-policy-in-question
        when: op == "insert" && size(roles) > 0 && size(consulted) > 0
        require: policiesOf(after).exists(p, p.id in consulted)
        column: requester_id
        message: The requester is on none of the policies that the run dealt with

  - for: tickets
    on: [insert]
    checks:
      - id: ticket-starts-open
        require: after.updated_at != after.created_at
        column: status
        message: A ticket must be created open and moved on afterwards, but this one was never updated

  - for: tickets
    on: [update]
    checks:
      - id: reused-ticket-keeps-its-issue
        expect:
          requester_id: before.requester_id
          request_category: coalesce(before.request_category, after.request_category)
        message: The ticket was about another person or another kind of request
      - id: old-ticket-stays-shut
        forbid: before.status == "closed" || before.status == "solved" && now - before.updated_at > days(7)
        message: A ticket that is closed, or was solved over a week ago, must not be reused

  - for: users
    on: [insert]
    let:
      known: { all: users, where: { email: after.email }, at: start }
    checks:
      - id: new-user-is-an-unknown-requester
        forbid: size(known) > 0 || !written("tickets").exists(t, t.requester_id == after.id)
        message: A user may be added only for a requester whose email the help desk does not have
