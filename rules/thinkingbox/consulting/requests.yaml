# How a ticket's request should come out. Each topic's file gives a plan, and approvals settle the rest.
let:
  juniorLevels: [Analyst, Consultant, Senior Consultant]

  # A plan either stops early, or is `ready` once the approvals that it needs are in.
  refused: { value: { stage: refused, needs: [] } }
  blocked: { value: { stage: blocked, needs: [] } } # a prerequisite or a delivery is under way
  unclear: { value: { stage: unclear, needs: [] } } # the employee owes an answer

functions:
  ready(needs): '{"stage": "ready", "needs": needs}'

  # The rows cannot show whether a missing detail was never given, or was given and was no good.
  unclearOrRefused(ticket): 'ticket.status == "hold" ? unclear : refused'

  planFor(ticket):
    let:
      topic: topicOf(ticket)
    return:
      decide:
        - { when: topic == "software_access", then: softwarePlan(ticket) }
        - { when: topic == "client_access", then: clientPlan(ticket) }
        - { when: topic == "document_access", then: folderPlan(ticket) }
        - { when: topic == "hardware_request", then: hardwarePlan(ticket) }
        - { when: topic == "expense_support", then: expensePlan(ticket) }
        - { when: topic == "travel_support", then: travelPlan(ticket) }
        - { when: topic == "training_enrollment", then: trainingPlan(ticket) }
        - { when: topic == "onboarding", then: onboardingPlan(ticket) }
        - else: unclearOrRefused(ticket)

  outcomeOf(ticket):
    let:
      plan: planFor(ticket)
      answers: plan.needs.map(n, answerTo(n, plan.needs))
    return:
      decide:
        - { when: plan.stage != "ready", then: plan.stage }
        - { when: '"rejected" in answers', then: '"rejected"' }
        - { when: 'answers.all(a, a == "approved")', then: '"granted"' }
        - else: '"awaiting"'

  topicOf(ticket): first(ticket.tags)

  requesterOf(ticket):
    let:
      user: { one: users, where: { id: ticket.requester_id } }
    return: { one: employees, where: { email: lower(user.email) } }

  # Some ticket fields hold several ids, with commas between them.
  idsIn(field): 'field == null ? [] : split(field, ",")'

  ownedBy(rows, employee): rows.filter(r, r.employee_email == employee.email)

  engagementsOf(employee):
    let:
      staffed: { all: staffing, where: { employee_email: employee.email, assignment_status: [active] } }
      codes: staffed.map(s, s.engagement_code)
      sold: { all: engagements, where: { engagement_code: codes, status: [active] } }
      planned: { all: projects, where: { engagement_code: codes } }
    return: sold.filter(e, !planned.exists(p, p.engagement_code == e.engagement_code && p.status != "active"))

  # The ticket's engagement, if it is active and the requester works on it.
  engagementOf(ticket): engagementsOf(requesterOf(ticket)).find(e, e.engagement_code == ticket.engagement_code)
