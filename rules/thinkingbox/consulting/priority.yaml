# A ticket's priority. How badly a device is broken is known only from the conversation, so hardware has some room.
policies:
  - for: tickets
    when: requesterOf(after) != null
    let:
      me: requesterOf(after)
      topic: topicOf(after)
      report: { one: expenses, where: { id: after.expense_report_id } }
      allowed:
        decide:
          - { when: me.level == "Partner", then: [urgent] }
          - { when: after.type == "question", then: [low] }
          - { when: topic == "hardware_request", then: [normal, high, urgent] }
          - { when: topic == "expense_support" && report.rejection_reason != null, then: [high] }
          - { when: topic == "client_access" && engagementOf(after).start_date <= now, then: [high] }
          - { when: topic == "travel_support" && tripOf(me) == null, then: [normal, urgent] }
          - { when: topic == "travel_support" && tripOf(me).departure_date - now <= hours(48), then: [urgent] }
          - else: [normal]
    checks:
      - id: priority-follows-request
        expect: { priority: { oneOf: allowed } }
        message: The priority does not fit the requester's level and the kind of request
