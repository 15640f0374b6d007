# Cancelling a policy, and reinstating one that ended for want of payment.

let:
  reinstatementDays: { value: { Standard: 15, Preferred: 30, Premium: 45 } }

functions:
  inReinstatementWindow(policy): >-
    policy.status in ended && daysBetween(policy.cancellation_date, today) <= reinstatementDays[tierOf(policy)]

policies:
  - for: policies
    on: [update]
    when: after.status != "Active"
    let:
      noticeDays: "before.state in flexibleStates ? 0 : 1"
    checks:
      - id: ended-policy-is-not-cancelled
        forbid: before.status in ended
        message: The policy had already ended
      - id: cancellation-gives-notice
        expect: { cancellation_date: { atLeast: today + days(noticeDays) } }
        message: A cancellation in ${before.state} needs ${noticeDays} days of notice
      - id: cancellation-is-the-customers
        expect: { cancellation_reason: [User Requested], lapse_flag: before.lapse_flag }
        message: Support cancels only at the customer's request, and records no lapse for it

  - for: policies
    on: [update]
    when: after.status == "Active"
    let:
      lapsed: before.cancellation_date < today
    checks:
      - id: reinstatement-is-within-the-window
        require: inReinstatementWindow(before)
        kind: extra_effect
        message: Only a lapsed or unpaid policy can be reinstated, and this customer has ${reinstatementDays[tierOf(before)]} days for it
      - id: reinstatement-is-paid-for
        require: accountAtStart(before).payment_received
        kind: extra_effect
        message: The past-due balance has not been received
      - id: gap-in-cover-is-recorded
        expect:
          lapse_flag: lapsed
          lapse_start: { when: lapsed, equals: before.cancellation_date }
          lapse_end: { when: lapsed, equals: today }
        message: A lapse runs from the cancellation date to today
