// Calls the judge, and fetches the rows that it asks for.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { LookupAnswer, LookupQuery } from "../capture/lookup.js";
import { type Judged, judge } from "../engine/judge/judge.js";
import { type Scouted, scoutLookups } from "../engine/judge/scout.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { messageOf } from "../lib/errors.js";
import { SNAPSHOTS } from "../model/change.js";
import type { Evidence, LookupRequest } from "../model/evidence.js";
import type { Scope } from "../model/scope.js";
import { nameInSource } from "../model/table-names.js";
import type { RunsContext } from "./context.js";
import { addColumnTypes, SourceViews } from "./evidence.js";

/** Each round follows one hop of a chain of lookups, or one branch that an earlier answer opened. */
const MAX_ROUNDS = 32;
const MAX_SCOUTED_ROUNDS = 8;
const TURN_MS = 20;
/** Synchronised clocks differ by less than this. */
const CLOCK_TOLERANCE_MS = 250;

export interface JudgeInput {
  /** Its lookups are added to. */
  evidence: Evidence;
  scope: Scope;
  rules: RuleSet;
  sources: string[];
}

export interface JudgeResult extends Omit<Judged, "needs"> {
  /** A source did not answer a lookup, and a later try may do better. */
  interrupted: boolean;
}

/** The rows that these runs look up are too many to hold at once. Judge fewer runs at a time. */
export class TooHeavy extends Error {}

export async function judgeWithLookups(
  context: RunsContext,
  inputs: JudgeInput[],
  views: SourceViews = new SourceViews(context.sources),
): Promise<JudgeResult[]> {
  const results = new Map<JudgeInput, JudgeResult>();
  const interrupted = new Set<JudgeInput>();
  const scouts = new Map<JudgeInput, Scouted | undefined>();
  let bytesLeft = context.settings.maxBytes;
  let open = inputs;
  for (let round = 1; open.length > 0; round++) {
    const asked: { input: JudgeInput; request: LookupRequest }[] = [];
    let turnStart = performance.now();
    for (const input of open) {
      const scouted = results.has(input) || round > MAX_SCOUTED_ROUNDS ? undefined : scout(input, scouts.get(input));
      let needs = scouted?.needs ?? [];
      scouts.set(input, scouted);
      if (needs.length === 0) {
        const { needs: missing, ...judged } = judgeSafely(context, input);
        results.set(input, { ...judged, interrupted: interrupted.has(input) });
        needs = missing;
      }
      if (round < MAX_ROUNDS) for (const request of needs) asked.push({ input, request });
      if (performance.now() - turnStart < TURN_MS) continue;
      await nextTurn();
      turnStart = performance.now();
    }
    open = [...new Set(asked.map(({ input }) => input))];
    if (open.length === 0) break;

    const queryOf = new Map(open.map((input) => [input, queryMaker(input)]));
    const queries = asked.map(({ input, request }) => queryOf.get(input)?.(request) as LookupQuery);
    const answers: LookupAnswer[] = await context.sources.lookup(queries).catch((error) => {
      context.log.warn({ err: error }, "a lookup failed");
      for (const input of open) interrupted.add(input);
      return asked.map(({ request }) => ({ ...request, error: `the source did not answer: ${messageOf(error)}` }));
    });
    for (const [index, { input, request }] of asked.entries()) {
      const { rows, error, trimmed } = answers[index] as LookupAnswer;
      if (bytesLeft >= 0) bytesLeft -= JSON.stringify(rows ?? null).length;
      // What a run is told must not depend on the runs beside it.
      if (inputs.length > 1 && (trimmed || bytesLeft < 0)) throw new TooHeavy();
      const answer =
        bytesLeft < 0 ? { error: "the run's lookups are over runs.maxBytes" } : rows ? { rows } : { error };
      input.evidence.lookups.push({ ...request, ...answer });
      addColumnTypes(input.evidence, await views.of(input.sources), [request.table]);
    }
  }
  for (const [{ scope, evidence, rules }, result] of results) {
    result.verdict = (await context.addSuspicions?.(scope, evidence, result.verdict, rules)) ?? result.verdict;
  }
  return inputs.map((input) => results.get(input) as JudgeResult);
}

/** Words a run's requests as the sources take them: they name tables with their schemas. */
export function queryMaker({
  evidence,
  sources,
}: Pick<JudgeInput, "evidence" | "sources">): (request: LookupRequest) => LookupQuery {
  const { startMs, endMs, schema } = evidence.run;
  const inSource = <T extends { table: string }>(item: T): T => ({ ...item, table: nameInSource(item.table, schema) });
  const changes = schema ? evidence.changes.map(inSource) : evidence.changes;
  const run = { startMs, endMs, changes, skewMs: skewOf(evidence) };
  return (request) => ({ request: inSource(request), sources, run });
}

/** A call commits between its start and its end. Where none of a run's did, the two clocks differ. */
function skewOf({ calls, changes }: Evidence): number | undefined {
  const byId = new Map(calls.map((call) => [call.id, call]));
  let [sinceEnd, beforeStart, most, least] = [Infinity, Infinity, Infinity, -Infinity];
  for (const { source, call: id, committedAtMs } of changes) {
    const call = source === SNAPSHOTS ? undefined : byId.get(id ?? "");
    if (!call) continue;
    sinceEnd = Math.min(sinceEnd, committedAtMs - call.endMs);
    beforeStart = Math.min(beforeStart, call.startMs - committedAtMs);
    most = Math.min(most, committedAtMs - call.startMs);
    least = Math.max(least, committedAtMs - call.endMs);
  }
  if (sinceEnd === Infinity) return undefined;
  return sinceEnd > CLOCK_TOLERANCE_MS ? most : beforeStart > CLOCK_TOLERANCE_MS ? least : undefined;
}

function scout({ evidence, rules }: JudgeInput, earlier: Scouted | undefined): Scouted | undefined {
  try {
    return rules.lookupTables.length > 0 ? scoutLookups(evidence, rules, earlier) : undefined;
  } catch {
    // Judging meets the same fault, and reports it.
    return undefined;
  }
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
