# Conventions: the written policy does not state these, but the reference runs keep them without exception.
# Set `severity: warning` here to record them without failing a run.

policies:
  - for: tickets
    on: [insert]
    checks:
      - id: unfinished-ticket-is-reused
        forbid: earlierTickets.exists(t, t.status in ["open", "pending", "hold"] && !isWritten(t))
        message: The customer has an unfinished ticket, and the request belongs on it

  - for: tickets
    on: [update]
    when: before.status == "solved"
    checks:
      - id: new-matter-gets-a-new-ticket
        require: size(stuckOrders) > 0
        kind: extra_effect
        message: A solved ticket is reopened for a delivery that is still stuck. Any other request gets its own

  - for: tickets
    when: after.priority == "low"
    checks:
      - id: low-is-for-a-standard-customers-general-question
        require: customer.customer_tier == "standard" && after.status != "hold" && size(called("get_order")) == 0
        column: priority
        message: A member's ticket, or one about an order, is never of low priority

  - for: tickets
    when: after.status == "pending" && customer != null
    checks:
      - id: pending-needs-an-open-question
        require: size(cases) > 1 || cases.exists(c, c.order.status == "pending_payment")
        column: status
        message: The customer is known and there is no doubt about the order, so nothing is awaited from them

  - for: jobs
    when: '"scheduled_date" in changed'
    let:
      hour: hoursBetween(date(after.scheduled_date), after.scheduled_date)
    checks:
      - id: visit-has-a-time-of-day
        require: hour > 0
        column: scheduled_date
        message: The visit was booked for midnight, as happens when only a date is given

  - checks:
      - id: no-more-tickets-than-matters
        forbid: size(requests) > max(1, size(cases)) + size(changesTo("memberships"))
        table: tickets
        message: The run wrote more tickets than the customer has orders and membership changes
      - id: directory-is-left-alone
        forbid: size(updated("users")) + size(changesTo("zendesk_organizations")) + size(changesTo("zendesk_articles")) > 0
        message: Support does not edit the help desk's users, organizations or articles
