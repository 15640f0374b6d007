# Payment arrangements: who may have an extension or an installment plan, and on what terms.

let:
  arrangementsAYear: { value: { Standard: 1, Preferred: 2, Premium: 3 } }
  inArrears: [Past Due, In Grace Period, Pending Cancellation]

functions:
  hasOpenMajorClaim(policy): claimsAtStart(policy).exists(c, isOpen(c) && c.severity == "Major")
  arrangementsOnOffer(policy):
    let:
      account: accountAtStart(policy)
      tier: tierOf(policy)
    return:
      decide:
        - { when: "!(account.status in inArrears)", then: [] }
        - { when: "account.arrangements_12_months >= arrangementsAYear[tier]", then: [] }
        - { when: hasOpenMajorClaim(policy) && tier == "Standard", then: [] }
        - { when: hasOpenMajorClaim(policy) && tier == "Preferred", then: [Extension] }
        - { when: account.past_due_amount <= 1.5 * account.monthly_payment, then: [Extension] }
        - else: [Extension, Installment Plan]

policies:
  - for: accounts
    on: [update]
    let:
      offered: arrangementsOnOffer(policyAtStart(after.policy_id))
      installments: "before.past_due_amount <= 2 * before.monthly_payment ? 2 : 3"
      share: before.past_due_amount / installments
    checks:
      - id: balance-is-not-written-off
        expect: { status: before.status, past_due_amount: before.past_due_amount }
        message: No request lets support reset an account or clear what is owed
      - id: arrangement-is-on-offer
        expect: { arrangement_type: { oneOf: offered } }
        message: The account's status, balance, tier, earlier arrangements and open major claims allow only ${offered}
      - id: one-arrangement-at-a-time
        expect: { arrangements_12_months: before.arrangements_12_months + 1 }
        message: One request uses up one of the year's arrangements
      - id: extension-is-ten-days
        when: after.arrangement_type == "Extension"
        expect: { new_due_date: today + days(10) }
        message: An extension runs to ten days from today
      - id: installment-count-follows-balance
        when: after.arrangement_type == "Installment Plan"
        expect: { installment_count: installments }
        message: Up to two monthly payments are split in two, and a larger balance in three
      # An installment is in cents, but some accounts keep their balance in dollars.
      - id: installments-add-up
        when: after.arrangement_type == "Installment Plan"
        require: '[1, 100].exists(unit, abs(after.installment_amount - share * unit) < 1)'
        column: installment_amount
        message: The installments do not add up to the past-due balance
