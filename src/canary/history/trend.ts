import type { CanaryRun, CanarySummary, TrendPoint } from "./schema.js";

export function trendPoint(run: CanaryRun): TrendPoint {
  const { id, dueAt, status, stage, summary } = run;
  const rate = ({ total = 0, passed = 0, errors = 0 }): number | null =>
    total > errors ? passed / (total - errors) : null;
  const domains = Object.entries(summary?.domains ?? {}).map(([domain, tally]) => [domain, rate(tally)]);
  const redDomains = status === "red" && summary ? domainsAtFault(summary) : [];
  return { id, dueAt, status, stage, passRate: rate(summary ?? {}), domains: Object.fromEntries(domains), redDomains };
}

/** A live run names them itself, since some of its attempts fail on a green night too. */
function domainsAtFault({ redDomains, domains }: CanarySummary): string[] {
  return redDomains ?? Object.entries(domains).flatMap(([domain, { passed, total }]) => (passed < total ? domain : []));
}
