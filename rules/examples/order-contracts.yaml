# Contracts for a shop's tools: several writes in one call, a row for each item, a tool with several actions,
# a write that may be needless, what a failed call may leave, and a tool that only reads.
readOnly: [search_products]
tables:
  orders: { ignore: [updated_at] }
  audit_log: { ignore: true }
contracts:
  place_order:
    writes:
      - insert: orders
        where: { id: result.order_id }
        expect: { customer_id: args.customer_id, status: [new], total: result.total }
      - insert: order_lines
        forEach: args.items
        copy: item
        expect: { order_id: result.order_id }
      - update: stock
        forEach: args.items
        where: { id: item.sku }
        expect: { available: before.available - item.quantity }
    onError:
      - insert: payment_attempts
  manage_order:
    cases:
      - when: args.action == "cancel"
        writes:
          - { update: orders, where: { id: args.order_id }, expect: { status: [cancelled] } }
      - when: args.action == "edit"
        writes:
          # Only the fields that the agent gave. They may hold those values already.
          - { update: orders, where: { id: args.order_id }, copy: given(args.fields), allowNoop: true }
      # No other action may write.
  get_order:
    let:
      stored: { one: orders, where: { id: args.order_id }, at: call }
    checks:
      - id: order-is-reported-as-stored
        expect: { status: stored.status, total: stored.total }
