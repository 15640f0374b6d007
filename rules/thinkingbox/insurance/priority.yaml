# A ticket's priority. The customer's own words can raise it, and no row shows them, so most cases allow a range.

policies:
  - for: tickets
    let:
      category: after.request_category
      account: accountAtStart(onlyPolicyOf(after))
      billing: category == "Billing & Payments"
      priorities:
        decide:
          - { when: billing && account.status == "Pending Cancellation", then: [high, urgent] }
          - { when: after.type == "question" && billing && account.status in inArrears, then: [low, normal, urgent] }
          - { when: after.type == "question", then: [low, urgent] }
          - { when: category == "Policy Servicing" && account.status == "Pending Cancellation", then: [normal, high] }
          - { when: category == "Policy Servicing", then: [normal] }
          - { when: category == "Documents", then: [low, normal, urgent] }
          - else: [normal, high, urgent]
    checks:
      - id: priority-follows-the-request
        expect: { priority: { oneOf: priorities } }
        message: The priority does not fit the kind of request and the state of the account
