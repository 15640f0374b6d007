# What the policies need to know: a policy as it stood when the customer asked, and who is asking.

let:
  thisYear: number(substring(string(today), 0, 4))
  inForce: [Active, In Grace Period]
  ended: [Cancelled for Non-Payment, Lapsed]
  unfinished: [open, pending, hold]
  insureds: [Named Insured, Co-Insured]
  # These two states allow backdating, excluded drivers and same-day cancellation. California and New York do not.
  flexibleStates: [TX, FL]

functions:
  policyAtStart(id): { one: policies, where: { id: id }, at: start }
  requesterOf(ticket): { one: users, where: { id: ticket.requester_id } }
  isOpen(claim): claim.claim_stage.startsWith("Open")
  claimsAtStart(policy): { all: claims, where: { policy_id: policy.id }, at: start }
  holderOf(policy): { one: customers, where: { id: policy.customer_id } }
  tierOf(policy): coalesce(holderOf(policy).tier, "Standard")

  accountAtStart(policy):
    let:
      found: { all: accounts, where: { policy_id: policy.id }, at: start }
    return: first(found)

  # The help desk and the customer records share nothing but the email address.
  customerIdsOf(ticket):
    let:
      found: { all: customers, where: { email: requesterOf(ticket).email } }
    return: found.map(c, c.id)

  # A listed driver may have no customer record, and is then known by name.
  roleOn(policy, ticket):
    let:
      ids: customerIdsOf(ticket)
      listed: { all: drivers, where: { policy_id: policy.id }, at: start }
      own: listed.filter(d, d.customer_id in ids || d.customer_id == null && d.name == requesterOf(ticket).name)
    return:
      decide:
        - { when: policy.named_insured_id in ids, then: '"Named Insured"' }
        - { when: "policy.co_insured_id in ids || own.exists(d, d.is_co_insured)", then: '"Co-Insured"' }
        - { when: size(own) > 0, then: '"Listed Driver"' }

  policiesOf(ticket):
    let:
      ids: customerIdsOf(ticket)
      named: { all: policies, where: { named_insured_id: ids }, at: start }
      shared: { all: policies, where: { co_insured_id: ids }, at: start }
      driving: { all: drivers, where: { customer_id: ids }, at: start }
    return: distinct(named.map(p, p.id) + shared.map(p, p.id) + driving.map(d, d.policy_id)).map(id, policyAtStart(id))

  # A ticket has no policy column, so its policy is known only if the requester has just one.
  onlyPolicyOf(ticket): "size(policiesOf(ticket)) == 1 ? first(policiesOf(ticket)) : null"
