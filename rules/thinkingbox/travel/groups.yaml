# A group is handled through its first booking, and its record moves with its rooms.

policies:
  - for: tickets
    when: isRequest(after) && has(stayOf(after).group)
    let:
      stay: stayOf(after)
      lead: first(stay.group.booking_references)
      group: { all: groups, where: { group_booking_id: stay.group.group_booking_id } }
    checks:
      - id: group-ticket-names-first-booking
        expect: { booking_reference: lead }
        message: A group's ticket must name the group's first booking
      - id: group-is-billed-on-first-booking
        when: after.request_type_detail != "cancel-booking"
        require: stay.money.all(p, p.booking_reference == lead)
        table: payments
        message: A group's charges and refunds belong on its first booking, ${lead}
      - id: group-dates-follow-its-rooms
        when: after.request_type_detail == "modify-dates" && size(stay.edits) == size(stay.references)
        of: first(group)
        expect:
          check_in_date: { oneOf: "stay.edits.map(c, c.after.check_in_date)" }
          check_out_date: { oneOf: "stay.edits.map(c, c.after.check_out_date)" }
        table: groups
        message: Every room moved, but the group's own dates did not move with them

  - for: groups
    let:
      rooms: { all: bookings, where: { booking_reference: after.booking_references } }
    checks:
      - id: rooms-follow-group-dates
        require: rooms.all(r, r.check_in_date == after.check_in_date && r.check_out_date == after.check_out_date)
        message: The group's dates changed, but some of its rooms have other dates
      - id: group-change-has-a-ticket
        forbid: "!requests.exists(t, t.group_booking_id == after.group_booking_id)"
        message: No ticket of the run is about this group
