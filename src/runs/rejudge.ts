// Judges stored evidence again by the rules now in force. That appends revisions, and never pages.

import { PRODUCTION } from "../model/scope.js";
import type { Judgement, Verdict } from "../model/verdict.js";
import { commitVerdicts } from "./commit.js";
import type { RunsContext } from "./context.js";
import { judgeWithLookups } from "./judge.js";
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
