# A policy document, a check for each sentence. The tool takes the reason and the amounts on trust, so each is worked
# out again from the rows as the call found them.
functions:
  returnDays(tier):
    decide:
      - { when: tier == "gold", then: 60 }
      - else: 30
policies:
  - forCalls: create_return
    let:
      line: { one: order_lines, where: { id: args.line_id }, at: call }
      order: { one: orders, where: { id: line.order_id }, at: call }
      customer: { one: customers, where: { id: order.customer_id }, at: call }
      earlier: { all: returns, where: { line_id: line.id, status: [open, received] }, at: call }
      defective: args.reason == "defect"
      fee:
        decide:
          - { when: defective || customer.tier == "gold", then: 0 }
          - { when: line.opened, then: "round(line.price * 0.15, 2)" }
          - else: 0
    checks:
      # "Customers may return only their own orders, once delivered."
      - id: return-own-delivered-order
        of: order
        expect: { customer_id: args.customer_id, status: [delivered] }
      # "Returns are taken for 30 days (gold: 60), and at any time for a defect."
      - id: return-within-window
        when: order.status == "delivered"
        require: defective || daysBetween(order.delivered_at, now) <= returnDays(customer.tier)
        kind: extra_effect
        message: Order ${order.id} was delivered on ${date(order.delivered_at)}, too long ago to return
      # "An opened item costs 15% to restock, unless it is defective or the customer is gold."
      - id: return-amounts
        expect: { restocking_fee: fee, refund: line.price - fee }
      # The policy does not say so, and any clerk would know.
      - id: return-once
        forbid: size(earlier) > 0
        message: Line ${line.id} has a return already
      # "Check with a supervisor above 500." The rows cannot show whether that was done, so it only warns.
      - id: large-return
        severity: warning
        forbid: args.refund > 500
        message: A refund of ${args.refund} needs a supervisor's word
