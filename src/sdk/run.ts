import { randomUUID } from "node:crypto";
import type { Expectation } from "../model/expectation.js";
import { ATTRIBUTE } from "../model/protocol.js";
import type { VerifyReply } from "../model/requests.js";
import type { RunState } from "./context.js";
import { Conversation, MAX_MESSAGE_CHARS } from "./conversation.js";
import type { Delivery } from "./delivery.js";
import type { Gate } from "./gate/gate.js";
import { type Histories, History } from "./gate/history.js";
import { orAfter } from "./outbox.js";
import type { Database } from "./pg/routing.js";
import { errorText, toJson } from "./serialize.js";
import type { StartSpan } from "./spans.js";

export interface RunOptions {
  /** Default: the conversation, else a new UUID. */
  id?: string;
  /** Without an `id`, this is one turn of a longer run, which ends when the conversation goes quiet. */
  conversation?: string;
  agent?: string;
  version?: string;
  /** The changes that the run must make, where the application knows them. */
  expect?: Expectation;
  /** The schema of the run's tables, where it is not `public`. */
  schema?: string;
  /** Says from its first call that the run will `verify`. Default: whether a run of this agent has done so here. */
  verifies?: boolean;
}

export interface Run {
  /** The run's id at the monitor. */
  readonly id: string;
  readonly traceId: string;
  /** Sets or replaces the expectation. */
  expect(expectation: Expectation): void;
  /** Records what the agent said last. A body that returns a string need not. */
  reply(text: string): void;
  /** Records a turn of the conversation, at this place among the calls. The reply counts as the last one. */
  message(role: "user" | "assistant", text: string): void;
  /**
   * Judges the calls that have ended, as if the run ended now with `reply`. It never throws.
   * Defaults: what `run.reply` was given, and 5 seconds.
   */
  verify(options?: { reply?: string; timeoutMs?: number }): Promise<VerifyReply>;
}

export interface Runtime {
  agent: string;
  version?: string;
  startSpan: StartSpan;
  delivery: Delivery;
  /** Whether this process marks its writes. */
  marksWrites: boolean;
  /** The agents that have called `verify`. */
  verifyingAgents: Set<string>;
  /** The name of every tool that has been wrapped. */
  tools: Set<string>;
  /** The pool or client that was wrapped first. */
  database?: Database;
  /** Once a tool is gated. */
  histories?: Histories;
  gate?: Promise<Gate>;
  loadedGate?: Gate;
  explainErrors: boolean;
}

const MAX_VERIFY_MS = 60_000;

export async function watchRun<T>(runtime: Runtime, options: RunOptions, body: (run: Run) => T): Promise<Awaited<T>> {
  const { conversation, agent = runtime.agent } = options;
  const isTurn = !options.id && Boolean(conversation);
  const id = options.id || conversation || randomUUID();
  const isNamed = Boolean(options.id || conversation);
  const said = new Conversation();
  const state: RunState = {
    id,
    isNamed,
    agent,
    version: options.version ?? runtime.version,
    schema: options.schema,
    history: isNamed ? runtime.histories?.of(agent, id, Date.now()) : runtime.histories && new History(Date.now()),
    messages: () => said.messages(),
    calls: new Map(),
    identity: {
      [ATTRIBUTE.runId]: isTurn ? undefined : id,
      [ATTRIBUTE.runSchema]: options.schema,
      [ATTRIBUTE.runVerifies]: (options.verifies ?? runtime.verifyingAgents.has(agent)) || undefined,
      [ATTRIBUTE.agentName]: agent,
      "gen_ai.conversation.id": conversation,
      "gen_ai.agent.version": options.version ?? runtime.version,
    },
  };
  const span = runtime.startSpan(`invoke_agent ${agent}`, {
    ...state.identity,
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": agent,
  });
  let expectation = options.expect;
  let reply: unknown;
  const run: Run = {
    id,
    traceId: span.traceId,
    expect(given) {
      expectation = given;
    },
    reply(text) {
      reply = text;
    },
    message: (role, text) => said.add(role, text, state.calls.size),
    verify({ reply: draft, timeoutMs = 5000 } = {}) {
      runtime.verifyingAgents.add(agent);
      state.identity[ATTRIBUTE.runVerifies] = true;
      const calls = [...state.calls].flatMap(([spanId, ended]) => (ended ? [spanId] : []));
      const talk = { reply: replyText(draft ?? reply), messages: said.messages() };
      const question = { traceId: span.traceId, runId: id, agent, calls, expectation, ...talk };
      return verify(runtime.delivery, question, Math.min(timeoutMs, MAX_VERIFY_MS));
    },
  };
  let failure: string | undefined;
  try {
    const result = await span.within({ run: state }, async () => body(run));
    reply ??= result;
    return result as Awaited<T>;
  } catch (error) {
    failure = errorText(error);
    throw error;
  } finally {
    const attributes = {
      [ATTRIBUTE.runCalls]: isTurn ? undefined : JSON.stringify([...state.calls.keys()]),
      // One that cannot be written must still show, or the run could pass without it.
      [ATTRIBUTE.runExpectation]: expectation && (toJson(expectation) ?? "null"),
      [ATTRIBUTE.runReply]: replyText(reply),
      [ATTRIBUTE.runVerifies]: state.identity[ATTRIBUTE.runVerifies],
      [ATTRIBUTE.runTools]: runtime.tools.size > 0 ? JSON.stringify([...runtime.tools]) : undefined,
      ...said.attributes(),
    };
    span.end(attributes, failure);
    runtime.delivery.snapshots.hurry();
    runtime.delivery.spans.hurry();
  }
}

function replyText(reply: unknown): string | undefined {
  return typeof reply === "string" ? reply.slice(0, MAX_MESSAGE_CHARS) : undefined;
}

function verify(delivery: Delivery, question: object, timeoutMs: number): Promise<VerifyReply> {
  const deadlineMs = Date.now() + timeoutMs;
  async function ask(): Promise<VerifyReply> {
    // If this fails, a retry may still bring the spans in time, and the monitor waits for them.
    await delivery.flush();
    const leftMs = Math.floor(deadlineMs - Date.now());
    if (leftMs < 1) return late;
    const body = toJson({ ...question, timeoutMs: leftMs }) ?? "";
    return JSON.parse(await delivery.post("/api/v1/verify", body, leftMs));
  }
  const late = inconclusive(`no answer in ${timeoutMs} ms`);
  return orAfter(
    timeoutMs,
    late,
    ask().catch((error) => inconclusive(errorText(error))),
  );
}

function inconclusive(cause: string): VerifyReply {
  const reason = `The check could not be made: ${cause}.`;
  const advice = `${reason} The changes are not confirmed, and nothing shows that they are wrong. Do not repeat a write because of this.`;
  return { verdict: "inconclusive", findings: [], reasons: [reason], advice };
}
