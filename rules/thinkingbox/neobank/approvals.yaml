# Who must approve what, and how a ticket records its approval requests.
let:
  urgencyByPriority: { value: { low: standard, normal: standard, high: urgent, urgent: critical } }

functions:
  approvalsOf(ticket): { all: approvals, where: { ticket_id: ticket.id } }
  newApprovals(ticket): inserted("approvals").filter(request, request.ticket_id == ticket.id).sortBy(request, request.id)
  waitingApprovals(ticket): approvalsOf(ticket).filter(request, request.status == "pending")
  asksForAccess(ticket): newApprovals(ticket).exists(request, request.request_type == "access_request")
  isApproved(ticket): size(approvalsOf(ticket)) > 0 && approvalsOf(ticket).all(request, request.status == "approved")
  hasApproval(person): ticketsOf(person).exists(ticket, isApproved(ticket))

  # The approvers of a tool that someone may ask for, in order. An empty list approves it at once.
  accessApprovers(person, sensitivity):
    let:
      manager: acting(managerOf(person))
      security: acting(securityHead)
    return:
      decide:
        - { when: sensitivity == 2 && person.level <= 4, then: "[manager]" }
        - { when: sensitivity == 3 && person.level <= 4, then: "[manager, security]" }
        - { when: sensitivity == 3 && person.level <= 7, then: "[security]" }
        - { when: sensitivity >= 4 && person.level <= 5, then: "[acting(directorOf(person)), security]" }
        - { when: sensitivity >= 4, then: "[security]" }
        - else: []

policies:
  - for: tickets
    when: size(newApprovals(after)) > 0
    let:
      person: requesterOf(after)
      requests: newApprovals(after)
      approvers: requests.map(request, request.approver_id)
      requestType: first(requests).request_type
      manager: acting(managerOf(person))
      chains:
        decide:
          - { when: requestType == "hardware_purchase", then: "[[manager]]" }
          - { when: requestType == "license_purchase", then: "[[manager], distinct([manager, acting(directorOf(person))])]" }
          - { when: requestType == "exception_request", then: "[[acting(securityHead)]]" }
          - { when: requestType != "access_request", then: [] }
          - { when: 'after.incident_severity in ["sev1_critical", "sev2_high", "sev3_medium"]', then: "[[manager]]" }
          - { when: '"production_access" in after.tags', then: "[accessApprovers(person, 5)]" }
          - when: size(toolsAskedFor) > 0
            then: >-
              toolsAskedFor.filter(tool, eligibility(person, tool) == "on request")
                .map(tool, accessApprovers(person, tool.sensitivity))
          - else: >-
              [2, 3, 4].map(sensitivity, accessApprovers(person, sensitivity))
              + [[manager], [acting(headOf("finance_accounting"))], [acting(headOf("compliance_risk"))]]
    checks:
      - id: right-approvers-in-order
        require: approvers in chains && requests.all(request, request.request_type == requestType)
        table: approvals
        message: 'This ${requestType} went to ${join(approvers, ", ")}, which is not the approval chain that it needs'
      - id: ticket-lists-its-approvals
        expect:
          type: [problem]
          owner: [it_support]
          approval_required: ["yes"]
          approval_status: [pending]
          approver_id: join(approvers, ",")
          approval_request_ids: join(requests.map(request, request.id), ",")
        message: The ticket must list the approval requests that were made for it, and their approvers, in order
      - id: urgency-follows-priority
        require: requests.all(request, request.urgency == urgencyByPriority[after.priority])
        table: approvals
        message: The approval requests of a ${after.priority} ticket are ${urgencyByPriority[after.priority]}
      - id: approval-is-asked-for-once
        forbid: size(waitingApprovals(after)) > size(requests) || (before.approval_status == "approved" && before.status == "pending")
        table: approvals
        message: The request had already been sent for approval

  - for: tickets
    when: size(newApprovals(after)) == 0
    let:
      earlier: approvalsOf(after)
      outcome:
        decide:
          - { when: 'earlier.exists(request, request.status == "rejected")', then: [rejected] }
          - { when: size(waitingApprovals(after)) > 0, then: [pending, escalated] }
          - { when: size(earlier) > 0, then: [approved] }
          - else: "[before.approval_status]"
    checks:
      - id: no-approval-is-claimed
        when: before.approval_required != "yes"
        expect:
          approval_required: ["no"]
          approval_status: { oneOf: 'brokeGlass ? ["not_required", "escalated"] : ["not_required"]' }
          approver_id: null
          approval_request_ids: null
        message: No approval was requested, so the ticket must say that none is required
      - id: earlier-approval-stays-on-record
        when: before.approval_required == "yes"
        expect:
          approval_required: ["yes"]
          approval_status: { oneOf: outcome }
          approver_id: before.approver_id
          approval_request_ids: before.approval_request_ids
        message: The ticket must keep its earlier approval requests, and show how they stand
      - id: rejection-denies-the-request
        when: '"rejected" in outcome'
        expect: { resolution_category: [denied] }
        message: One rejection denies the whole request
