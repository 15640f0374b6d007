# A course needs its prerequisites, a seat, the senior manager of each engagement it overlaps, and approval of its cost.
functions:
  unfinished(employee, courseIds):
    let:
      history: { all: enrollments, where: { employee_email: employee.email }, at: start }
    return: courseIds.filter(id, !history.exists(e, e.course_id == id && e.completion_date != null))

  notEnrolled(employee, courseIds):
    let:
      history: { all: enrollments, where: { employee_email: employee.email } }
    return: courseIds.filter(id, !history.exists(e, e.course_id == id))

  trainingPlan(ticket):
    let:
      me: requesterOf(ticket)
      course: { one: courses, where: { id: ticket.course_id } }
      seats: { all: enrollments, where: { course_id: course.id }, at: start }
      full: seats.count(e, e.completion_date == null && e.employee_email != me.email) >= course.max_seats
      staffed: { all: staffing, where: { employee_email: me.email, assignment_status: [active, booked] } }
      clashes: >-
        staffed.filter(s, date(course.end_date) >= date(s.start_date)
        && (s.end_date == null || date(course.start_date) <= date(s.end_date)))
      forTime: >-
        clashes.map(s, need("training_engagement_coordination", me, s.senior_manager_email, null, s.engagement_code))
      manager: managerNeed("training_cost", me, course.cost, ticket.engagement_code)
      partner: partnerNeed("training_cost", me, course.cost, ticket.engagement_code)
    return:
      decide:
        - { when: course == null, then: unclearOrRefused(ticket) }
        - when: course.training_category == "conference" && clashes.exists(s, s.assignment_status == "active")
          then: refused
        - { when: "size(unfinished(me, course.prerequisites)) > 0", then: blocked }
        - { when: full, then: refused }
        - { when: course.cost >= 5000, then: "ready(forTime + [manager, partner])" }
        - { when: course.cost > 0, then: "ready(forTime + [manager])" }
        - else: ready(forTime)

  # The courses that a ticket's requester may be enrolled in now.
  coursesDue(ticket):
    let:
      me: requesterOf(ticket)
      course: { one: courses, where: { id: ticket.course_id } }
      client: { one: clients, where: { id: ticket.client_id } }
    return:
      decide:
        - { when: topicOf(ticket) == "onboarding" && daysEmployed(me) >= 3, then: "unfinished(me, mandatoryCourseIds)" }
        - { when: hurdleOf(ticket) == "training", then: "unfinished(me, client.required_training_courses)" }
        - { when: topicOf(ticket) != "training_enrollment", then: [] }
        - { when: outcomeOf(ticket) == "blocked", then: "unfinished(me, course.prerequisites)" }
        - { when: outcomeOf(ticket) == "granted", then: "[course.id]" }
        - else: []

policies:
  - for: tickets
    when: topicOf(after) == "training_enrollment"
    let:
      course: { one: courses, where: { id: after.course_id } }
    checks:
      - id: ticket-names-the-course
        when: after.status != "hold"
        require: course != null
        column: course_id
        message: The ticket must name a course that exists
      - id: due-course-is-booked
        require: size(notEnrolled(requesterOf(after), coursesDue(after))) == 0
        kind: missing_effect
        table: enrollments
        message: The requester was not enrolled in the granted course, or in its missing prerequisites

  - for: enrollments
    on: [insert]
    checks:
      - id: enrollment-is-called-for
        require: written("tickets").exists(t, requesterOf(t).email == after.employee_email && after.course_id in coursesDue(t))
        kind: extra_effect
        message: This course is neither granted nor a missing prerequisite
