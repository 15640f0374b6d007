// An agent that calls `verify()` learns of its wrong writes while it can still put them right.

import { groupBy } from "../lib/group.js";
import type { Evidence } from "../model/evidence.js";
import { failsRun, type Judgement, type Verdict } from "../model/verdict.js";
import type { Sql } from "../store/db.js";
import type { Assembled } from "./assemble.js";
import type { RunsContext } from "./context.js";
import { payloadsOf } from "./sql/lists.js";
import { parsed } from "./stored.js";
import type { Fenced } from "./wait.js";

/** How many of the latest `verify()` steps are read to tell which agents use it. */
const RECENT_VERIFY_STEPS = 1000;
const MAX_STEPS_READ = 10;

/**
 * Until when an open run may still put its wrong writes right, before its fail is stored and pages. An agent that
 * uses `verify()` learns of them only then. A run with an id of its own may be the first of its agent to do so.
 */
export async function repairEndsAtMs(
  { db, settings }: RunsContext,
  { run, size, assembled }: Fenced & { assembled: Assembled },
  { findings }: Verdict,
): Promise<number> {
  const failing = findings.filter(failsRun);
  if (failing.some(({ severity }) => severity === "critical")) return 0;
  const [verified] = await db.query<{ uses: boolean; atMs: number }>(
    `SELECT EXISTS (SELECT FROM (SELECT actor FROM audit_entries WHERE kind = 'verify' ORDER BY id DESC LIMIT $3) AS recent
                    WHERE actor = $2) AS uses,
       (SELECT coalesce(extract(epoch FROM max(at))::float8 * 1000, 0) FROM audit_entries WHERE run_pk = $1 AND kind = 'verify') AS "atMs"`,
    [run.pk, run.agent, RECENT_VERIFY_STEPS],
  );
  const named = assembled.parts.every(({ namedBy }) => namedBy === "run");
  const waitMs =
    verified?.uses || assembled.parts.some((part) => part.verifies)
      ? settings.repair
      : named
        ? Math.min(settings.grace, settings.repair)
        : 0;
  // The first wrong call, by the store's clock. Later calls must not put the page off for ever.
  const wrong = assembled.calls.find(({ id }) => failing.some(({ call }) => call === id));
  const wrongAtMs = size.lastSpanAtMs - (assembled.facts.endMs - (wrong?.endMs ?? assembled.facts.startMs));
  return Math.max(wrongAtMs, verified?.atMs ?? 0) + waitMs;
}

/** Tells the judge what `verify()` found missing, in those runs that have made the same call twice. */
export async function addVerifySteps(sql: Sql, runs: { runPk: number; evidence: Evidence }[]): Promise<void> {
  const repeating = new Map(
    runs.filter(({ evidence }) => repeatsIdleCall(evidence)).map((run) => [run.runPk, run.evidence]),
  );
  if (repeating.size === 0) return;
  const steps = await sql.query<{ id: number; runPk: number }>(
    `SELECT id, run_pk AS "runPk" FROM audit_entries WHERE run_pk = ANY ($1) AND kind = 'verify' ORDER BY id`,
    [[...repeating.keys()]],
  );
  for (const [runPk, own] of groupBy(steps, (step) => step.runPk)) {
    const { run } = repeating.get(runPk) as Evidence;
    for (const { id } of own.slice(0, MAX_STEPS_READ)) {
      const step = parsed<Judgement>((await payloadsOf(sql, [id])).get(id));
      const missing = step?.verdict.findings.filter(
        (finding) => finding.kind === "missing_effect" && failsRun(finding),
      );
      const calls = [...new Set(missing?.flatMap(({ call }) => call ?? []))];
      if (step && calls.length > 0)
        run.toldOfMissing = [...(run.toldOfMissing ?? []), { afterCalls: step.evidence.calls.length, calls }];
    }
  }
}

/** Whether some tool wrote nothing in one call, and something in another. */
function repeatsIdleCall({ calls, changes }: Evidence): boolean {
  const writers = new Set(changes.map(({ call }) => call));
  const writingTools = new Set(calls.filter(({ id }) => writers.has(id)).map(({ tool }) => tool));
  return calls.some(({ id, ok, tool }) => ok && !writers.has(id) && writingTools.has(tool));
}
