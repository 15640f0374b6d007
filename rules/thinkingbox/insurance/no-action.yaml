# A request that changed nothing: it was a question, was declined, or waits. The records must bear that out.

policies:
  - for: tickets
    when: "!ledToAction(after)"
    let:
      policy: onlyPolicyOf(after)
      category: after.request_category
      outcome: after.outcome_summary
      question: after.type == "question"
      entitled: after.user_type in insureds
      servicing: category == "Policy Servicing" && !question
      reinstating: servicing && entitled && policy.status in ended && after.effective_date_of_change == null
      reinstatementOutcomes:
        decide:
          - { when: "!inReinstatementWindow(policy)", then: [Declined] }
          - { when: "!accountAtStart(policy).payment_received", then: [Pending – User Action] }
          - else: []
    checks:
      - id: completed-request-changed-something
        when: category != "Account/Access" && (op == "insert" || after.type == "task")
        forbid: outcome == "Completed" && !question
        kind: missing_effect
        message: The ticket says that the request was completed, but nothing was done
      - id: review-has-something-to-review
        when: after.internal_review_type != before.internal_review_type
        expect: { internal_review_type: { noneOf: [Underwriting, SIU] } }
        message: The ticket waits for a review, but no driver, vehicle or claim was put forward for one
      - id: question-is-answered
        when: question
        expect: { outcome_summary: { noneOf: [Declined] }, effective_date_of_change: null }
        message: A question is not declined, and has no effective date
      - id: refused-request-keeps-its-type
        when: "!question && category != 'Account/Access'"
        expect: { type: 'category == "Claims" ? "incident" : "task"' }
        message: A reported loss is an incident and any other request a task, whatever comes of it
      - id: listed-driver-is-declined
        when: after.user_type == "Listed Driver" && !question && category in ["Policy Servicing", "Billing & Payments"]
        expect: { outcome_summary: [Declined] }
        message: A listed driver cannot change the policy or its billing
      - id: declined-change-has-its-date
        when: servicing && entitled && outcome == "Declined" && policy.status in inForce
        expect: { effective_date_of_change: { noneOf: [null] } }
        message: A change of drivers or vehicles records its effective date, even when it is declined
      - id: declined-arrangement-has-grounds
        when: category == "Billing & Payments" && entitled && outcome == "Declined" && policy != null
        forbid: size(arrangementsOnOffer(policy)) == 2
        kind: missing_effect
        message: The request was declined, though the account qualifies for either arrangement
      - id: declined-document-has-grounds
        when: category == "Documents" && outcome == "Declined"
        forbid: policy.status in inForce && !holderOf(policy).fraud_flag
        kind: missing_effect
        message: Anyone on a policy in force may have its documents, once they have been verified
      - id: reinstatement-follows-window-and-payment
        when: reinstating
        expect: { outcome_summary: { oneOf: reinstatementOutcomes } }
        message: A reinstatement is declined after the window, waits until the balance is paid, and is otherwise made
      - id: loss-on-an-ended-policy-is-not-left-waiting
        when: category == "Claims" && !question && op == "insert" && policy.status in ended
        expect: { outcome_summary: [Declined] }
        message: A loss with no cover is declined
