// Puts a run's conversation together from spans that each repeat a stretch of it.
import type { Call } from "../model/call.js";
import type { Message, SpanMessage } from "../model/message.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { TalkingSpan, TracePart } from "../model/span.js";
import { CONVERSATION, newest } from "./talk.js";
import { countLeading } from "./tree.js";

export interface Conversation {
  /** Absent where no span shows any. */
  messages?: Message[];
  messagesCut?: boolean;
}

interface Known extends SpanMessage {
  afterCalls: number;
  /** Its place in the whole history of the last span that showed it. */
  position: number;
  from: TalkingSpan;
}

/** A history may leave out or rewrite the last few things that a model said. */
const MAX_UNMATCHED = 8;

/** The run's messages, each once and in order. `calls` are all of the run's, in start order. */
export function conversationOf(parts: TracePart[], calls: Call[]): Conversation {
  const spans = parts.flatMap((part) => part.talks ?? []).sort((a, b) => a.startMs - b.startMs || b.endMs - a.endMs);
  if (spans.length === 0) return {};
  const callsBefore = (ms: number): number =>
    countLeading(calls, ({ startMs, endMs }) => startMs < ms || (startMs === ms && endMs <= ms));
  const known: Known[] = [];
  let cut = false;

  for (const span of spans) {
    const { input, output, skipped = 0 } = span.talk;
    const shown = [...input, ...output];
    const repeats = countRepeats(known, shown, span);
    cut ||= span.talk.cut === true || (repeats === 0 && skipped > (known.at(-1)?.position ?? -1) + 1);
    shown.slice(repeats).forEach((message, index) => {
      const at = repeats + index;
      // A model's span may last until the calls that it asked for are over, and its text comes before them.
      const isBeforeAll = at < input.length || span.isModel;
      const callsAfter = span.isModel && at >= input.length ? 0 : (message.callsAfter ?? 0);
      const place = callsBefore(message.atMs ?? (isBeforeAll ? span.startMs : span.endMs)) - callsAfter;
      const afterCalls = Math.max(place, known.at(-1)?.afterCalls ?? 0);
      known.push({ ...message, afterCalls, position: skipped + at, from: span });
    });
  }

  // Messages that redaction emptied have only kept their places.
  const all = known.filter(({ text }) => text).map(({ role, text, afterCalls }) => ({ role, text, afterCalls }));
  const messages = newest(all, CONVERSATION);
  return { messages, messagesCut: cut || messages.length < known.length || undefined };
}

function isSame(a: SpanMessage | undefined, b: SpanMessage | undefined): boolean {
  if (!a || !b || a.role !== b.role) return false;
  return a.digest && b.digest ? a.digest === b.digest : a.text === b.text;
}

/** How many of a span's first messages are known already. Those take the span's places and its redactions. */
function countRepeats(known: Known[], shown: SpanMessage[], span: TalkingSpan): number {
  const { input, output, skipped = 0 } = span.talk;
  const last = known.at(-1);
  // A span's last answer is new, unless the span lies within another layer's span of the same request.
  const isNested = last !== undefined && last.from.traceId === span.traceId && span.endMs <= last.from.endMs;
  const old = output.length > 0 && !isNested ? shown.slice(0, -1) : shown;
  // The history of this span starts right after what is known.
  if (!last || (skipped > 0 && skipped === last.position + 1)) return 0;

  for (let end = known.length - 1; end >= Math.max(0, known.length - 1 - MAX_UNMATCHED); end--) {
    const match = bestMatch(known, end, old, skipped);
    if (!match) continue;
    const { at, length } = match;
    // An agent that keeps no history shows only the new request, which may be the same words as the last.
    const isAskedAgain = at === input.length - 1 && !old[at]?.callsAfter && end < known.length - 1;
    if (isAskedAgain && length === 1 && (known[end] as Known).from.traceId !== span.traceId) return 0;
    for (let back = 0; back < length; back++) {
      const [copy, kept] = [old[at - back] as SpanMessage, known[end - back] as Known];
      kept.position = skipped + at - back;
      if (redactions(copy) > redactions(kept)) kept.text = copy.text;
    }
    // What the history has in the place of the unmatched answers is the same answers in other words.
    let repeats = at + 1;
    for (const { role } of known.slice(end + 1)) {
      if (role === "assistant" && repeats < input.length && old[repeats]?.role === role) repeats++;
    }
    return repeats;
  }
  return 0;
}

/** Where `known[end]` stands in a history: at its own place if it is there, else where most of those before it agree. */
function bestMatch(
  known: Known[],
  end: number,
  history: SpanMessage[],
  skipped: number,
): { at: number; length: number } | undefined {
  const lengthAt = (at: number): number => {
    let length = 0;
    while (isSame(known[end - length], history[at - length])) length++;
    return length;
  };
  const own = (known[end] as Known).position - skipped;
  if (own >= 0 && lengthAt(own) > Math.min(own, end)) return { at: own, length: lengthAt(own) };
  let best: { at: number; length: number } | undefined;
  for (let at = history.length - 1; at >= (best?.length ?? 0); at--) {
    const length = lengthAt(at);
    if (length > (best?.length ?? 0)) best = { at, length };
  }
  return best;
}

function redactions({ text }: SpanMessage): number {
  return text.split(REDACTED_PREFIX).length;
}
