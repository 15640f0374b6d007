// What the gate would have done with each call of a run that has ended.
import { NotKnown } from "../engine/cel/halt.js";
import { type CallJudged, evidenceAt, judgeCall } from "../engine/judge/gate.js";
import { type Answer, Lookups } from "../engine/judge/lookups.js";
import { applyChanges, selectRows } from "../engine/judge/rows.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Evidence, LookupRequest } from "../model/evidence.js";

export type TriedCall = { call: string; tool: string } & Omit<CallJudged, "needs">;

/** Each call that wrote, or should have, is judged as if the calls before it had been let through. */
export function tryGate(
  evidence: Evidence,
  rules: RuleSet,
  answer?: Answer,
): { calls: TriedCall[]; needs: LookupRequest[] } {
  const lookups = new Lookups(evidence.lookups, answer, evidence.columns);
  const { contracts } = rules.program.forAgent(evidence.run.agent);
  const writers = new Set(evidence.changes.map(({ call }) => call));
  const gated = evidence.calls.filter(
    ({ id, tool, ok }) => ok && (writers.has(id) || contracts.get(tool)?.some(({ promisesWrites }) => promisesWrites)),
  );
  const calls = gated.map(({ id, tool }) => {
    const soFar = evidenceAt(evidence, id);
    const { needs: _needs, ...judged } = judgeCall(soFar, id, rules, rowsSoFar(soFar, lookups), { everyPolicy: true });
    return { call: id, tool, ...judged };
  });
  return { calls, needs: lookups.needs };
}

/** Rows in the middle of a run are those of its start, with its changes up to there. */
function rowsSoFar({ changes, columns }: Evidence, lookups: Lookups): Answer {
  return (request) => {
    const { table, where, at } = request;
    try {
      const start = lookups.rows({ table, where, at: "start" });
      const rows = at === "start" ? start : selectRows(applyChanges(start, table, changes), where, columns?.[table]);
      return { ...request, rows };
    } catch (error) {
      if (error instanceof NotKnown) return { ...request, error: error.why };
      throw error;
    }
  };
}
