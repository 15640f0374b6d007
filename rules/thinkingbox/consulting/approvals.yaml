# Approvals go to the right people, once each, only when a request is ready for them, and the ticket names those people.
functions:
  # One approval that a request needs.
  need(kind, employee, approver, amount, code): >-
    {"kind": kind, "requester": employee.email, "approver": routeTo(approver, employee, kind), "amount": amount, "code": code}

  managerNeed(kind, employee, amount, code): need(kind, employee, employee.manager_email, amount, code)
  partnerNeed(kind, employee, amount, code): need(kind, employee, employee.partner_email, amount, code)

  onLeave(email):
    let:
      person: { one: employees, where: { email: email } }
    return: person.availability_status == "on_leave"

  # The approver, or the stand-in while they are away. Workday names the stand-in on either person's record.
  routeTo(email, employee, kind):
    let:
      approver: { one: employees, where: { email: email } }
      earlier: { all: approvals, where: { requester_email: employee.email, request_type: kind }, at: start }
    return:
      decide:
        # An answer given before the leave still stands.
        - when: earlier.exists(r, r.approver_email == email && r.status != "pending")
          then: email
        - when: onLeave(email)
          then: coalesce(approver.backup_approver_email, employee.backup_approver_email, email)
        - when: approver == null && earlier.exists(r, r.approver_email == employee.backup_approver_email)
          then: employee.backup_approver_email
        - else: email

  agree(a, b): a == null || b == null || a == b

  covers(request, needed): >-
    request.request_type == needed.kind && request.approver_email == needed.approver
    && agree(request.amount, needed.amount) && agree(request.engagement_code, needed.code)

  # What the approver had said before the run, or null if never asked. One answer covers all of a person's roles.
  answerTo(needed, needs):
    let:
      requests: { all: approvals, where: { requester_email: needed.requester, approver_email: needed.approver }, at: start }
      answers: requests.filter(r, needs.exists(n, covers(r, n))).map(r, r.status)
    return: '["approved", "pending", "rejected"].find(a, a in answers)'

  approverList(needs): 'size(needs) == 0 ? null : join(sort(distinct(needs.map(n, n.approver))), ",")'

  toAsk(ticket):
    let:
      needs: planFor(ticket).needs
    return: 'outcomeOf(ticket) == "awaiting" ? needs.filter(n, answerTo(n, needs) == null) : []'

policies:
  - for: tickets
    when: requesterOf(after) != null
    let:
      plan: planFor(after)
      unasked: >-
        toAsk(after).filter(n, !onLeave(n.approver)
        && !inserted("approvals").exists(a, a.requester_email == n.requester && a.approver_email == n.approver))
      # While a prerequisite holds a request up, the ticket may already name those who will have to approve.
      named: 'plan.stage == "ready" || after.approval_required == "yes" ? plan.needs : []'
      mayStayBlank: >-
        plan.stage == "unclear" || topicOf(after) == "other" || (topicOf(after) == "onboarding" && plan.stage == "ready")
        || (before.hardware_order_id != null && before.approval_required == null)
      flags:
        decide:
          - { when: size(named) > 0, then: ["yes"] }
          - { when: mayStayBlank, then: ["no", null] }
          - else: ["no"]
    checks:
      - id: every-approver-is-asked
        require: size(unasked) == 0
        kind: missing_effect
        table: approvals
        message: No approval request went to ${approverList(unasked)}
      - id: ticket-says-whether-approval-is-needed
        expect: { approval_required: { oneOf: flags } }
        message: The ticket's approval flag disagrees with the approval matrix
      - id: ticket-names-the-approvers
        expect: { approver_id: approverList(named) }
        message: The ticket must list exactly the required approvers, in alphabetical order

  - for: approvals
    on: [insert]
    let:
      needed: >-
        flatten(written("tickets").map(t, toAsk(t)))
        .filter(n, n.requester == after.requester_email && n.approver == after.approver_email && n.kind == after.request_type)
      match: coalesce(needed.find(n, covers(after, n)), first(needed))
    checks:
      - id: approval-is-called-for
        forbid: match == null
        message: No request needs this approval now, it was already asked for, or it belongs with another approver
      - id: approval-is-asked-once
        forbid: inserted("approvals").exists(a, a.id < after.id && omit(a, "id") == omit(after, "id"))
        message: The same approval was requested twice
      - id: approval-carries-the-cost
        when: match != null && match.kind != "travel"
        expect: { amount: match.amount }
        message: An approval of a cost states that cost, and any other states no amount
      - id: approval-carries-the-engagement
        when: match != null && !(match.kind == "training_cost" && after.engagement_code == null)
        expect: { engagement_code: match.code }
        message: The approval must name the engagement that the request is for, and no other
