// Counts the runs that each rule applied to, by day, which shows the rules that never do.
import type { Logger } from "pino";
import { type Part, startLoop } from "../lib/loop.js";
import { PRODUCTION } from "../model/scope.js";
import type { VerdictEvent } from "../model/verdict.js";
import { label, type Sql } from "../store/db.js";

const STORE_EVERY_MS = 5000;
/** The name under which all runs are counted. */
export const ANY_RULE = "";

export interface Applied {
  rule: string;
  rulesVersion: string;
  runs: number;
}

export interface AppliedRules extends Part {
  count(events: VerdictEvent[]): void;
}

/** The counts are stored apart from verdicts, whose commits would otherwise all wait for the same few rows. */
export function startCountingRules(sql: Sql, log: Logger): AppliedRules {
  const counts = new Map<string, Applied>();
  function add(rule: string, rulesVersion: string, runs: number): void {
    const key = `${rulesVersion} ${rule}`;
    const count = counts.get(key) ?? { rule, rulesVersion, runs: 0 };
    count.runs += runs;
    if (count.runs > 0) counts.set(key, count);
    else counts.delete(key);
  }

  async function store(): Promise<void> {
    const rows = [...counts.values()].map((count) => ({ ...count }));
    if (rows.length === 0) return;
    await sql.query(
      `INSERT INTO rule_days (day, rule, rules_version, runs)
       SELECT (now() AT TIME ZONE 'UTC')::date, *
       FROM json_to_recordset($1::text::json) AS r(rule text, "rulesVersion" text, runs bigint) ORDER BY 2, 3
       ON CONFLICT (day, rule, rules_version) DO UPDATE SET runs = rule_days.runs + excluded.runs`,
      [JSON.stringify(rows)],
    );
    for (const { rule, rulesVersion, runs } of rows) add(rule, rulesVersion, -runs);
  }
  const loop = startLoop("counting the rules that applied", log, STORE_EVERY_MS, store);

  return {
    count(events) {
      for (const { scope, applied, verdict } of events) {
        if (scope !== PRODUCTION || !applied) continue;
        for (const rule of [ANY_RULE, ...applied]) add(label(rule), verdict.rulesVersion, 1);
      }
    },
    stop: () => loop.stop().then(store),
  };
}

/** By rule and rule set, over the whole days in UTC from that of `from`. */
export function countApplied(sql: Sql, from: Date): Promise<Applied[]> {
  return sql.query(
    `SELECT rule, rules_version AS "rulesVersion", sum(runs)::bigint AS runs FROM rule_days
     WHERE day >= ($1::timestamptz AT TIME ZONE 'UTC')::date GROUP BY 1, 2`,
    [from],
  );
}
