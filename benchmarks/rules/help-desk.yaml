# The rules that the benchmarks' runs are judged by.
tables:
  orders: { ignore: [updated_at] }
  tickets: { ignore: [updated_at] }

readOnly: [get_ticket, get_customer, get_order]

contracts:
  create_refund:
    writes:
      - insert: refunds
        where: { id: result.refund_id }
        expect: { order_id: args.order_id, amount: args.amount, reason: args.reason, note: args.note }

  update_order:
    writes:
      - update: orders
        where: { id: args.order_id }
        expect: { status: args.status, note: args.note }

  update_ticket:
    writes:
      - update: tickets
        where: { id: args.ticket_id }
        expect: { status: args.status, priority: args.priority, note: args.note }

policies:
  - for: tickets
    let:
      customer: { one: customers, where: { id: after.customer_id } }
    checks:
      - id: priority-follows-tier
        expect: { priority: 'customer.tier == "gold" ? "high" : "normal"' }
