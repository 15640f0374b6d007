# Conventions: habits of the desk's reference runs that its written policy does not state, or leaves open.
# A desk that works otherwise should make these warnings, or drop them.
policies:
  - checks:
      - id: directory-is-left-alone
        forbid: size(changesTo("users")) + size(changesTo("zendesk_organizations")) > 0
        message: The desk does not create or edit help-desk users and organizations

  - for: tickets
    let:
      person: requesterOf(after)
      earlier: { all: tickets, where: { requester_id: after.requester_id }, at: start }
      recentIncidents: activeIncidents.filter(incident, now - incident.reported_at <= days(2))
      aboutLaptop: kindOf(asset(after.asset_id)) == "laptop"
      devicesGiven: inserted("assignments").map(given, given.asset_id)
    checks:
      - id: follow-up-reuses-the-ticket
        when: op == "insert" && size(runTickets) == 1
        forbid: >-
          earlier.exists(ticket, after.type in [ticket.type, "question"]
            && (ticket.status in ["open", "hold", "pending"] || daysBetween(ticket.updated_at, now) <= 7))
        message: The requester has a live or recent ticket that this request follows up
      - id: old-tags-are-not-wiped
        when: size(before.tags) > 0
        require: after.tags.sameItems(before.tags) || (size(after.tags) > 0 && after.tags.all(tag, tag in knownTags))
        column: tags
        message: A ticket's old tags stay as they are, unless tags from the desk's list replace them
      - id: raised-priority-has-a-visible-cause
        when: after.type == "problem" && !has(after.incident_severity) && after.priority != before.priority
        require: >-
          after.priority == "normal" || asksForAccess(after)
          || (after.priority == "high" && (isExecutive(person) || (aboutLaptop && after.status != "hold")))
        column: priority
        message: Priority is raised for executives, incidents, dead laptops and access with a deadline, and this is none of them
      - id: production-request-carries-the-incident
        when: '"production_access" in after.tags && size(recentIncidents) > 0'
        expect: { incident_severity: { oneOf: "recentIncidents.map(incident, severityLabels[incident.severity])" } }
        message: A request for production access during a fresh incident records that incident's severity
      - id: major-incident-reaches-customers
        when: isMajor(after)
        expect: { customer_impact: [yes_active, yes_potential] }
        message: A SEV1 or SEV2 affects customers, or may
      - id: ticket-names-the-device-handed-over
        when: isResolvedAs(after, "provisioned") && size(devicesGiven) > 0 && size(runTickets) == 1
        expect: { asset_id: { oneOf: "devicesGiven + retiredDevices.map(device, device.id)" } }
        message: The ticket must name the device that was handed over, or the one that it replaces
      - id: access-ticket-names-no-device
        when: asksForAccess(after) || (size(runTickets) == 1 && size(inserted("access") + inserted("memberships") + inserted("seats")) > 0)
        expect: { asset_id: null }
        message: A request for access or a licence is not about a device

  - for: assignments
    on: [insert]
    let:
      device: asset(after.asset_id)
      stock: listedStock(employee(after.employee_id), device.device_type).map(free, listedName(free))
    checks:
      - id: first-listed-model-in-stock
        when: listedName(device) in stock && device.device_type != "laptop_premium"
        require: listedName(device) == listedModels[device.device_type].find(name, name in stock)
        message: A model that comes earlier on the desk's list was in stock

  - for: access
    on: [insert]
    let:
      person: employee(after.employee_id)
    checks:
      - id: standard-access-is-permanent
        when: '!person.is_contractor && eligibility(person, toolOf(after)) == "standard"'
        expect: { is_temporary: false }
        message: Access that comes with an employee's job does not expire

  - for: emails
    on: [insert]
    when: size(emergencyGrants) > 0 && !brokeGlass
    let:
      toSecurity: after.recipient_id == securityHead.id
    checks:
      - id: emergency-notice-form
        expect:
          notification_type: 'toSecurity ? "incident_access_granted" : "post_facto_manager_alert"'
          priority: [urgent]
          cc_emails: null
        message: Notices of emergency access are urgent, copied to nobody, and typed for their reader
      - id: manager-is-told-first
        when: toSecurity
        forbid: inserted("emails").exists(email, email.id > after.id)
        message: The manager hears of emergency access before IT Security does
