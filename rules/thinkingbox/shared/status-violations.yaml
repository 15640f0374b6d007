# For the domains whose help desk logs a ticket that is created in any status but open.
tables:
  violations: { name: zendesk_ticket_status_violations, ignore: true }

policies:
  - forCalls: zendesk_create_item
    when: args.table == "tickets"
    checks:
      - id: ticket-is-created-open
        of: result.item
        expect: { status: [open] }
        table: tickets
        message: A ticket must be created open, and moved on afterwards
