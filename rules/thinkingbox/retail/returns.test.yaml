# A standard customer sends back a light, working item and pays for its shipping.
rules: .
keys:
  external_retail_toolset_shopify_pim_models_products: [sku]
  external_retail_toolset_netsuite_models_inventory_records: [sku]
  external_retail_toolset_oms_models_carrier_tracking: [tracking_number]
rows:
  zendesk_users:
    - { id: U1, name: Test Buyer, email: buyer@example.com }
  zendesk_tickets:
    - { id: T1, requester_id: U1, assignee_id: "2", type: incident, status: open, priority: normal, tags: [], organization_id: null, due_at: null }
  external_retail_toolset_salesforce_models_customer_profiles:
    - { id: C1, name: Test Buyer, email: buyer@example.com, registration_date: 2024-01-01, customer_tier: standard, customer_score: 80, total_orders: 4 }
  external_retail_toolset_oms_models_orders:
    - { id: O1, customer_id: C1, status: delivered, installation_service_id: null }
  external_retail_toolset_oms_models_order_line_items:
    - { id: L1, order_id: O1, sku: KEYBOARD, quantity: 1, final_price: 100 }
  external_retail_toolset_oms_models_shipments:
    - { id: S1, order_id: O1, tracking_number: N1, ship_date: 2025-09-08, actual_delivery_date: 2025-09-11 }
  external_retail_toolset_shopify_pim_models_products:
    - { sku: KEYBOARD, category: computing, weight_lbs: 2, is_refurbished: false }
cases:
  - name: a return within the window, with the ticket on hold, passes
    calls:
      - &return
        tool: create_rma
        args: { order_id: O1, line_item_id: L1, refund_amount: 91.01, return_shipping_cost: 8.99 }
        result: { rma_id: R1, created_date: 2025-10-01T13:00:05Z }
        writes:
          - insert: external_retail_toolset_loop_returns_models_rma_records
            row:
              id: R1
              order_id: O1
              line_item_id: L1
              customer_id: C1
              return_reason: changed_mind
              is_defective: false
              status: approved
              created_date: 2025-10-01T13:00:05Z
              refund_amount: 91.01
              restocking_fee: 0
              return_shipping_cost: 8.99
              removal_fee: 0
      - &hold
        tool: zendesk_update_item
        args: { table: tickets, id: T1, item: { status: hold } }
        result: { item: { id: T1, status: hold } }
        writes:
          - { update: zendesk_tickets, key: { id: T1 }, set: { status: hold } }
    verdict: pass

  - name: computing gear has only 30 days
    rows:
      external_retail_toolset_oms_models_shipments:
        - { id: S1, actual_delivery_date: 2025-08-31 }
    calls: [*return, *hold]
    verdict: fail
    findings: [return-is-within-the-window]

  - name: a member pays no shipping and gets a higher priority
    rows:
      external_retail_toolset_salesforce_models_customer_profiles:
        - { id: C1, customer_tier: plus_member }
    calls: [*return, *hold]
    verdict: fail
    findings: [priority-follows-tier-and-issue, return-shipping-cost]

  - name: a ticket on hold with no return waits for nothing
    calls: [*hold]
    verdict: fail
    findings: [status-follows-the-outcome, priority-follows-tier-and-issue]
