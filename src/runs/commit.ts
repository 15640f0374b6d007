// Stores verdicts, their audit entries and their alerts in one commit.

import { hash } from "node:crypto";
import { appendAudit } from "../audit/entries.js";
import type { Evidence } from "../model/evidence.js";
import { isSuspicion } from "../model/suspect.js";
import type { Judgement, Verdict, VerdictEvent } from "../model/verdict.js";
import { label, type Sql } from "../store/db.js";
import { replaceCallCounts } from "./call-counts.js";
import type { RunsContext } from "./context.js";
import type { RunRow } from "./sql/runs.js";
import { evidenceVersion, measureRuns, type RunSize } from "./sql/sizes.js";
import { lockRuns, noteBrokenRules, replaceFindings, updateRuns } from "./sql/verdicts.js";

export interface Reached {
  run: RunRow;
  /** The evidence as it was measured before it was read. Absent where it was read from an earlier verdict. */
  size?: RunSize;
  evidence: Evidence;
  verdict: Verdict;
  /** The ids of the rules that applied. */
  applied?: string[];
  /** The tools that were on offer. */
  offers?: string[];
  /** Nothing is left to wait for. */
  settled: boolean;
}

export interface CommitOptions {
  rejudged: boolean;
  actor?: string;
  /** Runs last in the transaction. `stale` holds the runs that changed while they were judged. */
  finish?(tx: Sql, stale: Set<number>): Promise<void>;
}

/** Gives the number of new revisions. A verdict is dropped if its run's evidence or revision has moved on. */
export async function commitVerdicts(
  context: RunsContext,
  reached: Reached[],
  options: CommitOptions,
): Promise<number> {
  const events = await context.db.transaction(async (tx) => {
    const stale = await findStale(tx, reached);
    const events = await store(
      tx,
      context,
      reached.filter(({ run }) => !stale.has(run.pk)),
      options,
    );
    await options.finish?.(tx, stale);
    return events;
  });
  if (events.length > 0) context.afterVerdicts(events);
  return events.length;
}

async function findStale(tx: Sql, reached: Reached[]): Promise<Set<number>> {
  if (reached.length === 0) return new Set();
  const pks = reached.map(({ run }) => run.pk);
  const revisions = await lockRuns(tx, pks);
  const sizes = await measureRuns(tx, pks);
  const moved = ({ run, size }: Reached): boolean => {
    const now = sizes.get(run.pk);
    return (
      revisions.get(run.pk) !== run.revision || (!!size && (!now || evidenceVersion(now) !== evidenceVersion(size)))
    );
  };
  return new Set(reached.filter(moved).map(({ run }) => run.pk));
}

async function store(
  tx: Sql,
  context: RunsContext,
  reached: Reached[],
  options: CommitOptions,
): Promise<VerdictEvent[]> {
  const all = reached.map((one) => ({ ...one, row: described(one), fingerprint: fingerprintOf(one) }));
  const revised = all.filter((one) => isNews(one, one.fingerprint));
  const entryIds = await appendAudit(
    tx,
    revised.map(({ run, verdict, evidence }) => ({
      kind: "verdict",
      scope: run.scope,
      runPk: run.pk,
      actor: options.actor ?? "writewatch",
      payload: { revision: run.revision + 1, verdict, evidence } satisfies Judgement,
    })),
  );
  const gated = await replaceCallCounts(tx, context.rules.current, revised);
  const judgedAt = new Date();
  const events = revised.map(
    ({ run, row, verdict, evidence, fingerprint, size, applied, offers }, index): VerdictEvent => {
      const revision = run.revision + 1;
      const { silent } = verdict;
      Object.assign(row, {
        verdict: verdict.verdict,
        silent,
        suspect: verdict.findings.some(isSuspicion),
        revision,
        fingerprint,
        entry_id: entryIds[index],
        judged_at: judgedAt,
      });
      return {
        runPk: run.pk,
        runId: run.id,
        scope: run.scope,
        agent: row.agent,
        agentVersion: row.agent_version ?? undefined,
        schema: evidence.run.schema,
        tools: row.tools,
        applied: run.settled_version === null && row.settled_version !== null ? applied : undefined,
        evidence: options.rejudged ? undefined : evidence,
        offers,
        gated: gated.get(run.pk),
        traceIds: size?.traceIds ?? [...new Set(evidence.calls.flatMap(({ traceId }) => traceId ?? []))],
        revision,
        previous: run.verdict,
        verdict,
        rejudged: options.rejudged,
      };
    },
  );
  await updateRuns(
    tx,
    all.map(({ row }) => row),
  );
  await replaceFindings(tx, events);
  await noteBrokenRules(tx, events);
  if (events.length > 0) await context.withVerdicts(tx, events);
  return events;
}

/** The run's row, brought up to date with its evidence. */
function described({ run, size, evidence, settled }: Reached): RunRow {
  if (!size) return { ...run };
  const facts = evidence.run;
  return {
    ...run,
    agent: facts.agent,
    agent_version: facts.agentVersion ? label(facts.agentVersion) : null,
    started_at: new Date(facts.startMs),
    ended_at: new Date(facts.endMs),
    tools: [...new Set(evidence.calls.map(({ tool }) => label(tool)))],
    call_count: evidence.calls.length,
    change_count: evidence.changeCounts?.reduce((sum, { rows }) => sum + rows, 0) ?? evidence.changes.length,
    settled_version: settled ? evidenceVersion(size) : null,
  };
}

/** Changes with the verdict and with the run's own evidence, and not with the time or with others' spans. */
function fingerprintOf({ verdict, evidence }: Reached): string {
  const { run, calls, changes, messages } = evidence;
  // An open run's later calls are no news while its findings stay the same.
  const parts =
    run.ending === "open"
      ? [verdict.verdict, verdict.findings]
      : [{ ...verdict, recheckAtMs: 0 }, run, calls.length, changes.length, ...(messages ? [messages.length] : [])];
  return hash("sha1", JSON.stringify(parts), "base64url");
}

/** `pending` is stored only to withdraw an earlier verdict. A fail stands until the run has ended again. */
function isNews({ run, verdict }: Reached, fingerprint: string): boolean {
  if (verdict.verdict === "pending") return run.verdict !== "pending" && run.verdict !== "fail";
  return fingerprint !== run.fingerprint;
}
