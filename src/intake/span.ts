import { createHash } from "node:crypto";
import type { Span } from "../model/span.js";
import { googleAdk } from "./dialects/adk.js";
import { claudeCode } from "./dialects/claude.js";
import { genAi } from "./dialects/genai.js";
import { mastra } from "./dialects/mastra.js";
import { mcp } from "./dialects/mcp.js";
import { openInference } from "./dialects/openinference.js";
import { strands } from "./dialects/strands.js";
import { traceloop } from "./dialects/traceloop.js";
import { vercel } from "./dialects/vercel.js";
import { addOwnAttributes } from "./dialects/writewatch.js";
import { offersOf } from "./offers.js";
import { type Dialect, type RawSpan, textOf } from "./raw-span.js";
import { isPause } from "./tool-call.js";

/** The others set some GenAI attributes too, so that dialect comes last. */
const DIALECTS: Dialect[] = [openInference, traceloop, vercel, mcp, googleAdk, strands, claudeCode, mastra, genAi];

export const TRACE_ID = /^(?!0+$)[0-9a-f]{32}$/;
export const SPAN_ID = /^(?!0+$)[0-9a-f]{16}$/;
export const LATEST_MS = 2 ** 64 / 1e6;
const MAX_NAME_CHARS = 200;
export const MAX_REPLY_CHARS = 16_000;

/** The Vercel AI SDK has no key for it, so these are the names that people choose. */
const CHOSEN_KEYS = ["conversationId", "conversation_id", "sessionId", "session_id", "threadId", "thread_id", "chatId"];
const CHOSEN_UNDER = ["ai.telemetry.metadata.", "ai.settings.context.", "traceloop.association.properties."];
const CONVERSATION_KEYS = [
  "gen_ai.conversation.id",
  "session.id",
  "gcp.vertex.agent.session_id",
  ...CHOSEN_UNDER.flatMap((prefix) => CHOSEN_KEYS.map((key) => prefix + key)),
];

/** What is kept of a span, or the reason why it is refused. */
export function readSpan(raw: RawSpan): Span | string {
  if (/^0*$/.test(raw.parentId)) raw.parentId = "";
  const startMs = raw.startMs || raw.endMs;
  if (!TRACE_ID.test(raw.traceId)) return "its trace id is not 16 bytes (in JSON, 32 hex digits), or is all zeros";
  if (!SPAN_ID.test(raw.spanId)) return "its span id is not 8 bytes (in JSON, 16 hex digits), or is all zeros";
  if (raw.parentId && !SPAN_ID.test(raw.parentId)) return "its parent's id is not 8 bytes (in JSON, 16 hex digits)";
  if (!(startMs > 0 && raw.startMs <= LATEST_MS && raw.endMs <= LATEST_MS)) {
    return "its start and end are not times in nanoseconds";
  }

  // All the spans of a request may share one resource and scope, so a long name there must not cost each of them.
  raw.scope = raw.scope.slice(0, MAX_NAME_CHARS);
  for (const key of ["service.name", "service.version"])
    raw.resource.set(key, nameOf(textOf(raw.resource, key)) ?? null);

  let said: Partial<Span> | undefined;
  for (const dialect of DIALECTS) said ??= dialect(raw);
  const span: Span = {
    traceId: raw.traceId,
    spanId: raw.spanId,
    parentId: raw.parentId || undefined,
    startMs: toMicrosecond(startMs),
    endMs: toMicrosecond(Math.max(startMs, raw.endMs)),
    service: textOf(raw.resource, "service.name"),
    conversationId: nameOf(conversationOf(raw, said !== undefined)),
    agentVersion: nameOf(textOf(raw.attributes, "gen_ai.agent.version") ?? textOf(raw.resource, "service.version")),
    failed: (raw.failed && !isPause(raw)) || undefined,
    ...said,
  };
  addOwnAttributes(raw, span);
  span.runId = nameOf(span.runId);
  span.agent = nameOf(span.agent);
  span.schema = nameOf(span.schema);
  span.reply = span.reply?.slice(0, MAX_REPLY_CHARS);
  const offers = offersOf(raw);
  if (offers.length > 0) span.offers = offers.map(nameOf);
  for (const named of [span.call, ...(span.announces ?? [])]) if (named) named.tool = nameOf(named.tool);
  return span;
}

/** A double holds nanoseconds since 1970 only to the nearest 256, which would turn a whole millisecond into .9998. */
export function toMicrosecond(ms: number): number {
  return Math.round(ms * 1000) / 1000;
}

function conversationOf({ attributes }: RawSpan, hasDialect: boolean): string | undefined {
  // On an ordinary span, `session.id` is a browser's or a login's session.
  const key = hasDialect ? CONVERSATION_KEYS.find((name) => attributes.has(name)) : undefined;
  return textOf(attributes, key ?? "gen_ai.conversation.id");
}

/** Names end up in indexed text columns, which refuse NUL and long values. Different names stay different. */
export function nameOf<T extends string | undefined>(name: T): T | string {
  if (name === undefined || (name.length <= MAX_NAME_CHARS && !/[\0\p{Cs}]/u.test(name))) return name;
  const digest = createHash("sha256").update(name, "utf16le").digest("hex").slice(0, 16);
  return `${name.slice(0, MAX_NAME_CHARS - digest.length - 1).replace(/[\0\p{Cs}]/gu, "\uFFFD")}-${digest}`;
}
