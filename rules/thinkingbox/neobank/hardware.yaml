# Devices: who may have one, when a manager must agree, and whether it comes from stock or is ordered.
let:
  # In order of choice. Stock spells out sizes in several ways, so these are the starts of the names.
  listedModels:
    value:
      laptop_standard: [Lenovo ThinkBook 14+, Dell Latitude 5440]
      laptop_premium: [MacBook Pro 14, Lenovo ThinkPad X1]
      docking_station: [Lenovo 40A90090US, Lemorele Mejora 2025, CalDigit TS4]
      monitor: [Dell P2425H, Amazon Basics 24, ASUS VA24DQFS, Dell S2725HSM]
      headset: [Logitech H650e, Logitech Zone Wired 2]
      mouse: [Logitech POP Wireless, HP 705 Rechargeable Wireless]
      keyboard: [Logitech Media K200, HP 150]
  technicalRoles: [Developer, Engineer, DevOps, SRE, DBA, Database Administrator]
  retiredDevices: written("assets").filter(device, device.condition == "retired")
  # What the run hands out, from stock or by order.
  handouts: >-
    inserted("assignments").map(given, {"device": asset(given.asset_id), "person": employee(given.employee_id)})
    + inserted("orders").map(order, {"device": order, "person": employee(order.requester_id)})

functions:
  asset(id): { one: assets, where: { id: id } }
  kindOf(device): 'device.device_type.startsWith("laptop") ? "laptop" : device.device_type'
  listedName(device): listedModels[device.device_type].find(name, device.device_model.startsWith(name))
  warehouseOf(person): 'person.office_location == "remote" ? "remote_ship" : person.office_location'
  devicesHeld(person):
    let:
      held: { all: assignments, where: { employee_id: person.id, is_active: true }, at: start }
    return: held.map(assignment, asset(assignment.asset_id))
  listedStock(person, deviceType):
    let:
      free:
        all: assets
        where: { device_type: deviceType, warehouse_location: warehouseOf(person), is_assigned: false, condition: [new, good] }
        at: start
    return: free.filter(device, listedName(device) != null)

policies:
  - forEach: handouts
    as: handout
    let:
      person: handout.person
      device: handout.device
      kind: kindOf(device)
      held: devicesHeld(person).filter(other, kindOf(other) == kind)
      replaces: held.exists(other, other.condition == "retired")
      remote: person.office_location == "remote"
      needsNoApproval:
        decide:
          - { when: isExecutive(person), then: true }
          - { when: kind == "monitor", then: "replaces || (size(held) == 0 && (remote || roleHas(person, technicalRoles)))" }
          - { when: kind == "docking_station", then: replaces || (size(held) == 0 && remote) }
          - else: device.device_type != "laptop_premium"
    checks:
      - id: model-is-listed
        require: listedName(device) != null
        message: ${device.device_model} is not a model that the desk hands out
      - id: employee-may-have-desk-equipment
        when: kind in ["monitor", "docking_station"]
        forbid: >-
          person.employment_status == "departing" || person.is_contractor || roleHas(person, ["Receptionist"])
          || (person.department == "customer_support" && roleHas(person, ["Agent"]))
        message: Leavers, contractors, receptionists and support agents get no monitor or docking station
      - id: approval-comes-before-hardware
        require: needsNoApproval || hasApproval(person)
        message: This ${device.device_type} needs a manager's approval first
      - id: executives-get-premium-laptops
        forbid: isExecutive(person) && device.device_type == "laptop_standard"
        message: An executive's laptop is from the premium tier
      - id: new-laptop-replaces-the-old
        when: kind == "laptop" && has(device.warehouse_location)
        require: replaces
        kind: missing_effect
        table: assets
        message: The desk only replaces laptops, so the old one must be retired
      - id: one-device-of-a-kind
        forbid: handouts.count(other, kindOf(other.device) == kind) > 1
        message: More than one ${kind} was handed out

  - for: assignments
    on: [insert]
    checks:
      - id: device-comes-from-local-stock
        of: asset(after.asset_id)
        expect: { warehouse_location: warehouseOf(employee(after.employee_id)), condition: [new, good] }
        table: assets
        message: A device comes from the usable stock of the employee's own location

  - forEach: retiredDevices
    as: device
    checks:
      - id: retired-device-is-replaced
        require: >-
          handouts.exists(handout, kindOf(handout.device) == kindOf(device)
            && devicesHeld(handout.person).exists(held, held.id == device.id))
        kind: extra_effect
        table: assets
        message: ${device.id} was retired, but its holder got no ${kindOf(device)} in its place

  - for: orders
    on: [insert]
    let:
      person: employee(after.requester_id)
      leadWeeks: 'kindOf(after) in ["laptop", "monitor"] ? 2 : 1'
      # A weekend counts from the Friday before it.
      lastWorkday: today - days(max(dayOfWeek(today) - 5, 0))
    checks:
      - id: order-only-when-out-of-stock
        forbid: size(listedStock(person, after.device_type)) > 0
        message: A listed model is in stock at the employee's location
      - id: order-is-one-device-on-time
        expect: { quantity: 1, expected_delivery_date: date(lastWorkday + days(7 * leadWeeks)) }
        message: An order is for one device, due in ten working days for laptops and monitors and five for the rest
      - id: order-is-the-first-listed-model
        when: after.device_type != "laptop_premium"
        require: listedName(after) == first(listedModels[after.device_type])
        column: device_model
        message: With nothing in stock, the first listed model is ordered
      - id: remote-order-ships-home
        when: person.office_location == "remote"
        expect: { ship_to_location: person.remote_delivery_address }
        message: A remote employee's order goes to their delivery address
      - id: order-solves-its-ticket
        require: runTickets.exists(ticket, ticket.id == after.ticket_id && isResolvedAs(ticket, "approved"))
        message: A ticket whose device is on order is solved as approved

  - for: tickets
    when: has(after.asset_id)
    let:
      person: requesterOf(after)
    checks:
      - id: ticket-names-the-requesters-device
        when: after.asset_id != before.asset_id
        require: >-
          devicesHeld(person).exists(device, device.id == after.asset_id)
          || inserted("assignments").exists(given, given.asset_id == after.asset_id)
        column: asset_id
        message: ${after.asset_id} is not a device that the requester has or was given
      - id: device-faults-stay-within-it
        when: isEscalated(after) && after.type == "problem"
        expect: { owner: [it_ops_team, it_inf_team, it_sec_team] }
        message: Trouble with an employee's device is escalated within IT
      - id: dead-laptop-is-replaced
        when: kindOf(asset(after.asset_id)) == "laptop" && after.priority == "high" && !isExecutive(person)
        forbid: after.owner == "it_ops_team" && size(outages) == 0 && op == "insert"
        message: A laptop that has failed outright is replaced by the desk, not escalated
