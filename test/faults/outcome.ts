// Compares what the monitor stored and sent with what the agent is known to have done.
import { canonicalJson } from "../../src/lib/json.js";
import { sqlOnce } from "../support/postgres.js";
import { judgeOffline, planRun } from "./shop.js";

const PAGE = 2000;

/** All of a judgement but its ids and times. */
function gistOf({ verdict, evidence }) {
  const placeOf = (id) => evidence.calls.findIndex((call) => call.id === id);
  return canonicalJson({
    verdict: verdict.verdict,
    silent: verdict.silent,
    reasons: verdict.reasons,
    findings: verdict.findings.map((finding) => ({ ...finding, call: placeOf(finding.call) })),
    calls: evidence.calls.map(({ tool, args, ok, result }) => [tool, args, ok, result ?? null]),
    changes: evidence.changes.map(({ table, op, before, after, call }) => [table, op, before, after, placeOf(call)]),
  });
}

/** The latest judgement of each run that was not merged into another. */
async function* storedRuns(storeUrl: string) {
  for (let afterPk = "0"; ; ) {
    const rows = await sqlOnce(
      storeUrl,
      `SELECT pk, runs.id, revision, payload FROM runs LEFT JOIN audit_entries ON audit_entries.id = entry_id
       WHERE pk > $1 AND merged_into IS NULL ORDER BY pk LIMIT ${PAGE}`,
      [afterPk],
    );
    if (rows.length === 0) return;
    yield* rows;
    afterPk = rows.at(-1).pk;
  }
}

/** `alerted` holds run names, and `published` the last revision on the verdicts topic by run name. */
export async function compare({ seed, runs, storeUrl, alerted, published }) {
  const plans = new Map(Array.from({ length: runs }, (_, index) => [`run-${index + 1}`, index + 1]));
  const flaws = { unknown: [], differing: [], missed: [], falseAlarms: [], unpublished: [] };
  const made = { planted: 0, changes: 0 };
  for await (const { id, revision, payload } of storedRuns(storeUrl)) {
    if (!plans.has(id)) {
      flaws.unknown.push(id);
      continue;
    }
    const plan = planRun(seed, plans.get(id));
    plans.delete(id);
    const offline = judgeOffline(plan);
    made.changes += offline.evidence.changes.length;
    if (plan.planted) made.planted++;
    if (offline.verdict.verdict !== (plan.planted ? "fail" : "pass")) throw new Error(`the rules misjudge ${id}`);
    const [expected, actual] = [gistOf(offline), payload && gistOf(JSON.parse(payload))];
    if (actual !== expected) flaws.differing.push({ id, expected, actual });
    if (plan.planted && !alerted.has(id)) flaws.missed.push(id);
    if (!plan.planted && alerted.has(id)) flaws.falseAlarms.push(id);
    if (published.get(id) !== revision) flaws.unpublished.push(id);
  }
  const found = Object.entries({ ...flaws, lost: [...plans.keys()] }).filter(([, list]) => list.length > 0);
  return { made, flaws: found.map(([flaw, list]) => ({ flaw, count: list.length, examples: list.slice(0, 3) })) };
}

export async function storeCounts(storeUrl: string, queries: Record<string, string>) {
  const columns = Object.entries(queries).map(([name, from]) => `(SELECT count(*)::int FROM ${from}) AS "${name}"`);
  return (await sqlOnce(storeUrl, `SELECT ${columns.join(", ")}`))[0];
}
