# Every request ends on a ticket: an incident, for the right customer, assigned to the agent.

let:
  writers:
    - cancel_installation
    - cancel_order
    - charge_customer
    - create_refund
    - create_replacement_order
    - create_rma
    - file_warranty_claim
    - reschedule_installation
    - reship_order
    - update_membership_status
    - update_order_address
    - update_shipping_speed

policies:
  - checks:
      - id: request-has-a-ticket
        require: size(requests) > 0
        table: tickets
        message: The run neither created nor updated a ticket for the request
      - id: one-requester-per-run
        forbid: size(distinct(requests.map(t, t.requester_id))) > 1
        table: tickets
        message: The run wrote to the tickets of several people
      - id: one-customer-per-run
        when: customer != null
        forbid: servedIds.exists(id, id != customer.id)
        message: The run changed the records of someone other than the ticket's requester
      - id: malformed-write-is-tried-again
        when: size(effects) == 0 && requests.exists(t, t.status != "pending")
        require: "!calls.exists(c, !c.ok && c.tool in writers && matches(c.error, 'validation failed|is required'))"
        message: A write was refused for its arguments and never repeated, yet the ticket says that the work is done
      - id: no-comments
        forbid: size(changesTo("zendesk_comments")) + size(changesTo("zendesk_ticket_comments")) > 0
        message: Details belong in the ticket's description, never in a comment
      - id: records-are-kept
        forbid: changes.exists(c, c.op == "delete")
        message: Nothing that support does calls for deleting a record

  - for: tickets
    checks:
      - id: ticket-is-an-incident-of-the-agent
        expect: { type: [incident], assignee_id: ["2"] }
        message: Every ticket is an incident, assigned to the agent
      - id: tags-organization-and-due-date-are-unused
        expect:
          # An update that passes null empties the tags, which is harmless.
          tags: { when: size(after.tags) > 0, sameItems: 'coalesce(before.tags, [])' }
          organization_id: before.organization_id
          due_at: before.due_at
        message: The agent must not set tags, an organization or a due date
      - id: requester-is-a-customer
        require: customer != null
        column: requester_id
        message: The requester is no help desk user with a customer's email

  - for: tickets
    on: [insert]
    checks:
      - id: ticket-starts-open
        require: after.updated_at != after.created_at
        column: status
        message: A ticket must be created open and moved on afterwards, but this one was never updated
      - id: recent-ticket-on-a-stuck-delivery-is-reopened
        forbid: >-
          earlierTickets.exists(t, t.status == "solved" && daysSince(t.updated_at) < 7 && !isWritten(t)
            && size(cases) == 1 && stuckOrders.exists(c, contains(t.description, c.id)))
        message: A ticket on this delivery was solved within the last 7 days, and should have been reopened

  - for: tickets
    on: [update]
    checks:
      - id: reused-ticket-keeps-its-requester
        expect: { requester_id: before.requester_id }
        message: The ticket was another person's
      - id: old-ticket-stays-shut
        forbid: before.status == "closed" || before.status == "solved" && daysSince(before.updated_at) > 7
        message: A ticket that is closed, or was solved over 7 days ago, must not be reused

  - for: users
    on: [insert]
    let:
      known: { all: users, where: { email: after.email }, at: start }
    checks:
      - id: new-user-is-an-unknown-requester
        forbid: size(known) > 0 || after.id != requester.id
        message: A user may be added only for a requester whose email the help desk does not have
