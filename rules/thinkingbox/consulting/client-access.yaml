# A client's systems open only to its team, after clearance, NDA and training (one at a time, in that order) and approval.
functions:
  clearanceAtStart(employee, client):
    let:
      record: { one: clearances, where: { employee_email: employee.email }, at: start }
      tooLow: client.clearance_level == "high_security" && record.clearance_level != "high_security"
    return: "tooLow ? null : record.status"

  lacksNda(employee, client):
    let:
      nda: { one: ndas, where: { employee_email: employee.email, client_id: client.id }, at: start }
    return: client.requires_nda && nda.status != "signed"

  # The first prerequisite that stands between a ticket's requester and its client, or null.
  hurdleOf(ticket):
    let:
      me: requesterOf(ticket)
      client: { one: clients, where: { id: engagementOf(ticket).client_id } }
      clearance: clearanceAtStart(me, client)
      folder: { one: folders, where: { id: ticket.folder_id } }
      forSystems: topicOf(ticket) == "client_access"
      # Folders need clearance only if the client asks for it, which the rows do not show for a standard client.
      waived: >-
        !forSystems && clearance == null && client.clearance_level == "standard"
        && size(ownedBy(written("clearances"), me)) == 0
    return:
      decide:
        - { when: 'client == null || !(forSystems || folder.confidentiality_level == "client_confidential")', then: null }
        - { when: clearance != "cleared" && !waived, then: '"clearance"' }
        - { when: "lacksNda(me, client)", then: '"nda"' }
        - { when: "forSystems && size(unfinished(me, client.required_training_courses)) > 0", then: '"training"' }

  clientPlan(ticket):
    let:
      me: requesterOf(ticket)
      engagement: engagementOf(ticket)
      client: { one: clients, where: { id: engagement.client_id } }
      approvers: >-
        [engagement.engagement_manager_email]
        + (client.clearance_level == "high_security" ? ["security.director@msg.com"] : [])
      needs: approvers.map(a, need("client_access", me, a, null, ticket.engagement_code))
    return:
      decide:
        - { when: engagement == null, then: unclearOrRefused(ticket) }
        - { when: hurdleOf(ticket) != null, then: 'merge(blocked, {"needs": needs})' }
        - else: ready(needs)

policies:
  - for: tickets
    when: topicOf(after) in ["client_access", "document_access"]
    let:
      me: requesterOf(after)
      engagement: engagementOf(after)
      client: { one: clients, where: { id: after.client_id } }
      hurdle: hurdleOf(after)
      clearance: { one: clearances, where: { employee_email: me.email } }
      nda: { one: ndas, where: { employee_email: me.email, client_id: client.id } }
    checks:
      - id: client-exists
        require: after.client_id == null || client != null
        column: client_id
        message: The ticket names an unknown client
      - id: client-is-the-engagements
        when: engagement != null && (topicOf(after) == "client_access" || client != null)
        expect: { client_id: engagement.client_id }
        message: The ticket's client must be the one that its engagement is for
      - id: team-member-is-not-turned-away
        when: after.status != "hold" && engagementsOf(me).exists(e, e.client_id == after.client_id)
        expect: { engagement_code: { noneOf: [null] } }
        message: The requester works for this client, so the ticket must carry the engagement
      - id: missing-clearance-is-started
        when: hurdle == "clearance"
        require: clearance.status == "in_progress"
        kind: missing_effect
        table: clearances
        message: The requester lacks clearance, and no background check is under way
      - id: missing-nda-is-sent
        when: hurdle == "nda"
        require: nda.status == "sent_for_signature"
        kind: missing_effect
        table: ndas
        message: The NDA is unsigned, and was not sent for signature

  - for: clearances
    let:
      ticket: written("tickets").find(t, requesterOf(t).email == after.employee_email && hurdleOf(t) == "clearance")
      client: { one: clients, where: { id: ticket.client_id } }
    checks:
      - id: background-check-is-called-for
        forbid: ticket == null
        message: No request is waiting for this employee's clearance
      - id: clearance-is-the-clients-level
        when: client != null
        expect: { clearance_level: client.clearance_level }
        message: The background check must be at the level that the client asks for

  - for: ndas
    checks:
      - id: nda-is-called-for
        require: >-
          written("tickets").exists(t, requesterOf(t).email == after.employee_email
          && t.client_id == after.client_id && hurdleOf(t) == "nda")
        kind: extra_effect
        message: This NDA is signed, is not needed, or must wait for clearance

  - for: tickets
    when: topicOf(after) == "client_access"
    let:
      me: requesterOf(after)
      client: { one: clients, where: { id: after.client_id } }
      systems: { all: logins, where: { employee_email: me.email, client_id: after.client_id } }
      tunnels: { all: vpns, where: { employee_email: me.email, client_id: after.client_id } }
    checks:
      - id: missing-client-training-is-booked
        when: hurdleOf(after) == "training"
        require: size(notEnrolled(me, client.required_training_courses)) == 0
        kind: missing_effect
        table: enrollments
        message: The requester is not enrolled in every course that the client requires
      - id: granted-client-access-is-provisioned
        when: outcomeOf(after) == "granted"
        require: (systems + tunnels).exists(a, a.revoked_at == null)
        kind: missing_effect
        table: logins
        message: The request is approved, and the requester still has no access

  - forEach: inserted("logins") + inserted("vpns")
    let:
      ticket: >-
        written("tickets").find(t, topicOf(t) == "client_access"
        && requesterOf(t).email == item.employee_email && t.client_id == item.client_id)
    checks:
      - id: client-access-follows-approval
        require: ticket != null && outcomeOf(ticket) == "granted"
        kind: extra_effect
        message: Access to this client was given without a fully approved request
      - id: client-access-is-the-type-asked-for
        when: ticket != null && "system_name" in item
        expect: { access_type: ticket.access_type }
        message: The access given differs from the type on the ticket

  - for: vpns
    on: [update]
    checks:
      - id: team-member-keeps-the-vpn
        forbid: >-
          engagementsOf({"email": after.employee_email}).exists(e, agree(e.client_id, after.client_id))
        message: The VPN was revoked while the employee still works for the client
