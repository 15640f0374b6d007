# The status that a ticket ends in. `hold` has a closed list of grounds; finished work is `solved`.

let:
  correctiveVisits: updated("jobs").filter(c, isCorrective(c))
  earlierClaims: { all: claims, where: { customer_id: customer.id }, at: start }
  earlierReturns: { all: returns, where: { customer_id: customer.id }, at: start }
  # Grounds to wait that need no write: a parcel or payment under way, a restock, or an earlier case.
  mayWait: >-
    size(earlierClaims) + size(earlierReturns) > 0 || cases.exists(c,
      c.order.status in ["shipped", "pending_payment"] || c.items.exists(i, stockOf(i.sku).available_quantity == 0))
  mayInvestigate: cases.exists(c, c.order.status == "delivered" && !getsCourtesy(c.buyer))
  exchangeOnly: size(inserted("returns")) > 0 && cases.all(c, size(c.returns) == 0 || c.replaced)
  dueStatus:
    decide:
      - { when: size(requests) > 1, then: [pending, hold, solved] }
      - { when: size(inserted("claims")) + size(correctiveVisits) > 0, then: [hold] }
      # An exchange leaves no refund to wait for, though it may leave an installation.
      - { when: 'exchangeOnly && cases.exists(c, c.replaced && c.order.status == "installation_scheduled")', then: [hold, solved] }
      - { when: exchangeOnly, then: [solved] }
      - { when: size(inserted("returns")) > 0, then: [hold] }
      - { when: size(effects) > 0, then: [solved] }
      - { when: 'size(cases) > 0 && cases.all(c, c.parcel == "exception")', then: [pending, hold] }
      - { when: mayWait || mayInvestigate, then: [pending, hold, solved] }
      - else: [pending, solved]

policies:
  - for: tickets
    checks:
      - id: status-follows-the-outcome
        expect: { status: { oneOf: dueStatus } }
        message: The ticket's status does not fit what the run did, or what the customer can be waiting for
