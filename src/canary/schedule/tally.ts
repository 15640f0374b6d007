import { groupBy } from "../../model/group.js";
import type { CanaryResult, CanarySummary } from "../history/schema.js";

export function summaryOf(results: CanaryResult[]): CanarySummary {
  const tally = (some: CanaryResult[]) => ({
    total: some.length,
    passed: some.filter(({ outcome }) => outcome === "pass").length,
    errors: some.filter(({ outcome }) => outcome === "error").length,
  });
  const domains = [...groupBy(results, ({ domain }) => domain)].map(([domain, own]) => [domain, tally(own)]);
  return { ...tally(results), domains: Object.fromEntries(domains) };
}
