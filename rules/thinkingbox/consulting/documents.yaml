# Folders are shared for viewing only. A confidential one needs the manager, and a client's needs its team and prerequisites.
functions:
  folderPlan(ticket):
    let:
      folder: { one: folders, where: { id: ticket.folder_id } }
      manager: managerNeed("document_access", requesterOf(ticket), null, ticket.engagement_code)
    return:
      decide:
        - { when: folder == null, then: unclearOrRefused(ticket) }
        - { when: folder.confidentiality_level == "confidential", then: "ready([manager])" }
        - { when: folder.confidentiality_level != "client_confidential", then: "ready([])" }
        - { when: engagementOf(ticket) == null, then: refused }
        - { when: hurdleOf(ticket) != null, then: blocked }
        - else: ready([])

policies:
  - for: tickets
    when: topicOf(after) == "document_access"
    let:
      folder: { one: folders, where: { id: after.folder_id } }
      access: { all: shares, where: { employee_email: requesterOf(after).email, folder_id: folder.id } }
    checks:
      - id: ticket-names-the-folder
        when: after.status != "hold"
        require: folder != null
        column: folder_id
        message: The ticket must name a folder that exists
      - id: ticket-describes-the-folder-access
        when: folder != null
        expect: { client_id: folder.client_id, access_type: [read_only] }
        message: The ticket must name the folder's client, if it has one, and read-only access
      - id: granted-folder-is-shared
        when: outcomeOf(after) == "granted"
        require: size(access) > 0
        kind: missing_effect
        table: shares
        message: Nothing stands in the way, and the folder was not shared

  - for: shares
    on: [insert]
    let:
      folder: { one: folders, where: { id: after.folder_id } }
      granted: written("tickets").filter(t, requesterOf(t).email == after.employee_email && outcomeOf(t) == "granted")
    checks:
      - id: share-follows-a-granted-request
        require: >-
          granted.exists(t, t.folder_id == after.folder_id
          || (topicOf(t) == "client_access" && t.client_id == folder.client_id))
        kind: extra_effect
        message: The folder was shared without a granted request for it
      - id: share-is-view-only
        expect: { permission_level: [viewer] }
        message: Support grants viewer access only
