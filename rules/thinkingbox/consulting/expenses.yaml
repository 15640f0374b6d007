# A rejected expense that breaks a rule is overridden once the manager approves. One that breaks none is overridden at once.
let:
  dearCities: [New York, New York City, Boston, Seattle, Washington]
  middlingCities: [Chicago, Denver, Atlanta, Philadelphia, Portland]

functions:
  overPerDiem(report):
    decide:
      - { when: report.category != "meals", then: 'lower(report.rejection_reason).contains("per diem")' }
      - { when: report.trip_location_state == "CA" || report.trip_location_city in dearCities, then: report.amount > 100 }
      - { when: report.trip_location_city in middlingCities, then: report.amount > 75 }
      - { when: report.trip_location_city != null, then: report.amount > 50 }
      # With no place on the report, Concur's reason decides between the lowest limit and the highest.
      - else: report.amount > 100 || (report.amount > 50 && lower(report.rejection_reason).contains("per diem"))

  lacksReceipt(report): >-
    (report.amount >= 25 && report.receipt_status == "missing") || (report.amount > 75 && report.receipt_status != "itemized")

  exceptionsFor(report): >-
    (overPerDiem(report) || daysBetween(report.expense_date, today) > 90 ? ["justified_exception"] : [])
    + (lacksReceipt(report) ? ["receipt_exception"] : [])

  expensePlan(ticket):
    let:
      me: requesterOf(ticket)
      report: { one: expenses, where: { id: ticket.expense_report_id } }
      routed: managerNeed("expense_override", me, report.amount, ticket.engagement_code)
      # Expenses always go to the direct manager, yet absent approvers have stand-ins, so either is accepted.
      manager: 'ticket.approver_id == me.manager_email ? merge(routed, {"approver": me.manager_email}) : routed'
    return:
      decide:
        - { when: report == null, then: unclearOrRefused(ticket) }
        - { when: size(exceptionsFor(report)) == 0, then: "ready([])" }
        - else: ready([manager])

policies:
  - for: tickets
    when: topicOf(after) == "expense_support"
    let:
      report: { one: expenses, where: { id: after.expense_report_id } }
    checks:
      - id: report-is-the-requesters
        when: after.status != "hold"
        require: report != null && report.employee_email == requesterOf(after).email
        column: expense_report_id
        message: The ticket must name one of the requester's expense reports
      - id: granted-expense-is-overridden
        when: outcomeOf(after) == "granted" && report.rejection_reason != null
        require: report.override_approved
        kind: missing_effect
        table: expenses
        message: Nothing stands in the way, and the rejection was not overridden

  - for: expenses
    let:
      ticket: written("tickets").find(t, t.expense_report_id == after.id)
      me: requesterOf(ticket)
      reasons: 'size(exceptionsFor(after)) > 0 ? exceptionsFor(after) : ["system_error"]'
      standIn: routeTo(me.manager_email, me, "expense_override")
      approvers: "ticket.approver_id != null ? [ticket.approver_id] : [me.manager_email, standIn]"
    checks:
      - id: override-follows-approval
        require: ticket != null && outcomeOf(ticket) == "granted"
        kind: extra_effect
        message: The rejection was overridden without a granted request
      - id: override-gives-the-right-reason
        expect: { override_reason: { oneOf: reasons } }
        message: The override's reason does not fit what is wrong with the report
      - id: override-names-the-approver
        when: ticket != null
        expect: { override_approved_by: { oneOf: approvers } }
        message: The override must be in the name of the approving manager
