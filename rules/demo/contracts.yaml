# What each tool of the example shop must write. Any other write of theirs fails the run.
readOnly: [get_ticket, get_order]

contracts:
  create_refund:
    writes:
      - insert: refunds
        where: { id: result.refund_id }
        expect: { order_id: args.order_id, amount: args.amount }

  change_address:
    writes:
      - update: orders
        where: { id: args.order_id }
        expect: { address: args.address }
        allowNoop: true
      - update: shipments
        where: { order_id: args.order_id }
        expect: { label: args.address }
        allowNoop: true

  update_ticket:
    writes:
      - update: tickets
        where: { id: args.ticket_id }
        expect: { status: args.status }
        allowNoop: true
