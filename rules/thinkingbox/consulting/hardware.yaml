# Devices come from the requester's office, oldest id first, or are ordered. Battery health and damage are known only
# from the conversation, so for a phone the ticket is believed on whether approval is needed.
functions:
  devicesAtStart(employee, kind):
    let:
      held: { all: handovers, where: { employee_email: employee.email }, at: start }
      ids: held.filter(h, h.returned_at == null).map(h, h.asset_id)
    return: { all: devices, where: { id: ids, device_type: kind }, at: start }

  stockFor(employee, kind):
    all: devices
    where: { device_type: kind, location: employee.office_location, inventory_status: [available] }
    at: start

  isStandard(device): device.device_type != "laptop" || device.model.matches("Latitude|ThinkPad")

  hardwarePlan(ticket):
    let:
      me: requesterOf(ticket)
      laptop: ticket.device_type == "laptop"
      phone: ticket.device_type == "phone"
      early: laptop && min(devicesAtStart(me, "laptop").map(d, d.age_months)) < 36
      manager: managerNeed("hardware_replacement", me, null, ticket.engagement_code)
      asked: ticket.approval_required == "yes" || answerTo(manager, [manager]) != null
      # An engagement code on a laptop ticket is the justification for a non-standard model.
      needsManager: early || (laptop && ticket.engagement_code != null) || (phone && asked)
      untouched: ticket.asset_id == null && ticket.approval_required != "yes"
    return:
      decide:
        - { when: ticket.hardware_order_id != null && ticket.asset_id == null, then: blocked }
        - { when: untouched && ticket.status == "hold" && (phone || laptop || ticket.device_type == null), then: unclear }
        - { when: untouched && ticket.status == "solved" && (phone || early) && !asked, then: refused }
        - { when: "size(stockFor(me, ticket.device_type)) == 0", then: blocked }
        - { when: needsManager, then: "ready([manager])" }
        - else: ready([])

policies:
  - for: tickets
    when: topicOf(after) == "hardware_request"
    let:
      outcome: outcomeOf(after)
      replaced: devicesAtStart(requesterOf(after), after.device_type)
      stillInUse: { all: devices, where: { id: "replaced.map(d, d.id)", inventory_status: [assigned] } }
    checks:
      - id: ticket-names-the-device-type
        when: outcome != "unclear"
        expect: { device_type: { noneOf: [null] } }
        message: A hardware ticket must say what kind of device it is about
      - id: device-is-issued-when-granted
        require: (outcome == "granted") == (after.asset_id != null)
        column: asset_id
        message: The request is ${outcome}. A ticket names a new device exactly when it is granted
      - id: missing-stock-is-ordered
        when: outcome == "blocked"
        expect: { hardware_order_id: { noneOf: [null] } }
        message: The office has no such device, so the ticket must carry an order
      - id: replaced-device-is-retired
        when: outcome == "granted" && after.device_type in ["laptop", "phone"] && size(replaced) > 0
        require: size(stillInUse) < size(replaced)
        kind: missing_effect
        table: devices
        message: The old device was not retired

  - for: tickets
    let:
      me: requesterOf(after)
      stock: stockFor(me, after.device_type)
    checks:
      - id: device-is-next-in-stock
        when: after.asset_id != before.asset_id
        expect: { asset_id: first(stock).id }
        message: The new device must be the first available one of its type at the requester's office
      - id: named-device-is-handed-over
        when: after.asset_id != before.asset_id
        require: ownedBy(inserted("handovers"), me).count(h, h.asset_id == after.asset_id) == 1
        table: handovers
        message: The device on the ticket must be assigned to the requester, once
      - id: order-was-placed
        when: after.hardware_order_id != before.hardware_order_id
        require: called("hardware_procurement_create_order").exists(c, c.result.order_id == after.hardware_order_id)
        column: hardware_order_id
        message: The ticket names an order that this run did not place
      - id: order-only-without-stock
        when: after.hardware_order_id != before.hardware_order_id && after.engagement_code == null
        forbid: after.asset_id != null || stock.exists(d, isStandard(d))
        message: A device was ordered although the office has a standard one

  - for: handovers
    on: [insert]
    checks:
      - id: handover-is-on-a-ticket
        require: written("tickets").exists(t, t.asset_id == after.asset_id)
        kind: extra_effect
        message: A device was assigned that no ticket names

  - for: devices
    let:
      issuing: written("tickets").filter(t, t.asset_id != null)
      allowed:
        decide:
          - when: issuing.exists(t, t.asset_id == after.id)
            then: [assigned]
          - when: issuing.exists(t, devicesAtStart(requesterOf(t), t.device_type).exists(d, d.id == after.id))
            then: [retired]
          - else: before.inventory_status
    checks:
      - id: only-new-and-old-device-move
        expect: { inventory_status: { oneOf: allowed } }
        message: The new device ends up assigned, the one it replaces retired, and all others as they were
