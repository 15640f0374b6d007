// The check before "done": judges a run as if it ended now, while its agent can still act. It never alerts.
import { setTimeout as sleep } from "node:timers/promises";
import { appendAudit } from "../audit/entries.js";
import type { VerifyReply, VerifyRequest } from "../model/requests.js";
import { type Scope, scopeKind } from "../model/scope.js";
import type { Monitor } from "../service/monitor.js";
import { label } from "../store/db.js";
import { measureRuns, type RunRow, runsOfTraces } from "../store/runs.js";
import { adviceFor } from "./advice.js";
import type { Assembled } from "./assemble.js";
import { decide } from "./decide.js";
import { evidenceOf } from "./evidence.js";
import { loadRuns } from "./load.js";
import { UNKNOWN_AGENT } from "./parts.js";
import { rulesFor } from "./rules-in-force.js";

const POLL_MS = 20;
const MAX_POLL_MS = 250;
/** Kept back from the timeout, so that the caller still hears which step was too slow. */
const ANSWER_MS = 100;

export async function verifyRun(monitor: Monitor, scope: Scope, request: VerifyRequest): Promise<VerifyReply> {
  const deadline = Date.now() + Math.max(request.timeoutMs - ANSWER_MS, request.timeoutMs / 2);
  let found = await findRun(monitor, scope, request);
  for (let pollMs = POLL_MS; !hasCalls(found?.assembled, request.calls); pollMs = Math.min(pollMs * 1.5, MAX_POLL_MS)) {
    if (Date.now() >= deadline) return inconclusive("The spans of this run's calls did not reach the monitor in time.");
    await sleep(Math.min(pollMs, deadline - Date.now()));
    found = await findRun(monitor, scope, request);
  }

  const sources = monitor.sources.namesFor(scopeKind(scope), (found?.assembled ?? callless(request)).facts.agent);
  const seenThroughMs = Date.now();
  const passed = await Promise.all(
    sources.map((name) => monitor.sources.fence(name, Math.max(deadline - Date.now(), 1))),
  );
  const behind = sources.filter((_, index) => !passed[index]);
  // The first reading came before the fence, and may lack changes.
  found = await findRun(monitor, scope, request);

  const assembled = found?.assembled ?? callless(request);
  if (request.expectation) assembled.expectation = monitor.redactor.expectation(request.expectation);
  const [evidence] = await evidenceOf(monitor, [
    { scope, assembled, ending: "signalled", sources, seenThroughMs, behind },
  ]);
  if (!evidence) throw new Error("one case gives one evidence");
  const rules = await rulesFor(monitor, scope, evidence.run.agent);
  const [decision] = await decide(monitor, [{ evidence, rules, sources, schema: assembled.schema }]);
  if (!decision) throw new Error("one question gives one decision");
  const { verdict } = decision;

  await appendAudit(monitor.db, [
    { kind: "verify", scope, runPk: found?.run.pk, actor: evidence.run.agent, payload: { verdict, evidence } },
  ]);
  if (verdict.verdict === "pending") return inconclusive("A tool of this run may still commit its write.");
  const reply = { verdict: verdict.verdict, findings: verdict.findings, reasons: verdict.reasons };
  return { ...reply, advice: adviceFor(reply) };
}

async function findRun(
  monitor: Monitor,
  scope: Scope,
  { traceId, runId, calls }: VerifyRequest,
): Promise<{ run: RunRow; assembled: Assembled } | undefined> {
  const runs = (await runsOfTraces(monitor.db, [traceId])).filter(
    (run) => run.scope === scope && !run.archived && (runId === undefined || run.name === label(runId)),
  );
  const sizes = await measureRuns(
    monitor.db,
    runs.map(({ pk }) => pk),
  );
  for (const run of runs) {
    const size = sizes.get(run.pk);
    const [assembled] = size ? await loadRuns(monitor, [{ run, size }]) : [];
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
