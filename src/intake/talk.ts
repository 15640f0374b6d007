// What is kept of the messages on one span. Each model span repeats the whole history, so only its end is kept.

import { Budget } from "../engine/results/budget.js";
import { fromBlocks, type Outcome, unwrap } from "../engine/results/results.js";
import { contentOf, dig, hasOnly, listOf } from "../engine/results/values.js";
import type { Json } from "../lib/json.js";
import type { SpanMessage, Talk, ToolUse } from "../model/message.js";
import type { Span } from "../model/span.js";
import { type ChatMessage, readMessage, readMessages, type ToolPart } from "./chat.js";
import type { RawSpan } from "./raw-span.js";

export interface Bound {
  messages: number;
  chars: number;
}

const MAX_MESSAGE_CHARS = 16_000;
/** Enough to join a span to those before it, and to bridge a few turns that left no span. */
const EARLIER: Bound = { messages: 20, chars: 6000 };
/** For what is new in a span, and for a whole run. */
export const CONVERSATION: Bound = { messages: 500, chars: 200_000 };

/** A span's messages. `undefined` stands for a list that is there and cannot be read. */
export type Chat = ChatMessage[] | undefined;

/** Reads an attribute that holds a list of messages, or an object with that list at `path`. */
export function chatIn(value: Json | undefined, { budget }: RawSpan, role?: "assistant", ...path: string[]): Chat {
  if (value === undefined) return [];
  const content = contentOf(value, budget);
  return content.hidden ? undefined : readMessages(dig(content.value, ...path), role);
}

/** One message of plain text. */
export function said(role: SpanMessage["role"], text: Json | undefined, { budget }: RawSpan): ChatMessage[] {
  const isHidden = typeof text === "string" && text.length < 20 && contentOf(text, budget).hidden;
  return typeof text === "string" && !isHidden ? [readMessage({ role, text })] : [];
}

/** The span's talk, where the monitor keeps messages. Only then is the history read. */
export function talkOf(span: RawSpan, history: () => Chat, output: Chat): Talk | undefined {
  const { settings } = span.budget;
  if (!settings.messages) return undefined;
  const input = history();
  const talk = bounded(spoken(input ?? []), spoken(output ?? []), !input || !output);
  const parts = toolParts([...(input ?? []), ...(output ?? [])]);
  if (talk && parts.length > 0) talk.toolUses = toolUsesIn(JSON.stringify(parts), settings);
  return talk;
}

/** The messages that an application states for a run, with its reply as the last. */
export function statedTalk(list: Json | undefined, { startMs, reply }: Span, cut = false): Talk | undefined {
  const messages = listOf(list).flatMap((item): SpanMessage[] => {
    const atMs = dig(item, "atMs");
    return spoken([readMessage(item)]).map(({ role, text }) => ({
      role,
      text,
      ...(typeof atMs === "number" && { atMs }),
    }));
  });
  const firstNew = messages.findIndex(({ atMs }) => atMs !== undefined && atMs >= startMs);
  const output = firstNew === -1 ? [] : messages.splice(firstNew);
  const text = reply?.trim();
  const repeatsReply = (last?: SpanMessage): boolean => last?.role === "assistant" && last.text === text;
  if (output.length === 0 && repeatsReply(messages.at(-1))) messages.pop();
  if (text && !repeatsReply(output.at(-1))) output.push({ role: "assistant", text });
  const talk = bounded(messages, output, cut || !Array.isArray(list));
  return talk && { ...talk, stated: true };
}

function spoken(chat: ChatMessage[]): SpanMessage[] {
  const messages: SpanMessage[] = [];
  let callsAfter = 0;
  for (const { role, text, calls } of chat.toReversed()) {
    callsAfter += calls.length;
    if (role && text) messages.push({ role, text, ...(callsAfter > 0 && { callsAfter }) });
  }
  return messages.reverse();
}

function bounded(history: SpanMessage[], answer: SpanMessage[], unreadable: boolean): Talk | undefined {
  if (history.length + answer.length === 0 && !unreadable) return undefined;
  const asked = history.slice(history.findLastIndex(({ role, callsAfter }) => role !== "user" || callsAfter) + 1);
  const earlier = history.slice(0, history.length - asked.length);
  const input = [...newest(earlier, EARLIER), ...newest(asked.map(clipped), CONVERSATION)];
  const output = newest(answer.map(clipped), CONVERSATION);
  const isLong = [...asked, ...answer].some(({ text }) => text.length > MAX_MESSAGE_CHARS);
  const cut = unreadable || isLong || output.length < answer.length;
  return { input, output, skipped: history.length - input.length || undefined, cut: cut || undefined };
}

function clipped(message: SpanMessage): SpanMessage {
  return { ...message, text: message.text.slice(0, MAX_MESSAGE_CHARS) };
}

/** As many of the last messages as fit. */
export function newest<T extends { text: string }>(messages: T[], bound: Bound): T[] {
  let chars = 0;
  const last = messages.slice(-bound.messages);
  const tooOld = last.findLastIndex(({ text }) => {
    chars += text.length;
    return chars > bound.chars;
  });
  return last.slice(tooOld + 1);
}

type NamedPart = [side: "args" | "result", tool: string, value: Json];

function toolParts(chat: ChatMessage[]): NamedPart[] {
  const toolOfId = new Map<string | undefined, string | undefined>();
  const named = (side: NamedPart[0], { id, tool, value }: ToolPart): NamedPart[] =>
    value === undefined ? [] : [[side, tool ?? toolOfId.get(id) ?? "", value]];
  return chat.flatMap(({ calls, results }) => {
    for (const { id, tool } of calls) toolOfId.set(id, tool);
    return [...calls.flatMap((part) => named("args", part)), ...results.flatMap((part) => named("result", part))];
  });
}

/** Few monitors hash arguments, so the history's tool uses stay text until redaction asks for them. */
function toolUsesIn(parts: string, settings: Budget["settings"]): () => ToolUse[] {
  return () => {
    const budget = new Budget(settings);
    return (JSON.parse(parts) as NamedPart[]).map(([side, tool, given]) => {
      if (side === "args") return { tool, args: contentOf(given, budget).value };
      return { tool, result: resultIn(given, budget).value };
    });
  };
}

/** A tool's result, as a message to the model holds it. The Vercel AI SDK gives it as `{type, value}`. */
export function resultIn(given: Json, budget: Budget): Outcome {
  const value = hasOnly(given, ["type", "value", "providerOptions"]) && given.type ? (given.value ?? given) : given;
  return unwrap(fromBlocks(value, budget), budget);
}

/** Whether it has a message, or says that some are missing. */
export function hasWords({ input, output, cut }: Talk): boolean {
  return input.length + output.length > 0 || cut === true;
}

/** What the agent said last. */
export function replyIn(output: Chat): string | undefined {
  const last = output?.at(-1);
  return (last?.role === "assistant" && last.text) || undefined;
}

/** The talk of a graph's span, whose output holds the whole conversation. */
export function graphTalk(span: RawSpan, state: Json | undefined): Talk | undefined {
  if (!span.budget.settings.messages) return undefined;
  const chat = readMessages(dig(state, "messages"));
  const turn = chat.splice(chat.findLastIndex(({ role }) => role === "user") + 1);
  return talkOf(span, () => chat, turn);
}
