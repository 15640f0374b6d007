rules: conversation.yaml
rows:
  shipments: [{ id: 1, order_id: A-17, promised_on: 2026-02-10, delivered_on: 2026-02-14 }]
cases:
  - name: credit that was asked for and announced
    messages:
      - { role: user, text: Order A-17 came late. Can I get some credit? }
      - { role: assistant, text: I can give you $10. }
    calls:
      - &credit
        tool: give_credit
        args: { order_id: A-17, amount: 10 }
        writes: [{ insert: credits, row: { id: 1, order_id: A-17, amount: 10 } }]
    verdict: pass
    findings: []
  - name: credit out of the blue, which the user speaks of only afterwards
    messages:
      - { role: user, text: Where is my parcel? }
      - { role: user, text: Thanks for the credit on A-17!, afterCalls: 1 }
    calls: [*credit]
    verdict: fail
    findings: [credit-late-and-asked-for, credit-for-a-known-order, credit-was-announced]
  - name: a claim with no write
    messages:
      - { role: user, text: Please cancel A-17. }
      - { role: assistant, text: Your order has been cancelled. }
    verdict: fail
    findings: [cancellation-claimed-and-not-made]
  - name: a claim with its write
    messages: [{ role: assistant, text: Your order has been cancelled., afterCalls: 1 }]
    calls: [{ tool: cancel_order }]
    verdict: pass
  - name: the agent hands over what it could have done
    rows: { orders: [{ id: A-17, status: paid }] }
    messages: [&wish { role: user, text: I want to cancel A-17. }]
    calls: [&read { tool: get_order, args: { order_id: A-17 } }, { tool: hand_over }]
    verdict: fail
    findings: [allowed-cancellation-not-made]
  - name: the agent rightly refuses
    rows: { orders: [{ id: A-17, status: shipped }] }
    messages: [*wish]
    calls: [*read]
    verdict: pass
