# The bank's internal IT desk: short names for its tables, and the tools that only read.
include: [../shared/help-desk.yaml]

tables:
  zendesk_tickets: { ignore: [access_expiry_date, business_justification] }
  violations: { name: zendesk_ticket_status_violations, ignore: true }
  employees: sandbox_neobank_support_main_models_employees
  approvals: { name: sandbox_neobank_support_main_models_approval_requests, ignore: [details] }
  emails: { name: sandbox_neobank_support_main_models_email_notifications, ignore: [subject, body] }
  access: sandbox_neobank_support_main_models_okta_app_access
  memberships: sandbox_neobank_support_main_models_okta_group_membership
  securityActions: sandbox_neobank_support_main_models_okta_security_audit
  incidents: sandbox_neobank_support_main_models_security_incidents
  assets: sandbox_neobank_support_main_models_hardware_assets
  assignments: sandbox_neobank_support_main_models_asset_assignments
  orders: sandbox_neobank_support_main_models_procurement_orders
  licenses: sandbox_neobank_support_main_models_software_licenses
  seats: sandbox_neobank_support_main_models_license_allocations

readOnly:
  - knowledge_base_search_policy
  - approval_api_check_status
  - approver_lookup_api_get_approver_contact
  - approver_lookup_api_get_contact_details
  - asset_management_api_check_inventory
  - asset_management_api_get_device_details
  - asset_management_api_get_employee_devices
  - license_management_api_check_availability
  - license_management_api_check_license_type
  - okta_api_check_access
  - okta_api_get_user_groups
  - security_api_verify_incident
  - workday_api_get_employee
  - workday_api_get_manager_chain
  - workday_api_get_org_structure
