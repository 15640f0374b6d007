# Joining and leaving the Plus programme.

policies:
  - for: memberships
    let:
      held: { all: memberships, where: { customer_id: after.customer_id } }
    checks:
      - id: one-active-membership
        when: op == "insert"
        require: after.status == "active" && held.count(m, m.status == "active") == 1
        message: A new membership must be the customer's only active one
      - id: only-an-active-membership-is-cancelled
        when: op == "update" && "status" in changed
        require: before.status == "active"
        column: status
        message: There was no active membership to cancel
      - id: points-are-not-given-away
        expect: { points_balance: 'coalesce(before.points_balance, 0)' }
        message: No policy lets support grant points

  - for: customers
    checks:
      - id: tier-changes-with-a-membership
        require: written("memberships").exists(m, m.customer_id == after.id)
        column: customer_tier
        message: The customer's profile changed, though no membership began or ended
