# Access to tools, dashboards and licences: who may be given what, and for how long.
let:
  # No row says which tool an approval or a denial is about. When a run with one ticket checked exactly one app, it is that one.
  # Tableau tells nothing, as it is also checked for dashboard requests.
  appsChecked: distinct(called("okta_api_check_access").map(read, read.args.app_name))
  toolsAskedFor: >-
    size(runTickets) == 1 && size(appsChecked) == 1 && appsChecked != ["Tableau"]
      ? catalog.filter(tool, tool.app in appsChecked) : []

functions:
  toolOf(grant): catalog.find(tool, tool.app == grant.app_name && tool.level == grant.access_level)

policies:
  - for: access
    on: [insert]
    let:
      person: employee(after.employee_id)
      tool: toolOf(after)
      standing: eligibility(person, tool)
      tickets: ticketsOf(person)
    checks:
      - id: tool-is-in-the-catalog
        require: tool != null
        message: The desk does not grant ${after.app_name} at level ${after.access_level}
      - id: employee-may-have-the-tool
        when: tool != null && !isEmergencyGrant(after)
        forbid: standing == "barred"
        message: This employee's team, contract or status rules out ${after.app_name} (${after.access_level})
      - id: approval-comes-before-access
        when: standing == "on request" && !isEmergencyGrant(after)
        require: size(accessApprovers(person, tool.sensitivity)) == 0 || hasApproval(person)
        message: ${after.app_name} was granted without the approvals that it needs
      - id: temporary-access-expires
        require: 'after.is_temporary ? after.expires_at > now : after.expires_at == null'
        column: expires_at
        message: Temporary access needs an expiry in the future, and permanent access has none
      - id: contractor-access-ends-with-the-contract
        when: person.is_contractor && tool.sensitivity >= 2
        require: after.is_temporary && date(after.expires_at) <= date(person.contract_end_date)
        column: expires_at
        message: A contractor's access must end by ${person.contract_end_date}
      - id: temporary-grant-is-tagged
        when: after.is_temporary
        require: tickets.exists(ticket, "temporary_access" in ticket.tags)
        message: Access that expires needs the temporary_access tag on its ticket
      - id: production-grant-is-tagged
        when: size(tickets) == 1 && tool != null
        require: ("production_access" in first(tickets).tags) == (tool.sensitivity == 5)
        message: The production_access tag marks access to production infrastructure, and nothing else

  - for: access
    on: [update]
    checks:
      - id: revoke-only-to-change-level
        require: >-
          inserted("access").exists(grant, grant.employee_id == after.employee_id && grant.app_name == after.app_name
            && (grant.access_level != after.access_level || grant.expires_at != after.expires_at))
        kind: extra_effect
        message: Access to ${after.app_name} was taken away, and no other level was granted in its place

  - for: tickets
    let:
      person: requesterOf(after)
      denied: isResolvedAs(after, "denied")
      production: '"production_access" in after.tags'
    when: asksForAccess(after) || denied
    checks:
      - id: production-request-is-tagged
        when: size(toolsAskedFor) > 0
        require: toolsAskedFor.exists(tool, (tool.sensitivity == 5) == production)
        column: tags
        message: The production_access tag marks requests for production infrastructure, and no others
      - id: denial-has-a-ground
        when: denied && size(toolsAskedFor) > 0 && !production && after.approval_status != "rejected"
        require: toolsAskedFor.exists(tool, eligibility(person, tool) == "barred")
        column: resolution_category
        message: The request was denied, though this employee may have ${first(appsChecked)}
      - id: production-request-is-from-an-eligible-team
        when: '!denied && production && !(after.incident_severity in ["sev1_critical", "sev2_high", "sev3_medium"])'
        require: catalog.exists(tool, tool.sensitivity == 5 && eligibility(person, tool) == "on request")
        message: Outside an incident this employee may not have production access, so the request must be denied
      - id: expiring-request-is-tagged
        when: '!denied && ((person.is_contractor && size(toolsAskedFor) > 0) || has(after.incident_severity))'
        require: '"temporary_access" in after.tags'
        column: tags
        message: Access for a contractor or for an incident expires, so the ticket needs the temporary_access tag

  - for: memberships
    on: [insert]
    let:
      person: employee(after.employee_id)
    checks:
      - id: group-is-a-dashboard-group
        expect: { group_name: { oneOf: keys(dashboardOwners) } }
        message: The desk adds people to dashboard groups only
      - id: other-departments-dashboards-need-approval
        when: dashboardOwners[after.group_name] != person.department
        require: hasApproval(person) || (isExecutive(person) && after.group_name != "bi_compliance")
        message: ${after.group_name} is another department's, and was granted without approval

  - for: seats
    on: [insert]
    let:
      license: { one: licenses, where: { id: after.license_id } }
    checks:
      - id: individual-license-needs-approval
        when: license.license_type == "individual"
        require: hasApproval(employee(after.employee_id))
        message: ${license.software_name} is bought per person, and was allocated without approval
