# What each tool that writes must leave in the database.

let:
  # The help desk accepts these tags and repeats them in its answer, but drops them from the row.
  unstoredTags: [vip-customer, repeat-issue, hotel-partner-escalation]

functions:
  asStored(item): >-
    has(item.tags) ? merge(item, {"tags": item.tags.filter(tag, !(lower(tag) in unstoredTags))}) : item
  newPayment(id, source, amount): >-
    {"transaction_id": id, "booking_reference": source.booking_reference, "customer_id": source.customer_id,
     "amount": round(amount, 2), "currency": "USD", "payment_method": null}
  # A room that moves is priced anew from the nights on offer, and keeps its price if there are none.
  repriced(room):
    let:
      nights: nightsOnOffer(room)
    return: "size(nights) > 0 ? round(nights.sum(night, night.price_per_night), 2) : null"

contracts:
  zendesk_create_item:
    writes:
      - insert: zendesk_${args.table}
        where: { id: result.item.id }
        copy: asStored(result.item)

  zendesk_update_item:
    writes:
      - update: zendesk_${args.table}
        where: { id: args.id }
        copy: asStored(asUpdated(args.item, result.item))
        allowNoop: true

  booking_api_modify_booking:
    writes:
      - update: bookings
        where: { id: result.updated_booking.id }
        copy: result.updated_booking
        expect:
          # A call that changes nothing may quote a new price, which is not stored.
          booking_value: >-
            size(result.updated_booking.modification_history) > size(before.modification_history)
              ? result.updated_booking.booking_value : before.booking_value
        allowNoop: true

  booking_api_modify_group_booking:
    let:
      asked: args.modification_details
    writes:
      - update: groups
        where: { id: result.updated_group_booking.id }
        copy: result.updated_group_booking
        allowNoop: true
      - update: bookings
        forEach: result.modified_booking_references
        as: reference
        where: { booking_reference: reference }
        expect:
          check_in_date: "size(asked.check_in_date) > 0 ? asked.check_in_date : before.check_in_date"
          check_out_date: "size(asked.check_out_date) > 0 ? asked.check_out_date : before.check_out_date"
          booking_value: coalesce(repriced(after), before.booking_value)
          updated_at: result.updated_group_booking.updated_at
        mayChange: [modification_history]

  crm_api_update_customer_info:
    writes:
      - update: customers
        where: { customer_id: args.customer_id }
        copy: given(args)
        mayChange: [updated_at]
        allowNoop: true

  hotel_partner_api_escalate_to_hotel:
    writes:
      - insert: tickets
        where: { id: result.escalation_ticket_id }
        expect:
          booking_reference: args.booking_reference
          hotel_id: args.hotel_id
          escalation_reason: args.issue_type
          requester_id: bookingAtStart(args.booking_reference).customer_id
          status: [open]
          priority: [high]
          type: [incident]
          tags: { sameItems: [] }
          assignee_id: null
          organization_id: null
          due_at: null
          check_in_date: null
          booking_value: null
          request_type_detail: null
          corporate_account_id: null
          group_booking_id: null
          resolution_action: null
          refund_amount: null

  payment_api_process_charge:
    writes:
      - insert: payments
        where: { id: result.transaction_id }
        copy: newPayment(result.transaction_id, bookingAtStart(args.booking_reference), args.charge_amount)
        expect: { transaction_type: [charge], payment_status: result.payment_status, processing_time_estimate: null }

  payment_api_process_refund:
    writes:
      - insert: payments
        where: { id: result.transaction_id }
        copy: newPayment(result.transaction_id, bookingAtStart(args.booking_reference), args.refund_amount)
        expect:
          transaction_type: [refund]
          payment_status: result.refund_status
          processing_time_estimate: result.processing_time_estimate

  payment_api_process_charge_dispute:
    let:
      disputed: { all: payments, where: { transaction_id: args.transaction_id }, at: call }
    writes:
      - insert: payments
        where: { id: result.dispute_case_id }
        copy: newPayment(result.dispute_case_id, first(disputed), args.dispute_amount)
        expect: { transaction_type: [dispute], payment_status: [pending], processing_time_estimate: null }
