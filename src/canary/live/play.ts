// One attempt: a fresh sandbox session, a conversation, and the verdicts on what it left behind.

import { messageOf } from "../../lib/errors.js";
import { failsRun } from "../../model/verdict.js";
import type { Domain, RecordedRun, Task } from "../../packs/format.js";
import { domainOf, type Pack, taskOf } from "../../packs/pack.js";
import { judgeRecorded } from "../../packs/recorded.js";
import { dependsOnRealDate, isPolicySearch } from "../benchmark.js";
import { Session, type SessionPlan } from "../sandbox/session.js";
import type { LiveSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import type { Agent, Desk, Respond } from "./agent.js";
import type { Attempt, Turn } from "./attempt.js";
import { type Budget, SpendingLimit } from "./budget.js";
import type { Means, Model } from "./model.js";
import { answerRubric, userTurn } from "./model-roles.js";

export interface Cast {
  pack: Pack;
  settings: LiveSettings;
  agent: Agent;
  user: Model;
  judge: Model;
  budget: Budget;
  signal: AbortSignal;
}

class CallLimit extends Error {}

/** A passing system error gives an attempt with the outcome `error`. What should stop the whole run is thrown. */
export async function playAttempt(cast: Cast, reference: RecordedRun, id: string): Promise<Attempt> {
  const { pack, settings, budget } = cast;
  const task = taskOf(pack, reference);
  const attempt: Attempt = {
    id,
    task: task.id,
    domain: task.domain,
    kind: "live",
    outcome: "error",
    calls: [],
    findings: [],
    rubrics: [],
    wrote: false,
    realDate: dependsOnRealDate(reference),
    conversation: [],
    usage: [],
  };
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, settings.attemptTimeout);
  cast.signal.addEventListener("abort", abort);
  const means = { pay: budget.payerFor(id), signal: stop.signal };
  try {
    cast.signal.throwIfAborted();
    const plan = sessionPlan(domainOf(pack, task), task, reference, settings);
    await Session.with(settings.sandbox, plan, (session) => inSession(cast, task, session, attempt, means));
    for (const question of (task.rubrics ?? []).map(String)) {
      attempt.rubrics.push({ question, pass: await answerRubric(cast.judge, attempt.reply ?? "", question, means) });
    }
    attempt.outcome = attempt.official?.pass && attempt.rubrics.every(({ pass }) => pass) ? "pass" : "fail";
  } catch (error) {
    cast.signal.throwIfAborted();
    if (error instanceof SpendingLimit || (error instanceof SystemError && error.lasting)) throw error;
    attempt.error = stop.signal.aborted
      ? { source: "time", message: `the attempt took longer than attemptTimeout (${settings.attemptTimeout / 1000} s)` }
      : { source: error instanceof SystemError ? error.source : "unknown", message: messageOf(error) };
  } finally {
    clearTimeout(timer);
    cast.signal.removeEventListener("abort", abort);
  }
  return { ...attempt, usage: budget.usageOf(id) };
}

function sessionPlan(domain: Domain, task: Task, reference: RecordedRun, { policies }: LiveSettings): SessionPlan {
  const sources = domain.policies.map(({ name, text }) => ({ name, snippets: [text] }));
  const calls = reference.calls.map(({ tool, args }) => ({ tool, parameters: args }));
  return {
    scenario: domain.scenario as string,
    config: {
      data_patch: task.rows,
      golden_test_case: { tool_interactions: calls },
      ...(policies === "search" ? { sources } : {}),
    },
    tools: domain.tools.map(({ name }) => name).filter((name) => policies === "search" || !isPolicySearch(name)),
    keyColumns: (table) => domain.tables[table]?.key ?? ["id"],
  };
}

async function inSession(cast: Cast, task: Task, session: Session, attempt: Attempt, means: Means): Promise<void> {
  const { pack, settings } = cast;
  // Before anything is paid for.
  if (task.goldenHash && (await session.effects()).golden_db_hash !== task.goldenHash) {
    throw new SystemError("sandbox", "the sandbox's reference state is not the pack's. Are both of the same release?");
  }
  const domain = domainOf(pack, task);
  const policies =
    settings.policies === "prompt" ? domain.policies.map(({ name, text }) => `# ${name}\n\n${text}`) : [];
  let calls = 0;
  const desk: Desk = {
    ...means,
    instructions: [domain.instructions, ...policies].join("\n\n"),
    tools: await session.tools(),
    async call(tool, args) {
      means.signal.throwIfAborted();
      if (++calls > settings.maxCalls) throw new CallLimit(`this attempt has had its ${settings.maxCalls} calls`);
      return session.call(tool, args);
    },
  };
  attempt.calls = session.calls;
  attempt.ending = await cast.agent
    .converse(desk, (respond) => talk(cast, task, respond, attempt.conversation, means))
    .catch((error) => (error instanceof CallLimit ? ("call-limit" as const) : Promise.reject(error)));
  attempt.reply = attempt.conversation.findLast(({ role }) => role === "assistant")?.content;

  const effects = await session.effects();
  attempt.official = { pass: effects.result_db_hash === effects.golden_db_hash, diff: effects.diff };
  attempt.wrote = session.changesBetween(effects.initial_db_state, effects.result_db_state).length > 0;
  const { verdict, findings } = judgeRecorded(pack, attempt, "answer-key").verdict;
  attempt.verdict = verdict;
  attempt.findings = findings.filter(failsRun).map(({ kind, message }) => ({ kind, message }));
}

async function talk(
  { user, settings }: Cast,
  task: Task,
  respond: Respond,
  conversation: Turn[],
  means: Means,
): Promise<Attempt["ending"]> {
  let message = task.query ?? undefined;
  for (let turn = 0; message !== undefined; turn++) {
    if (turn > settings.maxTurns) return "turn-limit";
    conversation.push({ role: "user", content: message });
    const { reply, done } = await respond(conversation);
    conversation.push({ role: "assistant", content: reply });
    message = done ? undefined : await userTurn(user, task.userContext ?? "", conversation, means);
  }
  return "done";
}
