// Counts the runs that each rule applied to, by day, which shows the rules that never do.
import type { Logger } from "pino";
import { type Part, startLoop } from "../lib/loop.js";
import { PRODUCTION } from "../model/scope.js";
import type { VerdictEvent } from "../model/verdict.js";
import { label, type Sql } from "../store/db.js";

const STORE_EVERY_MS = 5000;
/** The name under which all runs are counted. */
export const ANY_RULE = "";

export interface AppliedRules extends Part {
  count(events: VerdictEvent[]): void;
}

/** The counts are stored apart from verdicts, whose commits would otherwise all wait for the same few rows. */
export function startCountingRules(sql: Sql, log: Logger): AppliedRules {
  const counts = new Map<string, number>();
  const add = (rule: string, runs: number): void => void counts.set(rule, (counts.get(rule) ?? 0) + runs);

  async function store(): Promise<void> {
    const rows = [...counts].filter(([, runs]) => runs > 0);
    if (rows.length === 0) return;
    await sql.query(
      `INSERT INTO rule_days
       SELECT (now() AT TIME ZONE 'UTC')::date, * FROM unnest($1::text[], $2::bigint[]) ORDER BY 2
       ON CONFLICT (day, rule) DO UPDATE SET runs = rule_days.runs + excluded.runs`,
      [rows.map(([rule]) => rule), rows.map(([, runs]) => runs)],
    );
    for (const [rule, runs] of rows) add(rule, -runs);
  }
  const loop = startLoop("counting the rules that applied", log, STORE_EVERY_MS, store);

  return {
    count(events) {
      for (const { scope, applied } of events) {
        if (scope === PRODUCTION && applied) for (const rule of [ANY_RULE, ...applied]) add(label(rule), 1);
      }
    },
    stop: () => loop.stop().then(store),
  };
}

/** By rule, over the whole days in UTC from that of `from`. */
export async function countApplied(sql: Sql, from: Date): Promise<Map<string, number>> {
  const rows = await sql.query<{ rule: string; runs: number }>(
    "SELECT rule, sum(runs)::bigint AS runs FROM rule_days WHERE day >= ($1::timestamptz AT TIME ZONE 'UTC')::date GROUP BY rule",
    [from],
  );
  return new Map(rows.map(({ rule, runs }) => [rule, runs]));
}
