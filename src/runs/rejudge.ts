// Judges stored evidence again by the rules now in force. That appends revisions, and never pages.

import type { Evidence, Lookup, LookupRequest } from "../model/evidence.js";
import { PRODUCTION, type Scope, scopeKind } from "../model/scope.js";
import type { Judgement, Verdict } from "../model/verdict.js";
import { commitVerdicts } from "./commit.js";
import type { RunsContext } from "./context.js";
import { judgeWithLookups, queryOf } from "./judge.js";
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
  const page = await settledRuns(context.db, { since, afterPk, limit: PAGE });
  const stored = page.flatMap(({ payload, ...run }) =>
    payload ? [{ run, ...(JSON.parse(payload) as Judgement) }] : [],
  );
  for (const { run, evidence } of stored) evidence.run.schema = await schemaOfRun(context.db, run.pk, evidence);
  const results = await judgeWithLookups(
    context,
    stored.map(({ evidence }) => ({
      scope: PRODUCTION,
      evidence,
      rules: context.rules.current,
      sources: context.sources.namesFor("production", evidence.run.agent),
    })),
  );
  if (results.some(({ interrupted }) => interrupted)) throw new Error("a watched database did not answer a lookup");
  // A new `within` window cannot close on evidence that was fenced before it, so that run keeps its verdict.
  const reached = stored
    .map(({ run, evidence }, index) => ({
      run,
      evidence,
      verdict: results[index]?.verdict as Verdict,
      settled: true,
    }))
    .filter(({ verdict }) => verdict.verdict !== "pending");
  return {
    judged: reached.length,
    revised: await commitVerdicts(context, reached, { rejudged: true, actor }),
    skipped: page.length - reached.length,
    next: page.length === PAGE ? (page.at(-1)?.pk ?? null) : null,
  };
}

/** Answers a draft's lookups for a stored run. */
export async function lookUpFor(
  context: RunsContext,
  run: { pk: number; scope: Scope },
  evidence: Evidence,
  requests: LookupRequest[],
): Promise<Lookup[]> {
  evidence.run.schema = await schemaOfRun(context.db, run.pk, evidence);
  const sources = context.sources.namesFor(scopeKind(run.scope), evidence.run.agent);
  const queries = requests.map((request) => ({ ...queryOf({ evidence, sources }, request), orPresent: true }));
  return (await context.sources.lookup(queries)).map((answer, index) => ({ ...answer, ...requests[index] }));
}
