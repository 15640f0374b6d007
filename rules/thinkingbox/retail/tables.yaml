# Short names for the shop's tables, and the tools that only read.
include: [../shared/help-desk.yaml]

tables:
  orders: external_retail_toolset_oms_models_orders
  lines: external_retail_toolset_oms_models_order_line_items
  shipments: external_retail_toolset_oms_models_shipments
  tracking: external_retail_toolset_oms_models_carrier_tracking
  payments: external_retail_toolset_stripe_models_payment_transactions
  refunds: external_retail_toolset_stripe_models_refunds
  warranties: external_retail_toolset_extend_models_warranty_contracts
  claims: external_retail_toolset_extend_models_warranty_claims
  jobs: external_retail_toolset_jobber_models_installation_jobs
  returns: external_retail_toolset_loop_returns_models_rma_records
  stock: external_retail_toolset_netsuite_models_inventory_records
  memberships: external_retail_toolset_salesforce_models_membership_records
  customers: external_retail_toolset_salesforce_models_customer_profiles
  products: external_retail_toolset_shopify_pim_models_products

readOnly:
  - check_inventory
  - get_customer_profile
  - get_discount_application
  - get_installation_job
  - get_membership_details
  - get_order
  - get_payment_status
  - get_product_details
  - get_promotion_details
  - get_rma_status
  - get_shipment_tracking
  - search_policy
