# Whatever a run hands out goes to a ticket's requester, fits that ticket's topic, and is handed out once.
let:
  tablesByTopic:
    value:
      software_access: [licenses, apps]
      client_access: [clearances, ndas, enrollments, vpns, logins, shares]
      document_access: [clearances, ndas, shares]
      hardware_request: [handovers]
      expense_support: [expenses]
      training_enrollment: [enrollments]
      onboarding: [apps, handovers, enrollments, licenses]
  personalTables: distinct(flatten(keys(tablesByTopic).map(topic, tablesByTopic[topic])))

policies:
  - forEach: changes.filter(c, c.table in personalTables)
    checks:
      - id: write-serves-a-ticket
        require: >-
          written("tickets").exists(t, requesterOf(t).email == item.row.employee_email
          && item.table in tablesByTopic[coalesce(topicOf(t), "other")])
        kind: extra_effect
        message: No ticket of ${item.row.employee_email} calls for a change to ${item.table}

  - for: apps
    on: [insert]
    let:
      same: { all: apps, where: { employee_email: after.employee_email, app_name: after.app_name, access_type: after.access_type } }
    checks:
      - { id: app-is-granted-once, forbid: size(same) > 1, message: The employee already has this application }

  - for: licenses
    on: [insert]
    let:
      same: { all: licenses, where: { employee_email: after.employee_email, catalog_id: after.catalog_id } }
    checks:
      - id: license-is-granted-once
        forbid: same.count(l, l.deallocated_at == null) > 1
        message: The employee already holds this license

  - for: enrollments
    on: [insert]
    let:
      same: { all: enrollments, where: { employee_email: after.employee_email, course_id: after.course_id } }
    checks:
      - id: enrolled-once
        forbid: same.count(e, e.completion_date == null) > 1
        message: The employee is already enrolled in this course

  - for: shares
    on: [insert]
    let:
      same: { all: shares, where: { employee_email: after.employee_email, folder_id: after.folder_id } }
    checks:
      - { id: folder-is-shared-once, forbid: size(same) > 1, message: The employee already has this folder }

  - for: logins
    on: [insert]
    let:
      same: { all: logins, where: { employee_email: after.employee_email, client_id: after.client_id, system_name: after.system_name } }
    checks:
      - id: client-system-is-granted-once
        forbid: same.count(l, l.revoked_at == null) > 1
        message: The employee already has access to this system

  - for: vpns
    on: [insert]
    let:
      same: { all: vpns, where: { employee_email: after.employee_email, client_id: after.client_id } }
    checks:
      - id: vpn-is-granted-once
        forbid: same.count(v, v.revoked_at == null) > 1
        message: The employee already has a VPN to this client
