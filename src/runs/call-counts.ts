// How each tool's calls ended in a run: errors that were recovered from, and calls that the gate stopped.
import { classifyError } from "../engine/judge/gate.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { groupBy } from "../lib/group.js";
import type { Call } from "../model/call.js";
import type { Evidence } from "../model/evidence.js";
import { label, type Sql } from "../store/db.js";
import type { RunRow } from "./sql/runs.js";

/** `would_block`: it committed, and a rule or a tool on trial would have stopped it. */
export const GATE_ACTIONS = ["blocked", "would_block", "declined", "inconclusive"] as const;
type GateAction = (typeof GATE_ACTIONS)[number];

interface CallCounts {
  run_pk: number;
  tool: string;
  recoverable: number;
  recovered: number;
  gate: Partial<Record<GateAction, number>>;
}

function actionOf({ gate }: Call): GateAction | undefined {
  if (gate?.outcome === "allowed") return gate.findings?.length ? "would_block" : undefined;
  return gate?.outcome === "waiting" ? undefined : gate?.outcome;
}

function countCalls(runPk: number, { run, calls }: Evidence, rules: RuleSet): CallCounts[] {
  if (calls.every((call) => call.ok && !actionOf(call))) return [];
  return [...groupBy(calls, ({ tool }) => label(tool))].flatMap(([tool, own]) => {
    const errors = own.filter((call) => classifyError(call, rules, run.agent)?.class === "recoverable");
    // A call that was under way when the error came is no answer to it.
    const lastSuccessMs = own.findLast(({ ok }) => ok)?.startMs ?? Number.NEGATIVE_INFINITY;
    const recovered = errors.filter(({ endMs }) => endMs <= lastSuccessMs).length;
    const gate: CallCounts["gate"] = {};
    for (const action of own.flatMap((call) => actionOf(call) ?? [])) gate[action] = (gate[action] ?? 0) + 1;
    const isEmpty = errors.length + Object.keys(gate).length === 0;
    return isEmpty ? [] : [{ run_pk: runPk, tool, recoverable: errors.length, recovered, gate }];
  });
}

/** Stores the counts of new revisions. Gives, by run, what the gate did that no earlier revision had. */
export async function replaceCallCounts(
  tx: Sql,
  rules: RuleSet,
  revised: { run: RunRow; evidence: Evidence }[],
): Promise<Map<number, Record<string, number>>> {
  const again = revised.filter(({ run }) => run.revision > 0).map(({ run }) => run.pk);
  const earlier =
    again.length > 0
      ? await tx.query<CallCounts>("DELETE FROM call_counts WHERE run_pk = ANY ($1) RETURNING *", [again])
      : [];
  const rows = revised.flatMap(({ run, evidence }) => countCalls(run.pk, evidence, rules));
  if (rows.length === 0) return new Map();
  await tx.query("INSERT INTO call_counts SELECT * FROM json_populate_recordset(NULL::call_counts, $1::text::json)", [
    JSON.stringify(rows),
  ]);
  const total = (counts: CallCounts[], action: GateAction): number =>
    counts.reduce((sum, { gate }) => sum + (gate[action] ?? 0), 0);
  return new Map(
    [...groupBy(rows, ({ run_pk }) => run_pk)].map(([runPk, own]) => {
      const known = earlier.filter(({ run_pk }) => run_pk === runPk);
      const added = GATE_ACTIONS.map((action) => [action, Math.max(0, total(own, action) - total(known, action))]);
      return [runPk, Object.fromEntries(added)];
    }),
  );
}
