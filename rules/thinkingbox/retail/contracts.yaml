# What each of the shop's tools must write when it answers OK, and nothing else.

let:
  shippingPrices: { value: { standard: 0, expedited: 15, next_day: 29.99 } }
  claimTexts:
    value:
      product_not_functioning: Product not functioning properly
      component_failed: Component failed
      performance_degradation: Performance degradation
      accidental_damage: Accidental damage
  # The backend stamps its rows five seconds after the scenario's clock.
  stamp: now + 5

contracts:
  cancel_order:
    writes:
      - { update: orders, where: { id: args.order_id }, expect: { status: [cancelled] }, allowNoop: true }

  update_order_address:
    writes:
      - update: orders
        where: { id: args.order_id }
        expect:
          shipping_address_line1: args.new_address_line1
          shipping_address_city: args.new_address_city
          shipping_address_state: args.new_address_state
          shipping_address_zip: args.new_address_zip
        allowNoop: true

  update_shipping_speed:
    let:
      price: shippingPrices[args.new_shipping_speed]
    writes:
      - update: orders
        where: { id: args.order_id }
        expect:
          shipping_speed: args.new_shipping_speed
          shipping_cost: price
          total_amount: { near: before.subtotal_amount - before.discount_amount - before.points_value + price, tolerance: 0.001 }
        allowNoop: true

  create_replacement_order:
    writes:
      - insert: orders
        where: { id: result.replacement_order_id }
        copy: args
        expect:
          status: [processing]
          order_date: stamp
          fulfillment_type: [warehouse]
          installation_service_id: null
          subtotal_amount: 0
          discount_amount: 0
          points_used: 0
          points_value: 0
          shipping_cost: 0
          total_amount: 0
      - insert: lines
        copy: args
        expect:
          order_id: result.replacement_order_id
          product_name: productOf(args.sku).name
          base_price: 0
          discount_amount: 0
          final_price: 0
      - update: stock
        where: { sku: args.sku }
        expect: { available_quantity: before.available_quantity - args.quantity }
        allowNoop: true

  reship_order:
    let:
      earlier: { all: shipments, where: { order_id: args.order_id }, at: call }
      carriers: earlier.map(s, s.carrier)
    writes:
      - update: orders
        where: { id: args.order_id }
        expect:
          shipping_address_line1: args.corrected_address_line1
          shipping_address_city: args.corrected_address_city
          shipping_address_state: args.corrected_address_state
          shipping_address_zip: args.corrected_address_zip
        allowNoop: true
      - insert: shipments
        where: { id: result.new_shipment_id }
        expect:
          order_id: args.order_id
          tracking_number: result.new_tracking_number
          carrier: { oneOf: carriers }
          ship_date: stamp
          estimated_delivery_date: stamp + days(5)
          actual_delivery_date: null
      - insert: tracking
        where: { tracking_number: result.new_tracking_number }
        expect:
          shipment_id: result.new_shipment_id
          carrier: { oneOf: carriers }
          status: [pending]
          current_location: null
          estimated_delivery: stamp + days(5)
          last_update: stamp

  charge_customer:
    writes:
      - insert: payments
        where: { id: result.transaction_id }
        copy: args
        expect: { status: [authorized], payment_method: [Card on file], transaction_date: result.transaction_date }

  create_refund:
    writes:
      - insert: refunds
        where: { id: result.refund_id }
        copy: args
        expect: { transaction_id: result.transaction_id, status: [pending], refund_date: result.refund_date }

  create_rma:
    writes:
      - insert: returns
        where: { id: result.rma_id }
        copy: args
        expect:
          status: [approved]
          created_date: result.created_date
          restocking_fee: coalesce(args.restocking_fee, 0)
          return_shipping_cost: coalesce(args.return_shipping_cost, 0)
          removal_fee: coalesce(args.removal_fee, 0)

  file_warranty_claim:
    writes:
      - insert: claims
        where: { id: result.claim_id }
        copy: args
        expect:
          issue_description: claimTexts[args.warranty_issue_type]
          status: [pending]
          claim_date: result.claim_date
          resolution: null

  # This tool goes by the machine's date, so it can deny cover that still runs on the scenario's.
  # That is a warning by itself. warranty.yaml fails the run if the customer loses a claim by it.
  check_warranty_coverage:
    checks:
      - id: coverage-answer-matches-the-warranty
        severity: warning
        expect: { has_coverage: 'isCovered(args.order_id, args.sku)' }
        message: The tool's answer disagrees with the stored warranty's dates

  cancel_installation:
    writes:
      - { update: jobs, where: { id: args.job_id }, expect: { status: [cancelled] }, allowNoop: true }

  reschedule_installation:
    writes:
      - update: jobs
        where: { id: args.job_id }
        expect: { scheduled_date: result.new_scheduled_date, status: result.status }
        allowNoop: true

  add_points_to_balance:
    writes:
      - update: memberships
        where: { customer_id: args.customer_id }
        expect: { points_balance: result.new_balance }
        allowNoop: true

  update_membership_status:
    writes:
      - { update: customers, where: { id: args.customer_id }, expect: { customer_tier: result.new_tier }, allowNoop: true }
    cases:
      - when: args.action == "upgrade"
        writes:
          - insert: memberships
            where: { id: result.membership_id }
            copy: args
            expect: { status: [active], start_date: result.start_date, end_date: result.end_date, points_balance: 0 }
      - writes:
          - update: memberships
            where: { customer_id: args.customer_id }
            expect: { status: [cancelled] }
            allowNoop: true
