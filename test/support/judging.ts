// Short runs for tests of the judge.
import { judge } from "../../src/engine/judge/judge.js";
import { applyChanges, selectRows } from "../../src/engine/judge/rows.js";
import { compileRules } from "../../src/engine/rules/rule-set.js";
import { recordedEvidence } from "../../src/packs/recorded.js";

export const insert = (table, after) => ({ table, op: "insert", key: { id: after.id }, before: null, after });
export const remove = (table, before) => ({ table, op: "delete", key: { id: before.id }, before, after: null });
export const update = (table, before, set) => ({
  table,
  op: "update",
  key: { id: before.id },
  before,
  after: { ...before, ...set },
});

export const call = (tool, changes = [], more = {}) => ({ tool, args: {}, result: {}, ok: true, changes, ...more });

export const rulesOf = (text) => compileRules(text ? [{ path: "rules.yaml", text }] : []);

/** Complete evidence of some calls. `run` and `coverage` are laid over it, and `edit` may change the rest. */
export function story(calls, { run = {}, coverage = {}, expectation = undefined, edit = (_evidence) => {} } = {}) {
  const evidence = { ...recordedEvidence({ id: "run", calls }, "support"), expectation };
  Object.assign(evidence.run, run);
  Object.assign(evidence.coverage, coverage);
  edit(evidence);
  return evidence;
}

/** Judges in rounds, as the monitor does, with lookups answered from the starting rows. */
export function verdictOf(evidence, text = "", rows = {}) {
  const rules = rulesOf(text);
  for (;;) {
    const { verdict, needs } = judge(evidence, rules);
    if (needs.length === 0) return verdict;
    for (const request of needs) {
      const start = rows[request.table] ?? [];
      const state = request.at === "start" ? start : applyChanges(start, request.table, evidence.changes);
      evidence.lookups.push({ ...request, rows: selectRows(state, request.where) });
    }
  }
}

/** The verdict, and each finding as "kind column (marks)". */
export function gist({ verdict, findings }) {
  const words = ({ kind, column, mended, shadow }) => [kind, column, mended && "(mended)", shadow && "(shadow)"];
  return [verdict, ...findings.map((finding) => words(finding).filter(Boolean).join(" "))];
}
