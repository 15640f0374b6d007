# Short names for the insurer's tables, and the tools that only read.
include: [../shared]

tables:
  accounts: billing_billing_accounts
  claims: claims_claims
  customers: crm_customers
  documents: policy_policy_documents
  drivers: policy_drivers
  policies: policy_policies
  vehicles: policy_vehicles

readOnly:
  - billing_get_account_details
  - billing_get_arrangement_history
  - claims_check_open_major_claims
  - claims_get_driver_claims
  - claims_get_policy_claims
  - claims_get_vehicle_claims
  - crm_get_customer_by_email
  - crm_get_customer_profile
  - crm_verify_identity
  - knowledge_base_search_policy
  - lookup_validate_vin
  - policy_get_policy_details
  - policy_get_policy_drivers
  - policy_get_policy_vehicles
  - policy_get_vehicle_details
