# Short names for the travel agency's tables, and the tools that only read.
include: [../shared/help-desk-base.yaml]

tables:
  bookings: { name: booking_api_bookings, ignore: [special_requests], unordered: [modification_history] }
  groups: { name: booking_api_group_bookings, unordered: [booking_references] }
  inventory: booking_api_hotel_inventory
  accounts: corporate_api_corporate_accounts
  customers: { name: crm_api_customer_profiles, ignore: [preferences, special_notes] }
  hotels: hotel_partner_api_hotels
  payments: { name: payment_api_transactions, ignore: [reason] }

readOnly:
  - booking_api_check_hotel_availability
  - booking_api_get_booking
  - booking_api_get_booking_history
  - booking_api_get_group_booking
  - booking_api_search_hotels_by_location
  - corporate_api_get_account_details
  - corporate_api_get_corporate_booking_history
  - corporate_api_verify_account_status
  - crm_api_check_vip_status
  - crm_api_get_customer_preferences
  - crm_api_get_customer_profile
  - hotel_partner_api_get_hotel_contact
  - hotel_partner_api_get_hotel_info
  - hotel_partner_api_verify_availability
  - knowledge_base_search_policy
  - lookup_lookup_corporate_account_id
  - lookup_lookup_group_booking_id
  - lookup_lookup_hotel_id
  - lookup_validate_booking_reference
  - payment_api_check_payment_status
  - payment_api_get_transaction_history
  # Despite their names, these three store nothing.
  - corporate_api_generate_corporate_invoice
  - payment_api_generate_invoice
  - payment_api_update_payment_method
