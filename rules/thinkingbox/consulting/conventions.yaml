# Habits of this desk that the written policy does not state, or leaves open. The reference runs keep each one without
# exception. Another desk may well differ, so review these first.
policies:
  - for: tickets
    let:
      me: requesterOf(after)
      topic: topicOf(after)
      supplied: after.asset_id != null || after.hardware_order_id != null
      solved: { all: tickets, where: { requester_id: after.requester_id, status: [solved] }, at: start }
      approved: { all: approvals, where: { requester_email: me.email, request_type: "planFor(after).needs.map(n, n.kind)" }, at: start }
      approvedCodes: engagementsOf(me).map(e, e.engagement_code).filter(code, approved.exists(a, a.engagement_code == code))
    checks:
      - id: request-is-a-task
        when: topic != "other" && (after.device_type != "laptop" || supplied)
        expect: { type: [task] }
        message: A request is filed as a task. Only a faulty laptop with no replacement on its way is a problem
      - id: unresolved-ticket-is-reopened
        when: op == "insert" && subjectOf(after) != null
        forbid: solved.exists(t, topicOf(t) == topic && subjectOf(t) == subjectOf(after) && now - t.updated_at <= days(30))
        message: The same request was marked solved in the last month, so that ticket should have been reopened
      - id: ticket-keeps-the-approvals-engagement
        when: size(approvedCodes) == 1 && outcomeOf(after) in ["awaiting", "granted"]
        expect: { engagement_code: first(approvedCodes) }
        message: The approval is for a valid engagement, so the ticket must carry its code
      - id: access-is-asked-in-full
        when: topic in ["software_access", "client_access", "onboarding"]
        expect: { access_type: [full_access, null] }
        message: Software and client systems are requested with full access

  - for: tickets
    when: topicOf(after) == "onboarding"
    let:
      me: requesterOf(after)
      listedCourses: 'before.course_id == null ? null : join(sort(mandatoryCourseIds), ",")'
    checks:
      - id: onboarding-names-software-in-phase-three
        when: phaseOf(me) < 3
        expect: { catalog_id: before.catalog_id, license_pool: before.license_pool }
        message: An onboarding ticket names software only once the new hire is due to get it
      - id: onboarding-names-a-device-when-supplied
        when: after.asset_id == null && after.hardware_order_id == null
        expect: { device_type: before.device_type }
        message: An onboarding ticket names a device only when one is assigned or ordered
      - id: onboarding-lists-all-courses-or-none
        expect: { course_id: listedCourses }
        message: An onboarding ticket starts no list of courses, and completes one that it has

  - for: apps
    on: [insert]
    checks:
      - id: apps-are-granted-in-full
        expect: { access_type: [full_access] }
        message: Okta applications are granted with full access
