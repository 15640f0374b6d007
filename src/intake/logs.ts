// Reads an OTLP logs export request. GenAI events become spans under the span that emitted them, and the rest is dropped.
import { hash } from "node:crypto";
import { Budget, TOO_MANY_ITEMS } from "../engine/results/budget.js";
import { contentOf, digText } from "../engine/results/values.js";
import { InputError } from "../lib/errors.js";
import type { LoggedUse, Span } from "../model/span.js";
import type { ChatMessage, ToolPart } from "./chat.js";
import { inputOf, outputOf } from "./dialects/genai.js";
import { decodeJson } from "./json.js";
import { type Batch, type Encoding, PARSED_ITEMS } from "./otlp.js";
import { packed } from "./packed.js";
import { decodeProtobuf } from "./protobuf.js";
import { LOG_BODY, type RawSpan, textOf } from "./raw-span.js";
import type { IntakeSettings } from "./settings.js";
import { LATEST_MS, MAX_REPLY_CHARS, nameOf, SPAN_ID, TRACE_ID, toMicrosecond } from "./span.js";
import { hasWords, replyIn, resultIn, talkOf } from "./talk.js";
import { MAX_ERROR_CHARS } from "./tool-call.js";

const EVENTS = /^gen_ai\.(?:(?:user|assistant|tool)\.message|choice|client\.inference\.operation\.details)$/;
/** What Google's instrumentations write in place of content that they may not record. */
const ELIDED = "<elided>";
/** Each request to a model repeats the history. Of its tool uses before the last answer, only so much is kept. */
const EARLIER = { uses: 40, chars: 32_000 };
const MAX_STRETCH = 2000;

/** A bad record is counted and left out; a bad request is an InputError. */
export function readLogs(bytes: Buffer, encoding: Encoding, limits: IntakeSettings): Batch {
  const batch: Batch = { spans: [], rejected: 0 };
  const receivedMs = performance.timeOrigin + performance.now();
  const places = new Map<string, number>();
  let stretch: RawSpan[] = [];
  let [records, held, items] = [0, 0, 0];

  function endStretch(): void {
    const budget = new Budget(limits);
    // A microsecond for each keeps the request's order.
    const span = stretch.length > 0 ? spanOf(stretch, budget, receivedMs + batch.spans.length / 1000) : undefined;
    items += held + budget.spent;
    [stretch, held] = [[], 0];
    if (!span) return;
    // Two stretches of a request may look alike, and are still two.
    const place = places.get(span.spanId) ?? 0;
    places.set(span.spanId, place + 1);
    if (place > 0) span.spanId = idOf([span.spanId, place]);
    batch.spans.push(items > PARSED_ITEMS ? packed(span) : span);
  }

  function take(record: RawSpan | string): void {
    if (++records > limits.maxSpans) throw new InputError(`the body holds more than ${limits.maxSpans} log records`);
    if (typeof record !== "string") record.name ||= textOf(record.attributes, "event.name") ?? "";
    if (typeof record !== "string" && !EVENTS.test(record.name)) return;
    const flaw = typeof record === "string" ? record : flawOf(record);
    if (flaw !== undefined || typeof record === "string") {
      if (batch.rejected++ === 0) batch.message = `Log record ${records} of the request was rejected: ${flaw}.`;
      return;
    }
    const isApart = stretch[0]?.traceId !== record.traceId || stretch[0].parentId !== record.parentId;
    if (isApart || stretch.length === MAX_STRETCH || held > limits.maxItems) endStretch();
    stretch.push(record);
    held += record.budget.spent;
  }

  // Tool results stand in the history, so it is read even where no message is kept.
  (encoding === "json" ? decodeJson : decodeProtobuf)(bytes, { ...limits, messages: true }, take, "logs");
  endStretch();
  return batch;
}

function flawOf({ traceId, parentId, startMs, endMs }: RawSpan): string | undefined {
  if (!TRACE_ID.test(traceId)) return "it is a GenAI event with no valid trace id, so it belongs to no run";
  if (!/^0*$/.test(parentId) && !SPAN_ID.test(parentId)) return "its span id is not 8 bytes (in JSON, 16 hex digits)";
  return [startMs, endMs].every((ms) => ms >= 0 && ms <= LATEST_MS) ? undefined : "its times are not in nanoseconds";
}

const idOf = (parts: unknown[]): string => hash("sha256", JSON.stringify(parts)).slice(0, 16);

interface Said extends ChatMessage {
  atMs: number;
  isAnswer: boolean;
}

/** For records that follow each other under one span. Undefined where they hold nothing that is kept. */
function spanOf(records: RawSpan[], budget: Budget, receivedMs: number): Span | undefined {
  const [first, last] = [records[0], records.at(-1)] as [RawSpan, RawSpan];
  const timeOf = ({ startMs, endMs }: RawSpan): number => toMicrosecond(startMs || endMs || receivedMs);
  let isWhole = true;
  const chat = records.flatMap((record): Said[] => {
    const asEvent = { ...record, budget, events: [record] };
    const [input, output] = [inputOf(asEvent), outputOf(asEvent)];
    isWhole &&= input !== undefined && output !== undefined && record.attributes.get(LOG_BODY) !== TOO_MANY_ITEMS;
    const said = (isAnswer: boolean) => (message: ChatMessage) => ({
      ...message,
      text: message.text === ELIDED ? "" : message.text,
      atMs: timeOf(record),
      isAnswer,
    });
    return [...(input ?? []).map(said(false)), ...(output ?? []).map(said(true))];
  });
  const [history, answer] = [chat.filter(({ isAnswer }) => !isAnswer), chat.filter(({ isAnswer }) => isAnswer)];
  const talk =
    talkOf({ ...first, budget }, () => history, answer) ??
    (budget.settings.messages ? { input: [], output: [] } : undefined);
  if (talk && !isWhole) talk.cut = true;
  const uses = usesIn(chat, budget);
  const callsIn = (messages: Said[]): number => messages.reduce((sum, { calls }) => sum + calls.length, 0);
  const calls = { input: callsIn(history), output: callsIn(answer) };
  if (!uses.some(hasValue) && !(talk && hasWords(talk))) return undefined;
  // No content goes into the id, which is stored unredacted.
  const shape = chat.map(({ text, calls, results }) => [text.length, [...calls, ...results].map(({ id }) => id)]);
  return {
    traceId: first.traceId,
    spanId: idOf([first.parentId, first.name, first.startMs, first.endMs, last.startMs, last.endMs, shape]),
    parentId: SPAN_ID.test(first.parentId) ? first.parentId : undefined,
    startMs: timeOf(first),
    endMs: Math.max(timeOf(first), timeOf(last)),
    reply: talk && replyIn(answer)?.slice(0, MAX_REPLY_CHARS),
    talk,
    logged: { uses, calls, receivedMs },
  };
}

/** Those of the last exchange, and as many earlier ones as fit. */
function usesIn(chat: Said[], budget: Budget): LoggedUse[] {
  const toolOfId = new Map<string | undefined, string | undefined>();
  const tools = new Set<string | undefined>();
  /** Where the model gave no id, Google's instrumentation makes one of the tool's name and the part's place. */
  const identified = ({ id, tool, value }: ToolPart): ToolPart => {
    const named = /^(.+)_\d{1,2}$/.exec(id?.slice(0, 300) ?? "")?.[1];
    return named && tools.has(named) ? { tool: named, value } : { id, tool: tool ?? toolOfId.get(id), value };
  };
  const latest = chat.findLastIndex(({ role, isAnswer }) => role === "assistant" && !isAnswer);
  const parts = chat.flatMap((message, at) => {
    for (const { id, tool } of message.calls) {
      tools.add(tool);
      if (id) toolOfId.set(id, tool);
    }
    const on = (side: LoggedUse["side"]) => (part: ToolPart) => ({
      ...identified(part),
      side,
      message,
      isEarlier: at < latest,
    });
    return [...message.calls.map(on("args")), ...message.results.map(on("result"))];
  });
  const left = { ...EARLIER };
  const kept = parts.reverse().filter(({ value, isEarlier }) => {
    if (!isEarlier) return true;
    if (left.uses-- > 0) left.chars -= JSON.stringify(value ?? null).length;
    return left.uses >= 0 && left.chars >= 0;
  });
  // The newest are read first, as the budget may run out.
  const uses = kept.map(({ id, tool, value, side, message }): LoggedUse => {
    const use = { side, toolCallId: id, tool: nameOf(tool), atMs: message.atMs, asked: message.isAnswer || undefined };
    if (value === undefined || value === ELIDED) return use;
    if (side === "args") return { ...use, args: contentOf(value, budget).value };
    const { value: result, failed, paused } = resultIn(value, budget);
    if (failed) return { ...use, error: (digText(result) ?? "the tool failed").slice(0, MAX_ERROR_CHARS) };
    return paused ? use : { ...use, result };
  });
  return uses.reverse();
}

const hasValue = ({ args, result, error }: LoggedUse): boolean => [args, result, error].some((it) => it !== undefined);
