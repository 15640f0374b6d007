// Calls the judge, and fetches the rows that it asks for.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { LookupQuery } from "../capture/sources.js";
import { type Judged, judge } from "../engine/judge/judge.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { messageOf } from "../lib/errors.js";
import type { Evidence, Lookup, LookupRequest } from "../model/evidence.js";
import type { Scope } from "../model/scope.js";
import { nameInSource } from "../model/table-names.js";
import type { Verdict } from "../model/verdict.js";
import type { RunsContext } from "./context.js";

/** Each round follows one hop of a chain of lookups, or one branch that an earlier answer opened. */
const MAX_ROUNDS = 32;
const TURN_MS = 20;

export interface JudgeInput {
  /** Its lookups are added to. */
  evidence: Evidence;
  scope: Scope;
  rules: RuleSet;
  sources: string[];
}

export interface JudgeResult {
  verdict: Verdict;
  /** A source did not answer a lookup, and a later try may do better. */
  interrupted: boolean;
}

export async function judgeWithLookups(context: RunsContext, inputs: JudgeInput[]): Promise<JudgeResult[]> {
  const results = new Map<JudgeInput, JudgeResult>();
  const interrupted = new Set<JudgeInput>();
  let open = inputs;
  for (let round = 1; open.length > 0; round++) {
    const asked: { input: JudgeInput; request: LookupRequest }[] = [];
    let turnStart = performance.now();
    for (const input of open) {
      const { verdict, needs } = judgeSafely(context, input);
      results.set(input, { verdict, interrupted: interrupted.has(input) });
      if (round < MAX_ROUNDS) for (const request of needs) asked.push({ input, request });
      if (performance.now() - turnStart < TURN_MS) continue;
      await nextTurn();
      turnStart = performance.now();
    }
    open = [...new Set(asked.map(({ input }) => input))];
    if (open.length === 0) break;
    const answers = await context.sources
      .lookup(asked.map(({ input, request }) => queryOf(input, request)))
      .catch((error): Lookup[] => {
        context.log.warn({ err: error }, "a lookup failed");
        for (const input of open) interrupted.add(input);
        return asked.map(({ request }) => ({ ...request, error: `the source did not answer: ${messageOf(error)}` }));
      });
    for (const [index, { input, request }] of asked.entries()) {
      input.evidence.lookups.push({ ...answers[index], ...request });
    }
  }
  for (const [{ scope, evidence, rules }, result] of results) {
    result.verdict = (await context.addSuspicions?.(scope, evidence, result.verdict, rules)) ?? result.verdict;
  }
  return inputs.map((input) => results.get(input) as JudgeResult);
}

/** A request as the sources take it: they name tables with their schemas. */
export function queryOf(
  { evidence, sources }: Pick<JudgeInput, "evidence" | "sources">,
  request: LookupRequest,
): LookupQuery {
  const { startMs, endMs } = evidence.run;
  return {
    request: { ...request, table: nameInSource(request.table, evidence.run.schema) },
    sources,
    run: { startMs, endMs, changes: evidence.changes },
  };
}

/** A fault in the judge leaves one run `inconclusive`, and must not stop the queue. */
function judgeSafely({ log }: RunsContext, { evidence, rules }: JudgeInput): Judged {
  try {
    return judge(evidence, rules);
  } catch (err) {
    log.error({ err, run: evidence.run.id }, "the judge failed");
    evidence.coverage.gaps.push(`The judge failed on this run's evidence, which was set aside: ${messageOf(err)}.`);
    Object.assign(evidence, { calls: [], changes: [], lookups: [], expectation: undefined });
    return judge(evidence, rules);
  }
}
