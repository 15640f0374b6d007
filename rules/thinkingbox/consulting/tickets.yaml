# Every request leaves one ticket, filled in for its topic, in the status that its outcome calls for.
let:
  statusByOutcome:
    value: { granted: solved, refused: solved, rejected: solved, awaiting: pending, blocked: pending, unclear: hold }

  # The custom fields of each topic. The first one says what the request is about.
  fieldsByTopic:
    value:
      software_access: [catalog_id, license_pool, access_type, engagement_code]
      client_access: [client_id, access_type, engagement_code]
      document_access: [folder_id, client_id, access_type, engagement_code]
      hardware_request: [device_type, asset_id, hardware_order_id, engagement_code]
      expense_support: [expense_report_id, engagement_code]
      travel_support: [engagement_code]
      training_enrollment: [course_id, engagement_code]
      onboarding: [device_type, asset_id, hardware_order_id, course_id, catalog_id, license_pool, access_type]
      other: []
  topicFields: distinct(flatten(keys(fieldsByTopic).map(topic, fieldsByTopic[topic])))

functions:
  subjectOf(ticket):
    let:
      field: first(fieldsByTopic[coalesce(topicOf(ticket), "other")])
    return: "field == null ? null : ticket[field]"

  mayBeSameRequest(a, b): >-
    a.requester_id == b.requester_id && topicOf(a) == topicOf(b)
    && (subjectOf(a) == null || subjectOf(b) == null || subjectOf(a) == subjectOf(b))

policies:
  - checks:
      - id: request-leaves-a-ticket
        require: size(written("tickets")) > 0
        table: tickets
        message: The run neither opened nor updated a ticket
      - id: no-comments
        forbid: size(changesTo("zendesk_comments") + changesTo("zendesk_ticket_comments")) > 0
        message: This desk does not use ticket comments
      - id: nothing-is-deleted
        forbid: changes.exists(c, c.op == "delete")
        message: Support deletes no records
      - id: directory-is-left-alone
        forbid: size(updated("users") + changesTo("zendesk_organizations")) > 0
        message: Support does not edit users or organizations

  - for: users
    on: [insert]
    let:
      namesakes: { all: users, where: { email: after.email } }
    checks:
      - id: new-user-is-a-new-requester
        require: size(namesakes) == 1 && written("tickets").exists(t, t.requester_id == after.id)
        message: The new user already existed, or asked for nothing

  - for: tickets
    let:
      me: requesterOf(after)
      topic: coalesce(topicOf(after), "other")
      outcome: outcomeOf(after)
      strayFields: topicFields.filter(f, after[f] != null && after[f] != before[f] && !(f in fieldsByTopic[topic]))
      earlier: { all: tickets, where: { requester_id: after.requester_id, status: [open, pending, hold] }, at: start }
    checks:
      - id: requester-is-an-employee
        require: me != null
        column: requester_id
        message: The requester has no Workday record
      - id: ticket-is-assigned-to-the-agent
        expect: { assignee_id: ["157"] }
        message: The ticket must be assigned to the support agent
      - id: unused-fields-stay-unused
        expect: { organization_id: before.organization_id, due_at: before.due_at }
        message: This desk sets no organization and no due date
      - id: one-topic-tag
        require: size(after.tags) == 1 && topic in fieldsByTopic
        column: tags
        message: A ticket carries exactly one of the topic tags
      - id: type-is-in-use
        expect: { type: [task, problem, question] }
        message: A ticket is a task, a problem or a question
      - id: fields-belong-to-the-topic
        require: size(strayFields) == 0
        message: A ticket about ${topic} has no use for ${join(strayFields, ", ")}
      - id: status-follows-outcome
        when: me != null
        expect: { status: "statusByOutcome[outcome]" }
        message: The request is ${outcome}, and the ticket's status says otherwise
      - id: engagement-code-is-valid
        when: after.engagement_code != null && after.engagement_code != before.engagement_code
        require: engagementOf(after) != null && !(outcome in ["refused", "rejected"])
        column: engagement_code
        message: A code is stored only if it is active, the requester works on it, and the request goes ahead
      - id: ticket-keeps-its-request
        when: op == "update"
        require: before.status != "closed" && mayBeSameRequest(before, after)
        message: The ticket was closed, or belonged to another employee or another request
      - id: live-ticket-is-reused
        when: op == "insert"
        forbid: (earlier + written("tickets")).exists(t, t.id != after.id && mayBeSameRequest(t, after))
        message: The employee already has a ticket for this request
