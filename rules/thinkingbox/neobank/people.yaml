# Who is asking, who stands above them, and that a run acts for its requester alone.
let:
  runTickets: written("tickets")
  requesterIds: runTickets.map(ticket, requesterOf(ticket).id)
  securityHead: headOf("it_security")

functions:
  employee(id): { one: employees, where: { id: id } }
  employeeByEmail(address):
    let:
      matches: { all: employees, where: { email: address } }
    return: first(matches)
  requesterOf(ticket):
    let:
      user: { one: users, where: { id: ticket.requester_id } }
    return: employeeByEmail(user.email)
  isExecutive(person): person.department == "executive_leadership"
  roleHas(person, words): words.exists(word, person.role.contains(word))
  managerOf(person): employee(person.manager_id)
  directorOf(person):
    let:
      manager: managerOf(person)
      second: managerOf(manager)
      third: managerOf(second)
    return: "[manager, second, third, managerOf(third)].find(boss, boss.level >= 6)"
  headOf(department):
    let:
      members: { all: employees, where: { department: department } }
      topLevel: max(members.map(member, member.level))
    return: members.find(member, member.level == topLevel)
  # An approver on leave is stood in for by their own manager.
  acting(approver): 'approver.employment_status == "on_leave" ? approver.manager_id : approver.id'
  ticketsOf(person): runTickets.filter(ticket, requesterOf(ticket).id == person.id)

policies:
  - forEach: inserted("access") + inserted("memberships") + inserted("seats") + inserted("assignments")
    as: grant
    checks:
      - id: grant-goes-to-the-requester
        expect: { employee_id: { oneOf: requesterIds } }
        message: Something was given to an employee who has no ticket in this run

  - forEach: inserted("approvals") + inserted("orders")
    as: request
    let:
      ticket: runTickets.find(candidate, candidate.id == request.ticket_id)
    checks:
      - id: request-links-its-ticket
        require: ticket != null && request.requester_id == requesterOf(ticket).id
        message: ${request.id} must link a ticket of this run, and be in the name of that ticket's requester
