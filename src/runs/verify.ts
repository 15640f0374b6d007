// The check before "done": judges a run as if it ended now, while its agent can still act. It never alerts.

import { setTimeout as sleep } from "node:timers/promises";
import { appendAudit } from "../audit/entries.js";
import { adviceFor } from "../engine/judge/advice.js";
import { backoffMs } from "../lib/backoff.js";
import type { VerifyReply, VerifyRequest } from "../model/requests.js";
import { type Scope, scopeKind } from "../model/scope.js";
import { label } from "../store/db.js";
import type { Assembled } from "./assemble.js";
import type { RunsContext } from "./context.js";
import { evidenceOf, SourceViews } from "./evidence.js";
import { judgeWithLookups } from "./judge.js";
import { loadRuns } from "./load.js";
import { UNKNOWN_AGENT } from "./parts.js";
import { addVerifySteps } from "./repairs.js";
import { rulesFor } from "./rules-in-force.js";
import { type RunRow, runsOfTraces } from "./sql/runs.js";
import { measureRuns } from "./sql/sizes.js";

const POLL = { firstMs: 20, maxMs: 250, factor: 1.5 };
/** Kept back from the timeout, so that the caller still hears which step was too slow. */
const ANSWER_MS = 100;

/** What the request holds is stored as it is given, so redact it first. */
export async function verifyRun(context: RunsContext, scope: Scope, request: VerifyRequest): Promise<VerifyReply> {
  const deadline = Date.now() + Math.max(request.timeoutMs - ANSWER_MS, request.timeoutMs / 2);
  let found = await findRun(context, scope, request);
  for (let polls = 0; !hasCalls(found?.assembled, request.calls); polls++) {
    if (Date.now() >= deadline) return inconclusive("The spans of this run's calls did not reach the monitor in time.");
    await sleep(Math.min(backoffMs(polls, POLL), deadline - Date.now()));
    found = await findRun(context, scope, request);
  }

  const sources = context.sources.namesFor(scopeKind(scope), (found?.assembled ?? callless(request)).facts.agent);
  const seenThroughMs = Date.now();
  const passed = await Promise.all(
    sources.map((name) => context.sources.fence(name, Math.max(deadline - Date.now(), 1))),
  );
  const behind = sources.filter((_, index) => !passed[index]);
  // The first reading came before the fence, and may lack changes.
  found = await findRun(context, scope, request);

  const assembled = found?.assembled ?? callless(request);
  assembled.expectation = request.expectation ?? assembled.expectation;
  assembled.facts.reply = request.reply ?? assembled.facts.reply;
  if (request.messages) assembled.conversation = { messages: request.messages };
  const views = new SourceViews(context.sources);
  const [evidence] = await evidenceOf(
    context,
    [{ scope, assembled, ending: "signalled", sources, seenThroughMs, behind }],
    views,
  );
  if (!evidence) throw new Error("one run gives one evidence");
  if (found) await addVerifySteps(context.db, [{ runPk: found.run.pk, evidence }]);
  const rules = await rulesFor(context, scope, evidence.run.agent);
  const [result] = await judgeWithLookups(context, [{ scope, evidence, rules, sources }], views);
  if (!result) throw new Error("one input gives one result");
  const { verdict } = result;

  await appendAudit(context.db, [
    { kind: "verify", scope, runPk: found?.run.pk, actor: evidence.run.agent, payload: { verdict, evidence } },
  ]);
  if (verdict.verdict === "pending") return inconclusive("A tool of this run may still commit its write.");
  const reply = { verdict: verdict.verdict, findings: verdict.findings, reasons: verdict.reasons };
  return { ...reply, advice: adviceFor(reply) };
}

async function findRun(
  context: RunsContext,
  scope: Scope,
  { traceId, runId, calls }: VerifyRequest,
): Promise<{ run: RunRow; assembled: Assembled } | undefined> {
  const runs = (await runsOfTraces(context.db, [traceId])).filter(
    (run) => run.scope === scope && !run.archived && (runId === undefined || run.name === label(runId)),
  );
  const sizes = await measureRuns(
    context.db,
    runs.map(({ pk }) => pk),
  );
  for (const run of runs) {
    const size = sizes.get(run.pk);
    const [assembled] = size ? await loadRuns(context, [{ run, size }]) : [];
    if (assembled && hasCalls(assembled, calls)) return { run, assembled };
  }
  return undefined;
}

function hasCalls(assembled: Assembled | undefined, spanIds: string[]): boolean {
  return spanIds.every((id) => assembled?.parts.some((part) => part.callOfSpan.has(id)));
}

/** A run that has made no call has sent no span, and can still break a rule by what it left undone. */
function callless({ traceId, runId, agent }: VerifyRequest): Assembled {
  const nowMs = Date.now();
  return {
    facts: { id: runId ?? traceId, agent: label(agent ?? UNKNOWN_AGENT), startMs: nowMs, endMs: nowMs, failed: false },
    parts: [],
    calls: [],
    changes: [],
    gaps: [],
    incomplete: false,
  };
}

function inconclusive(reason: string): VerifyReply {
  const reply = { verdict: "inconclusive" as const, findings: [], reasons: [reason] };
  return { ...reply, advice: adviceFor(reply) };
}
