// Bodies that an agent's process posts.

import { z } from "zod";
import { Row } from "../lib/json.js";
import { Expectation } from "./expectation.js";
import { Message } from "./message.js";
import { Finding, Outcome } from "./verdict.js";

export const TraceId = z
  .string()
  .regex(/^[0-9a-f]{32}$/i, "expected 32 hex digits")
  .toLowerCase();
export const SpanId = z
  .string()
  .regex(/^[0-9a-f]{16}$/i, "expected 16 hex digits")
  .toLowerCase();

/** A record of another system, read before and after a call. Null means that it was not there. */
export const Snapshot = z.object({
  traceId: TraceId,
  spanId: SpanId,
  table: z.string().min(1).max(200),
  key: Row,
  before: Row.nullable(),
  after: Row.nullable(),
  /** When `after` was read. It orders the snapshots of one record. */
  takenAtMs: z.int().min(0).max(8.64e15),
});
export type Snapshot = z.infer<typeof Snapshot>;

/** POST /api/v1/snapshots */
export const SnapshotsRequest = z.object({ snapshots: z.array(Snapshot).max(1000) });

/** POST /api/v1/verify: judge a run as if it ended now. */
export const VerifyRequest = z.object({
  traceId: TraceId,
  runId: z.string().optional(),
  /** For a run that has made no call, and so has sent no span yet. */
  agent: z.string().optional(),
  /** The span ids of the calls so far. The monitor waits for them. */
  calls: z.array(SpanId).max(10_000).default([]),
  expectation: Expectation.optional(),
  /** What the agent is about to say, and the conversation so far. */
  reply: z.string().max(100_000).optional(),
  messages: z.array(Message).max(1000).optional(),
  timeoutMs: z.int().min(1).max(60_000).default(5000),
});
export type VerifyRequest = z.infer<typeof VerifyRequest>;

export const VerifyReply = z.object({
  verdict: Outcome.exclude(["pending"]),
  findings: z.array(Finding),
  reasons: z.array(z.string()),
  /** All of the above as a few sentences for a model to act on. */
  advice: z.string(),
});
export type VerifyReply = z.infer<typeof VerifyReply>;
