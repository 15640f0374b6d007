import { randomUUID } from "node:crypto";
import type { Expectation } from "../model/expectation.js";
import { ATTRIBUTE } from "../model/protocol.js";
import type { VerifyReply } from "../model/requests.js";
import type { RunState } from "./context.js";
import type { Delivery } from "./delivery.js";
import { orAfter } from "./outbox.js";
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
}

export interface Run {
  /** The run's id at the monitor. */
  readonly id: string;
  readonly traceId: string;
  /** Sets or replaces the expectation. */
  expect(expectation: Expectation): void;
  /** Records what the agent said last. A body that returns a string need not. */
  reply(text: string): void;
  /** Judges the calls that have ended, as if the run ended now. It never throws. Default timeout: 5 seconds. */
  verify(options?: { timeoutMs?: number }): Promise<VerifyReply>;
}

export interface Runtime {
  agent: string;
  version?: string;
  startSpan: StartSpan;
  delivery: Delivery;
  /** Whether this process marks its writes. */
  marksWrites: boolean;
}

const MAX_REPLY_CHARS = 16_000;
const MAX_VERIFY_MS = 60_000;

export async function watchRun<T>(runtime: Runtime, options: RunOptions, body: (run: Run) => T): Promise<Awaited<T>> {
  const { conversation, agent = runtime.agent } = options;
  const isTurn = !options.id && Boolean(conversation);
  const id = options.id || conversation || randomUUID();
  const state: RunState = {
    calls: new Map(),
    identity: {
      [ATTRIBUTE.runId]: isTurn ? undefined : id,
      [ATTRIBUTE.runSchema]: options.schema,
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
    verify({ timeoutMs = 5000 } = {}) {
      const calls = [...state.calls].flatMap(([spanId, ended]) => (ended ? [spanId] : []));
      const question = { traceId: span.traceId, runId: id, agent, calls, expectation };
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
      [ATTRIBUTE.runReply]: typeof reply === "string" ? reply.slice(0, MAX_REPLY_CHARS) : undefined,
    };
    span.end(attributes, failure);
    runtime.delivery.snapshots.hurry();
    runtime.delivery.spans.hurry();
  }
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
