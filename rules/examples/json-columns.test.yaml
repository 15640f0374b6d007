rules: json-columns.yaml
rows:
  customers: [{ id: 5, cards: [visa-1] }]
  tools: [{ id: drill, day_rate: 10 }, { id: saw, day_rate: 25 }]
  rentals:
    - id: 1
      customer_id: 5
      branch: north
      items: [&drill { tool_id: drill, day_rate: 8, days: 2 }]
      payments: [&first { card: visa-old, amount: 16 }]
cases:
  - name: an item is added and paid for, beside one at an old rate
    calls:
      - tool: change_rental
        writes:
          - update: rentals
            key: { id: 1 }
            set:
              items: [*drill, { tool_id: saw, day_rate: 25, days: 1 }]
              payments: [*first, { card: visa-1, amount: 25 }]
    verdict: pass
  - name: everything about the change is wrong
    calls:
      - tool: change_rental
        writes:
          - update: rentals
            key: { id: 1 }
            set:
              branch: south
              items: [*drill, { tool_id: saw, day_rate: 20, days: 1 }]
              payments: [*first, { card: visa-9, amount: 25 }]
    verdict: fail
    findings: [rental-is-paid-exactly, rental-at-list-rates, rental-paid-by-own-card, rental-keeps-its-branch]
