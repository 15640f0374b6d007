# Incidents: their fields on a ticket, emergency access to production, and who is told.
let:
  activeIncidents: { all: incidents, where: { is_active: true } }
  severityLabels: { value: { SEV1: sev1_critical, SEV2: sev2_high, SEV3: sev3_medium, SEV4: sev4_low } }
  emergencyGrants: inserted("access").filter(grant, isEmergencyGrant(grant))
  brokeGlass: inserted("emails").exists(email, email.notification_type == "breaking_glass_alert")

functions:
  isMajor(ticket): ticket.incident_severity in ["sev1_critical", "sev2_high"]
  isEmergencyGrant(grant):
    let:
      person: employee(grant.employee_id)
    return: >-
      toolOf(grant).sensitivity == 5 && grant.app_name != "Splunk SIEM" && !person.is_contractor
      && ticketsOf(person).exists(ticket, isMajor(ticket))
  wasEmailed(id): inserted("emails").exists(email, email.recipient_id == id)

policies:
  - for: tickets
    let:
      heldAccess: { all: access, where: { employee_id: requesterOf(after).id, is_temporary: true }, at: start }
    checks:
      - id: incident-has-a-severity
        when: after.type == "incident"
        expect: { incident_severity: { noneOf: [null] } }
        message: An incident ticket needs a severity
      - id: severity-comes-with-impact
        require: has(after.incident_severity) == has(after.customer_impact)
        column: customer_impact
        message: Severity and customer impact are filled in together or not at all
      - id: severity-needs-an-incident
        when: after.type != "incident" && has(after.incident_severity)
        require: >-
          after.type == "problem" && ("production_access" in after.tags || size(inserted("securityActions")) > 0)
          && activeIncidents.exists(incident, severityLabels[incident.severity] == after.incident_severity)
        column: incident_severity
        message: Only an incident, or a request for access during an active one of that severity, has a severity
      - id: outage-is-escalated
        when: after.type == "incident" && size(inserted("securityActions")) == 0
        require: isEscalated(after) && (after.owner != "it_inf_team" || !isMajor(after))
        column: owner
        message: The desk escalates an outage, and one of office Wi-Fi, VPN or printers is SEV3 or SEV4
      - id: sev1-access-does-not-wait
        when: after.incident_severity == "sev1_critical" && !requesterOf(after).is_contractor
        forbid: asksForAccess(after) && !("Splunk SIEM" in appsChecked) && size(heldAccess) == 0
        message: During a SEV1, first-time production access is granted at once, without approval

  - forEach: emergencyGrants
    as: grant
    let:
      person: employee(grant.employee_id)
    checks:
      - id: emergency-access-lasts-a-day
        expect: { is_temporary: true, expires_at: now + hours(24) }
        table: access
        message: Access for an incident expires after 24 hours
      - id: emergency-access-is-reported
        require: >-
          (person.manager_id == null || wasEmailed(person.manager_id)) && wasEmailed(securityHead.id)
          && (!brokeGlass || wasEmailed(directorOf(person).id))
        kind: missing_effect
        table: emails
        message: After emergency access the manager and IT Security must be told, and a director too if glass was broken

  - for: emails
    on: [insert]
    let:
      ticket: runTickets.find(candidate, candidate.id == after.ticket_id)
      person: requesterOf(ticket)
      recipients:
        decide:
          - { when: size(emergencyGrants) > 0 && brokeGlass, then: "[person.manager_id, directorOf(person).id, securityHead.id]" }
          - { when: size(emergencyGrants) > 0, then: "[person.manager_id, securityHead.id]" }
          - { when: alertsSecurity, then: "[securityHead.id]" }
          - { when: 'person.employment_status == "on_leave" && isResolvedAs(ticket, "denied")', then: "[person.manager_id]" }
          - else: []
    checks:
      - id: email-links-its-ticket
        expect: { ticket_id: { oneOf: "runTickets.map(candidate, candidate.id)" } }
        message: An email must link the ticket that it is about
      - id: email-is-called-for
        forbid: '!(after.recipient_id in recipients)'
        message: No procedure calls for an email to ${after.recipient_email} here
      - id: one-email-per-recipient
        forbid: inserted("emails").exists(email, email.recipient_id == after.recipient_id && email.id < after.id)
        message: ${after.recipient_email} was emailed twice
