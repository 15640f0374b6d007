# Software needs a live engagement and a free license. Who approves depends on the requester's level and the yearly cost.
functions:
  hasFreeLicense(product):
    let:
      pool: { one: pools, where: { catalog_id: product.id, pool_type: product.pool_type } }
      taken: { all: licenses, where: { catalog_id: product.id, pool_type: product.pool_type }, at: start }
    return: product.pool_type == "enterprise" || taken.count(l, l.deallocated_at == null) < pool.total_licenses

  holdsLicense(employee, product):
    let:
      held: { all: licenses, where: { employee_email: employee.email, catalog_id: product.id } }
    return: held.exists(l, l.deallocated_at == null)

  softwarePlan(ticket):
    let:
      me: requesterOf(ticket)
      product: { one: catalog, where: { id: ticket.catalog_id } }
      manager: managerNeed("software_access", me, product.annual_cost, ticket.engagement_code)
      partner: partnerNeed("software_access", me, product.annual_cost, ticket.engagement_code)
      costly: product.annual_cost >= 500
    return:
      decide:
        - { when: product != null && !hasFreeLicense(product), then: refused }
        - { when: product == null || engagementOf(ticket) == null, then: unclearOrRefused(ticket) }
        - { when: me.level in juniorLevels && costly, then: "ready([manager, partner])" }
        - { when: me.level in juniorLevels, then: "ready([manager])" }
        - { when: me.level != "Partner" && costly, then: "ready([partner])" }
        - else: ready([])

policies:
  - for: tickets
    when: topicOf(after) == "software_access"
    let:
      me: requesterOf(after)
      product: { one: catalog, where: { id: after.catalog_id } }
      access: { all: apps, where: { employee_email: me.email, app_name: product.name } }
    checks:
      - id: software-is-in-the-catalog
        require: after.catalog_id == null || product != null
        column: catalog_id
        message: The ticket names software that the catalog lacks
      - id: ticket-names-the-pool
        expect: { license_pool: product.pool_type }
        message: The ticket's license pool must be the catalog's
      - id: granted-software-is-provisioned
        when: outcomeOf(after) == "granted"
        require: holdsLicense(me, product) && access.exists(a, a.access_type == after.access_type)
        kind: missing_effect
        message: Granted software needs a license, and Okta access of the type on the ticket

  - for: licenses
    on: [insert]
    let:
      product: { one: catalog, where: { id: after.catalog_id } }
      ticket: >-
        written("tickets").find(t, requesterOf(t).email == after.employee_email && after.catalog_id in idsIn(t.catalog_id))
    checks:
      - id: license-follows-a-granted-request
        require: ticket != null && outcomeOf(ticket) == "granted" && hasFreeLicense(product)
        kind: extra_effect
        message: No granted request names this software, or its pool is full
      - id: license-is-booked-correctly
        expect: { pool_type: product.pool_type, engagement_code: ticket.engagement_code }
        message: A license comes from the catalog's pool, and is charged to the ticket's engagement

  - for: apps
    on: [insert]
    let:
      mine: written("tickets").filter(t, requesterOf(t).email == after.employee_email)
      granted: mine.filter(t, outcomeOf(t) == "granted")
      products: { all: catalog, where: { id: "flatten(granted.map(t, idsIn(t.catalog_id)))" } }
      licensed: products.filter(p, holdsLicense(requesterOf(first(mine)), p))
    checks:
      - id: app-follows-a-license
        when: '!(isCoreApp(after.app_name) && mine.exists(t, topicOf(t) == "onboarding"))'
        require: licensed.exists(p, p.name.startsWith(after.app_name))
        kind: extra_effect
        message: Okta access to ${after.app_name} has no granted request and license behind it
