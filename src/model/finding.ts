import { z } from "zod";
import { Json, Row } from "../lib/json.js";

export const FindingKind = z.enum(["wrong_value", "extra_effect", "missing_effect"]);
export type FindingKind = z.infer<typeof FindingKind>;

/** `critical` and `error` fail the run. `warning` is recorded, and pages nobody. */
export const Severity = z.enum(["critical", "error", "warning"]);
export type Severity = z.infer<typeof Severity>;

/** One broken rule. */
export const Finding = z.object({
  kind: FindingKind,
  rule: z.string(),
  severity: Severity,
  /** One sentence that a person on call can act on. */
  message: z.string(),
  call: z.string().nullable(),
  tool: z.string().nullable(),
  table: z.string().nullable(),
  key: Row.nullable(),
  column: z.string().nullable(),
  /** Where inside a JSON column the values stand, such as `details.items[0].sku`. */
  path: z.string().optional(),
  expected: Json.optional(),
  actual: Json.optional(),
  runbook: z.string().optional(),
  /** The rule is on trial. */
  shadow: z.boolean().optional(),
  /** The same run put the row right. */
  mended: z.boolean().optional(),
  /** How many findings this one stands for, where that is more than itself. */
  count: z.int().optional(),
  /** The keys of the other rows among those. */
  moreKeys: z.array(Row).optional(),
});
export type Finding = z.infer<typeof Finding>;

export function failsRun(finding: Finding): boolean {
  return finding.severity !== "warning" && !finding.shadow && !finding.mended;
}
