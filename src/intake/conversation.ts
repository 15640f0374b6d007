// Puts a run's conversation together from spans that each repeat a stretch of it.
import type { Call } from "../model/call.js";
import type { Message, SpanMessage } from "../model/message.js";
import type { TracePart } from "../model/span.js";

export interface Conversation {
  /** Absent where no span shows any. */
  messages?: Message[];
  messagesCut?: boolean;
}

/** The run's messages, each once and in order. `calls` are all of the run's, in start order. */
export function conversationOf(parts: TracePart[], calls: Call[]): Conversation {
  const spans = parts.flatMap((part) => part.talks ?? []).sort((a, b) => a.startMs - b.startMs);
  if (spans.length === 0) return {};
  const messages: Message[] = [];
  const add = ({ role, text, atMs }: SpanMessage, otherwiseMs: number): void => {
    messages.push({ role, text, afterCalls: calls.filter((call) => call.startMs < (atMs ?? otherwiseMs)).length });
  };
  for (const { talk, startMs, endMs } of spans) {
    const last = messages.at(-1);
    const known = talk.input.findLastIndex(({ role, text }) => role === last?.role && text === last.text);
    for (const message of talk.input.slice(known + 1)) add(message, startMs);
    for (const message of talk.output) add(message, endMs);
  }
  return { messages, messagesCut: spans.some(({ talk }) => talk.cut) || undefined };
}
