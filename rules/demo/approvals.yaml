# What a gated tool of the example shop may not do without a person's consent.
approvals:
  - id: large-refund
    for: refunds
    when: after.amount > 500
    message: A refund of ${after.amount} is over the limit of 500
