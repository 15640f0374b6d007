# Every request is tracked in a ticket. These are its fixed fields, type, priority and tags.
let:
  knownTags: [system_error, license_waitlist, production_access, offboarding, temporary_access, redirected, escalated]
  ticketsSeen: >-
    called("zendesk_get_item", "zendesk_get_items").filter(read, read.args.table == "tickets")
      .map(read, has(read.result.item) ? [read.result.item] : read.result.items).flatten()
  # Telling someone that their request still waits leaves its ticket as it is.
  onlyReportedStatus: >-
    size(changes) == 0
    && (size(called("approval_api_check_status")) > 0 || ticketsSeen.exists(seen, coalesce(seen.approval_status, seen.status) == "pending"))

policies:
  - checks:
      - id: request-has-a-ticket
        require: size(runTickets) > 0 || onlyReportedStatus
        table: tickets
        message: The run neither created nor updated a ticket
      - id: no-comments
        forbid: size(changesTo("zendesk_comments")) + size(changesTo("zendesk_ticket_comments")) > 0
        message: This desk does not use ticket comments
      - id: tickets-are-kept
        forbid: size(deleted("tickets")) > 0
        table: tickets
        message: A ticket was deleted

  # The help desk logs a ticket that is created in any status but open. We accept that only of an outright denial.
  - forCalls: zendesk_create_item
    when: args.table == "tickets" && result.item.status != "open"
    checks:
      - id: ticket-is-created-open
        require: result.item.status == "solved" && result.item.resolution_category == "denied"
        table: tickets
        message: A ticket must be created open, and moved on afterwards
      - id: status-violation-is-logged
        require: inserted("violations").exists(entry, entry.ticket_id == result.item.id && entry.created_status == result.item.status)
        kind: missing_effect
        table: violations
        message: The help desk did not log that the ticket was created as ${result.item.status}

  - for: violations
    on: [insert, update, delete]
    checks:
      - id: violation-log-is-truthful
        require: op == "insert" && call.result.item.id == row.ticket_id && call.result.item.status == row.created_status
        kind: extra_effect
        message: The log of status violations was changed, and not for a ticket that this call created

  - for: tickets
    on: [insert]
    checks:
      - id: one-ticket-per-request
        forbid: inserted("tickets").exists(other, other.id < after.id && omit(other, "id") == omit(after, "id"))
        message: The run created the same ticket twice

  - for: tickets
    on: [update]
    checks:
      - id: reused-ticket-is-the-same-request
        expect: { requester_id: before.requester_id, type: before.type }
        message: A ticket is reused only for the same requester and the same type of request
      - id: reopen-within-a-week
        forbid: before.status in ["solved", "closed"] && daysBetween(before.updated_at, now) > 7
        message: The ticket was finished over seven days ago, so the request needs a new one

  - for: tickets
    let:
      person: requesterOf(after)
      newTags: after.tags.filter(tag, !(tag in before.tags))
      priorities:
        decide:
          - { when: 'after.incident_severity in ["sev1_critical", "sev2_high"]', then: [urgent] }
          - { when: after.incident_severity == "sev3_medium", then: [high] }
          - { when: after.type == "question" && isExecutive(person), then: [low, high] }
          - { when: after.type == "question", then: [low] }
          - { when: isExecutive(person), then: [high, urgent] }
          - else: [normal, high, urgent]
    checks:
      - id: requester-is-an-employee
        require: person != null
        column: requester_id
        message: The ticket's requester is not in the employee directory
      - id: ticket-fixed-fields
        expect: { assignee_id: ["2"], organization_id: ["1"], due_at: null, type: [question, incident, problem] }
        message: A ticket is assigned to the desk's agent in organization 1, has no due date, and is never a task
      - id: priority-fits-the-request
        expect: { priority: { oneOf: priorities } }
        message: The priority does not fit the ticket's type, severity and requester
      - id: only-known-tags
        require: newTags.all(tag, tag in knownTags) && allDistinct(after.tags)
        column: tags
        message: The ticket has a repeated tag, or one outside the desk's list
      - id: offboarding-tag-marks-leavers
        require: ("offboarding" in after.tags) == (person.employment_status == "departing")
        column: tags
        message: The offboarding tag belongs on the tickets of departing employees, and on no others
      - id: redirection-is-a-question
        when: '"redirected" in newTags'
        expect: { type: [question] }
        message: Pointing someone to HR, Payroll or Benefits is an informational request
      - id: access-tags-mark-access-requests
        when: '"production_access" in newTags || "temporary_access" in newTags'
        expect: { type: [problem] }
        message: A request for access is a problem ticket, even during an incident
      - id: temporary-tag-needs-temporary-access
        when: '"temporary_access" in newTags'
        require: asksForAccess(after) || inserted("access").exists(grant, grant.is_temporary)
        column: tags
        message: The ticket is tagged temporary_access, but no such access was granted or sent for approval
