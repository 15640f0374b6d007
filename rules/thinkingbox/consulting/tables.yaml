# The internal support desk of a consulting firm: its tables by short names, and the tools that only read.
include: [../shared]

readOnly:
  - approval_get_status
  - approver_lookup_get_contact
  - knowledge_base_search_policy
  - mavenlink_api
  - salesforce_crm_check_employee_assignment
  - salesforce_crm_get_engagement
  - software_catalog_get_details
  - software_catalog_search
  - workday_api

tables:
  employees: workday_employees
  clients: salesforce_crm_clients
  engagements: salesforce_crm_sf_engagements
  projects: mavenlink_mv_engagements
  staffing: mavenlink_employee_assignments
  approvals: approval_approval_requests
  catalog: software_catalog_software_catalog
  pools: license_management_license_pool_record
  licenses: license_management_license_allocation
  apps: okta_application_access_logs
  devices: asset_management_devices
  handovers: asset_management_device_assignments
  expenses: concur_expense_reports
  trips: concur_travel_requests
  courses: degreed_training_courses
  enrollments: degreed_training_enrollments
  clearances: client_access_clearance_record
  ndas: client_access_nda_record
  vpns: client_access_vpn_access
  logins: client_access_client_system_access
  folders: box_folders
  shares: box_folder_access_logs
