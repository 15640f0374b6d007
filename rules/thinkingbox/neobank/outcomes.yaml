# How a ticket ends: its status, owner and resolution must agree with what the run did.
let:
  provisioned: >-
    inserted("access") + inserted("memberships") + inserted("seats") + inserted("assignments")
    + inserted("securityActions").filter(action, !isVerification(action))
  # A tool that turns a request down is working. Only another kind of failure is a system error.
  outages: calls.filter(attempt, !attempt.ok && !attempt.error.matches("(?i)not found|already|invalid|validation|required"))

functions:
  isEscalated(ticket): has(ticket.owner) && ticket.owner != "it_support"
  isResolvedAs(ticket, category): ticket.status == "solved" && ticket.resolution_category == category

policies:
  - for: tickets
    let:
      requestersTickets: { all: tickets, where: { requester_id: after.requester_id } }
      waitlisted: '"license_waitlist" in after.tags'
      statuses:
        decide:
          - { when: isEscalated(after) || waitlisted || size(waitingApprovals(after)) > 0, then: [pending] }
          - { when: after.type == "question", then: [solved] }
          # Someone asks after a request that is approved and still being filled.
          - { when: before.approval_status == "approved" && before.status != "solved", then: [open, hold, solved] }
          - else: [hold, solved]
      resolutions:
        decide:
          - { when: waitlisted, then: [backlogged] }
          - { when: after.status != "solved", then: "[null, before.resolution_category]" }
          - { when: after.type == "question", then: [information_provided] }
          - else: [provisioned, approved, denied, resolved_by_requester, backlogged, duplicate, cancelled]
    checks:
      - id: status-fits-the-outcome
        expect: { status: { oneOf: statuses } }
        message: A ticket is pending while others must act, on hold while the employee must, and otherwise solved
      - id: resolution-fits-the-outcome
        expect: { resolution_category: { oneOf: resolutions } }
        message: The resolution is empty until the ticket is solved, and then must fit its type
      - id: ticket-has-an-owner
        expect: { owner: { noneOf: [null] } }
        message: A ticket belongs to it_support until it is escalated
      - id: escalated-tag-follows-owner
        require: ("escalated" in after.tags) == isEscalated(after)
        column: tags
        message: An escalation both hands the ticket to another team and tags it escalated
      - id: questions-are-not-escalated
        when: after.type == "question"
        expect: { owner: [it_support] }
        message: An informational request is answered by the desk itself
      - id: system-error-needs-an-outage
        when: '"system_error" in after.tags && !("system_error" in before.tags)'
        require: size(outages) > 0 && after.owner == "it_ops_team"
        column: tags
        message: The system_error tag is for a system that stayed down, which goes to IT Operations
      - id: provisioned-means-something-was-given
        when: isResolvedAs(after, "provisioned")
        require: size(provisioned) > 0
        kind: missing_effect
        message: The ticket says provisioned, but the run gave no access, licence, device or account action
      - id: duplicate-has-an-original
        when: isResolvedAs(after, "duplicate")
        require: size(requestersTickets) > 1
        column: resolution_category
        message: The ticket is solved as a duplicate, but its requester has no other
      - id: approved-means-an-order
        when: isResolvedAs(after, "approved")
        require: inserted("orders").exists(order, order.ticket_id == after.id)
        kind: missing_effect
        message: The ticket is solved as approved, but no purchase order links it

  - checks:
      - id: what-was-given-is-recorded
        when: size(inserted("access") + inserted("memberships") + inserted("assignments")) > 0
        require: runTickets.exists(ticket, isResolvedAs(ticket, "provisioned"))
        table: tickets
        message: Access or a device was given, but no ticket is solved as provisioned
      # A licence or an account action may be followed by a hand-over to IT Operations.
      - id: what-was-done-is-recorded
        when: size(inserted("seats") + inserted("securityActions")) > 0
        require: runTickets.exists(ticket, isResolvedAs(ticket, "provisioned") || ticket.owner == "it_ops_team")
        table: tickets
        message: A licence or an account was acted on, but no ticket is solved as provisioned or with IT Operations
