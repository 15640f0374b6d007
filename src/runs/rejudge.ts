// Judges stored evidence again by the rules now in force. That appends revisions, and never pages.

import type { LookupAnswer } from "../capture/lookup.js";
import { isolating, piecesOf } from "../lib/group.js";
import type { ColumnTypes } from "../model/column-type.js";
import type { Evidence, Lookup, LookupRequest } from "../model/evidence.js";
import { PRODUCTION, type Scope, scopeKind } from "../model/scope.js";
import type { Judgement, Verdict } from "../model/verdict.js";
import { commitVerdicts } from "./commit.js";
import type { RunsContext } from "./context.js";
import { addColumnTypes, SourceViews } from "./evidence.js";
import { judgeWithLookups, queryMaker } from "./judge.js";
import { schemaOfRun } from "./schema.js";
import { settledRuns } from "./sql/verdicts.js";

const PAGE = 100;

export interface Rejudged {
  judged: number;
  revised: number;
  /** Runs that keep their verdict, mostly since their evidence has expired or was erased. */
  skipped: number;
  next: number | null;
}

/** One page of the runs that started since a time. */
export async function rejudge(context: RunsContext, actor: string, since: Date, afterPk: number): Promise<Rejudged> {
  const { runs: page, more } = await settledRuns(context.db, { since, afterPk, limit: PAGE });
  const stored = page.flatMap(({ payload, ...run }) => (payload ? [{ run, payload }] : []));
  let [judged, revised] = [0, 0];
  const rejudgeSome = async (some: typeof stored): Promise<void> => {
    const inputs = [];
    for (const { run, payload } of some) {
      const { evidence }: Judgement = JSON.parse(payload);
      evidence.run.schema = await schemaOfRun(context.db, run.pk, evidence);
      const sources = context.sources.namesFor("production", evidence.run.agent);
      inputs.push({ run, scope: PRODUCTION, evidence, rules: context.rules.current, sources });
    }
    const results = await judgeWithLookups(context, inputs);
    if (results.some(({ interrupted }) => interrupted)) throw new Error("a watched database did not answer a lookup");
    // A new `within` window cannot close on evidence that was fenced before it, so that run keeps its verdict.
    const reached = inputs
      .map(({ run, evidence }, index) => ({
        run,
        evidence,
        verdict: results[index]?.verdict as Verdict,
        settled: true,
      }))
      .filter(({ verdict }) => verdict.verdict !== "pending");
    revised += await commitVerdicts(context, reached, { rejudged: true, actor });
    judged += reached.length;
  };
  for (const piece of piecesOf(stored, context.settings.maxBytes, ({ payload }) => payload.length)) {
    await isolating(piece, rejudgeSome, (_, error) => Promise.reject(error));
  }
  return {
    judged,
    revised,
    skipped: page.length - judged,
    next: more ? (page.at(-1)?.pk ?? null) : null,
  };
}

/** Answers a draft's lookups for a stored run. */
export async function lookUpFor(
  context: RunsContext,
  run: { pk: number; scope: Scope },
  evidence: Evidence,
  requests: LookupRequest[],
): Promise<{ lookups: Lookup[]; columns?: ColumnTypes }> {
  evidence.run.schema = await schemaOfRun(context.db, run.pk, evidence);
  const sources = context.sources.namesFor(scopeKind(run.scope), evidence.run.agent);
  const queryOf = queryMaker({ evidence, sources });
  const queries = requests.map((request) => ({ ...queryOf(request), orPresent: true }));
  const answers: LookupAnswer[] = await context.sources.lookup(queries);
  const tables = requests.map(({ table }) => table);
  addColumnTypes(evidence, await new SourceViews(context.sources).of(sources), tables);
  return {
    lookups: answers.map(({ trimmed: _, ...answer }, index) => ({ ...answer, ...requests[index] })),
    columns: evidence.columns,
  };
}
