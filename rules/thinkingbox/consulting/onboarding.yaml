# New hires get a laptop and four core apps by day 3, then four mandatory courses, and from day 7, with those done, licenses.
let:
  coreApps: { value: [[Workday], [Slack], [Zoom], [Microsoft Office, Office 365]] }
  mandatoryCourses:
    all: courses
    where: { title: [Ethics & Code of Conduct, Security Awareness, Data Privacy, Anti-harassment] }
  mandatoryCourseIds: mandatoryCourses.map(c, c.id)

functions:
  isCoreApp(name): name in flatten(coreApps)
  daysEmployed(employee): daysBetween(employee.start_date, today)

  phaseOf(employee):
    decide:
      - { when: daysEmployed(employee) <= 3, then: 1 }
      - { when: "daysEmployed(employee) < 7 || size(unfinished(employee, mandatoryCourseIds)) > 0", then: 2 }
      - else: 3

  onboardingPlan(ticket):
    let:
      me: requesterOf(ticket)
      inTraining: phaseOf(me) == 2 || size(ownedBy(inserted("enrollments"), me)) > 0
    return:
      decide:
        - { when: ticket.hardware_order_id != null && ticket.asset_id == null, then: blocked }
        - { when: "inTraining && size(unfinished(me, mandatoryCourseIds)) > 0", then: blocked }
        - else: ready([])

policies:
  - for: tickets
    when: topicOf(after) == "onboarding" && requesterOf(after) != null
    let:
      me: requesterOf(after)
      phase: phaseOf(me)
      access: { all: apps, where: { employee_email: me.email } }
      hadLaptop: size(devicesAtStart(me, "laptop")) > 0
      gettingLaptop: after.asset_id != null || after.hardware_order_id != null
      products: { all: catalog, where: { id: idsIn(after.catalog_id) } }
    checks:
      - id: new-hire-has-the-core-apps
        when: phase == 1 && after.hardware_order_id == null
        require: coreApps.all(names, access.count(a, a.app_name in names) == 1)
        table: apps
        message: A new hire needs Workday, Slack, Zoom and Microsoft Office, once each
      - id: new-hire-has-a-laptop
        when: phase == 1
        require: hadLaptop || gettingLaptop
        kind: missing_effect
        table: handovers
        message: The new hire has no laptop, and none was assigned or ordered
      - id: new-hire-gets-one-laptop-only
        when: size(ownedBy(inserted("handovers"), me)) > 0
        forbid: hadLaptop || after.device_type != "laptop"
        message: Onboarding hands out a laptop to someone who has none, and no other device
      - id: new-hire-is-enrolled
        when: phase == 2
        require: size(notEnrolled(me, mandatoryCourseIds)) == 0
        kind: missing_effect
        table: enrollments
        message: The new hire is not enrolled in all four mandatory courses
      - id: licenses-wait-for-phase-three
        when: phase < 3
        forbid: size(ownedBy(inserted("licenses"), me)) > 0
        message: Licenses must wait for day 7 and for the mandatory courses to be completed
      - id: ticket-names-the-phase-three-software
        when: phase == 3
        require: >-
          size(products) > 0 && size(products) == size(idsIn(after.catalog_id))
          && products.all(p, p.name.matches("^(Concur|Salesforce)"))
          && products.exists(p, p.pool_type in idsIn(after.license_pool))
        column: catalog_id
        message: The ticket must name Concur or Salesforce from the catalog, with the license pool
      - id: phase-three-software-is-provisioned
        when: phase == 3
        require: >-
          products.filter(p, hasFreeLicense(p))
          .all(p, holdsLicense(me, p) && access.exists(a, p.name.startsWith(a.app_name)))
        kind: missing_effect
        table: licenses
        message: Software with a free license was not both licensed and opened in Okta
