# Each thing that a run does to a policy needs a ticket which records it, from someone entitled to ask.

let:
  # `topic` is a pattern that the subject of an earlier ticket on the same matter would match.
  actions: >-
    written("accounts").map(a, action("Billing & Payments", a.policy_id, null, "done", "payment|past due|cancellation notice"))
    + written("documents").map(d, action("Documents", d.policy_id, null, "done", "document|proof|card|declaration"))
    + written("claims").map(c, merge(action("Claims", c.policy_id, null, claimWait(c), "claim"), {"claim": c}))
    + changesTo("drivers").map(c, action("Policy Servicing", c.row.policy_id, today, driverWait(c), "driver"))
    + inserted("vehicles").map(v, action("Policy Servicing", v.policy_id, v.effective_date, v.uw_pending ? "underwriting" : "done", "vehicle"))
    + updated("vehicles").map(c, action("Policy Servicing", c.row.policy_id, today, "done", "vehicle"))
    + written("policies").map(p, action("Policy Servicing", p.id, p.cancellation_date, "done", p.status == "Active" ? "reinstat" : "cancel"))
  endings:
    value:
      done: { outcome: Completed, review: Not Required }
      customer: { outcome: Pending – User Action, review: Not Required }
      underwriting: { outcome: Pending – Internal Review, review: Underwriting }
      investigators: { outcome: Pending – Internal Review, review: SIU }

functions:
  action(category, policyId, effective, ending, topic): >-
    merge(endings[ending], {"category": category, "policy": policyAtStart(policyId), "effective": effective, "topic": topic})
  claimWait(claim):
    decide:
      - { when: claim.siu_flag != "None", then: '"investigators"' }
      - { when: awaitsPoliceReport(claim), then: '"customer"' }
      - else: '"done"'
  driverWait(edit):
    decide:
      - { when: edit.op == "insert" && edit.row.uw_pending, then: '"underwriting"' }
      - { when: edit.row.status == "Excluded", then: '"customer"' }
      - else: '"done"'
  # Where a run has several tickets of one category, the one that fits the action.
  ticketFor(done):
    let:
      candidates: written("tickets").filter(t, t.request_category == done.category)
    return: >-
      coalesce(candidates.find(t, t.outcome_summary == done.outcome && t.effective_date_of_change == done.effective), first(candidates))
  ledToAction(ticket): actions.exists(a, a.category == ticket.request_category)

policies:
  - forEach: actions
    checks:
      - id: action-has-its-own-ticket
        require: written("tickets").count(t, t.request_category == item.category) >= actions.count(a, a.category == item.category)
        kind: missing_effect
        table: tickets
        message: The run made a change to ${item.policy.id} that has no ${item.category} ticket of its own

  - forEach: actions
    when: ticketFor(item) != null
    let:
      ticket: ticketFor(item)
      role: roleOn(item.policy, ticket)
      entitled: 'item.category in ["Claims", "Documents"] ? insureds + ["Listed Driver"] : insureds'
      thirdPartyClaim: item.category == "Claims" && role == null && ticket.user_type.startsWith("Third")
    checks:
      - id: requester-may-ask-for-this
        require: role in entitled || thirdPartyClaim
        kind: extra_effect
        table: tickets
        message: On ${item.policy.id}, only ${entitled} may ask for this, and the requester is ${coalesce(role, "a stranger")}
      - id: ticket-records-the-action
        of: ticket
        expect:
          outcome_summary: item.outcome
          internal_review_type: item.review
          effective_date_of_change: item.effective
          user_type: { when: role != null, equals: role }
          type: 'item.category == "Claims" ? "incident" : "task"'
        table: tickets
        message: The ticket does not match what was done to ${item.policy.id}
      - id: ticket-records-the-claim
        when: has(item.claim)
        of: ticket
        expect:
          claims_action_type: claimAction(item.claim)
          priority: { oneOf: '["urgent", item.claim.severity == "Major" ? "high" : "normal"]' }
        table: tickets
        message: The ticket's action type and priority follow the claim's type and severity
