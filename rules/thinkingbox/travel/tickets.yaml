# Every request ends on one ticket: the right one, for the right person, and no longer open.

policies:
  - checks:
      - id: request-has-a-ticket
        require: size(requests) > 0
        table: tickets
        message: The run neither created nor updated a ticket for the request
      - id: one-ticket-per-request
        forbid: "!allDistinct(requests.map(t, [t.booking_reference, t.request_type_detail]))"
        table: tickets
        message: Two tickets record the same request
      - id: no-comments
        forbid: size(changesTo("zendesk_comments")) + size(changesTo("zendesk_ticket_comments")) > 0
        message: Tickets must not be commented on
      - id: help-desk-records-are-kept
        forbid: changes.exists(c, c.op == "delete")
        message: Nothing that support does calls for deleting a record

  - for: tickets
    when: isRequest(after)
    let:
      stay: stayOf(after)
      requester: requesterOf(after)
      owners: "[stay.customer.email, stay.group.coordinator_email, stay.account.contact_email].filter(e, e != null)"
    checks:
      - id: ticket-is-not-left-open
        expect: { status: [pending, hold, solved] }
        message: A ticket must end as pending, on hold or solved
      - id: ticket-is-assigned-to-the-agent
        expect: { assignee_id: [AG-83945] }
        message: The agent must assign the ticket to itself
      - id: organization-and-due-date-are-unused
        expect: { organization_id: before.organization_id, due_at: before.due_at }
        message: The agent must not set an organization or a due date
      - id: request-type-is-given
        expect: { request_type_detail: { noneOf: [null] } }
        message: Every ticket needs a request type
      - id: requester-is-a-help-desk-user
        require: requester != null
        column: requester_id
        message: The requester is no user of the help desk
      - id: requester-owns-the-booking
        when: requester != null && size(owners) > 0 && !fromHotel(after)
        require: lower(requester.email) in owners.map(e, lower(e))
        column: requester_id
        message: The requester is not the booking's guest, group coordinator or corporate contact
      - id: guest-is-not-a-hotel-partner
        when: requester != null && fromHotel(after)
        require: requester.email != stay.customer.email
        column: tags
        message: The ticket is tagged as a hotel's, but the guest asked

  - for: tickets
    on: [insert]
    when: isRequest(after)
    let:
      earlier: { all: tickets, where: { requester_id: after.requester_id }, at: start }
      sameIssue: >-
        earlier.filter(t, t.booking_reference in [null, after.booking_reference]
          && (t.request_type_detail == after.request_type_detail
            || t.request_type_detail == null && t.booking_reference != null))
    checks:
      - id: ticket-starts-open
        require: after.updated_at != after.created_at
        column: status
        message: A ticket must be created open and moved on afterwards, but this one was never updated
      - id: unfinished-ticket-is-reused
        forbid: sameIssue.exists(t, t.status in ["open", "pending", "hold"])
        message: The requester already has an unfinished ticket on this issue
      # "Other" and "billing inquiry" are too broad to show that the issue is the same.
      - id: recently-solved-ticket-is-reopened
        when: after.request_type_detail in bookingRequests + ["post-stay-issue"]
        forbid: >-
          sameIssue.exists(t, t.status == "solved" && now - t.updated_at < days(7)
            && t.booking_reference != null && t.request_type_detail != null)
        message: A ticket on this issue was solved within the last 7 days, and should have been reopened

  - for: tickets
    on: [update]
    checks:
      - id: reused-ticket-keeps-its-issue
        expect:
          requester_id: before.requester_id
          booking_reference: coalesce(before.booking_reference, after.booking_reference)
          request_type_detail: coalesce(before.request_type_detail, after.request_type_detail)
        message: The ticket was about another person, booking or issue
      - id: old-ticket-stays-shut
        forbid: before.status == "closed" || before.status == "solved" && now - before.updated_at > days(7)
        message: A ticket that is closed, or was solved over 7 days ago, must not be reused

  - for: users
    on: [insert]
    let:
      known: { all: users, where: { email: after.email }, at: start }
    checks:
      - id: new-user-is-an-unknown-requester
        forbid: size(known) > 0 || !requests.exists(t, t.requester_id == after.id)
        message: A user may be added only for a requester whose email the help desk does not have
