// Facts about ThinkingBox-Bench v1.0 that neither its task files nor its sandbox's protocol give.
import type { RecordedRun } from "../packs/format.js";

export const TASK_COUNT = 507;
export const TEST_LIST = "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml";

export const DOMAIN_OF_SCENARIO: Record<string, string> = {
  sandbox_external_retail: "retail",
  external_booking_v1: "travel",
  sandbox_auto_insurance: "insurance",
  sandbox_neobank_support_v1: "neobank",
  sandbox_consulting: "consulting",
};

/** Every other table's key is `id`. */
const KEYS: Record<string, string[]> = {
  external_retail_toolset_oms_models_carrier_tracking: ["tracking_number"],
  external_retail_toolset_netsuite_models_inventory_records: ["sku"],
  external_retail_toolset_shopify_pim_models_products: ["sku"],
  salesforce_crm_sf_engagements: ["engagement_code"],
  workday_employees: ["email"],
  mavenlink_mv_engagements: ["engagement_code"],
  license_management_license_pool_record: ["catalog_id", "pool_type"],
  client_access_clearance_record: ["employee_email"],
  client_access_nda_record: ["employee_email", "client_id"],
};

/** The columns that the benchmark's judge leaves out, by table or by `domain.table`. */
const IGNORED: Record<string, string[]> = {
  zendesk_articles: ["created_at", "updated_at"],
  zendesk_users: ["created_at", "updated_at"],
  zendesk_organizations: ["created_at", "updated_at"],
  zendesk_comments: ["created_at"],
  zendesk_ticket_comments: ["created_at"],
  zendesk_tickets: ["subject", "description"],
  "neobank.zendesk_tickets": ["subject", "description", "access_expiry_date", "business_justification"],
  booking_api_bookings: ["special_requests"],
  crm_api_customer_profiles: ["preferences", "special_notes"],
  payment_api_transactions: ["reason"],
  sandbox_neobank_support_main_models_approval_requests: ["details"],
  sandbox_neobank_support_main_models_email_notifications: ["subject", "body"],
};

export function tableFacts(domain: string, table: string): { key: string[]; ignore: string[] } {
  return { key: KEYS[table] ?? ["id"], ignore: IGNORED[`${domain}.${table}`] ?? IGNORED[table] ?? [] };
}

/** The first two read the machine's clock. An agent files a claim on the strength of what the first told it. */
const CLOCK_TOOLS = new Set(["check_warranty_coverage", "get_promotion_details", "file_warranty_claim"]);

/** A live agent's score on such a task drifts with the calendar. */
export function dependsOnRealDate(reference: Pick<RecordedRun, "calls">): boolean {
  return reference.calls.some(({ tool }) => CLOCK_TOOLS.has(tool));
}

export function isPolicySearch(tool: string): boolean {
  return tool.endsWith("search_policy");
}
