import type { Attributes } from "@opentelemetry/api";
import type { Message } from "../model/message.js";
import { ATTRIBUTE } from "../model/protocol.js";
import { nowMs } from "./spans.js";

export const MAX_MESSAGE_CHARS = 16_000;
const MAX_MESSAGES = 200;
const MAX_CHARS = 200_000;

/** What a run has recorded of its conversation. Past a limit, the newest messages are kept. */
export class Conversation {
  private readonly said: (Message & { atMs: number })[] = [];
  private chars = 0;
  private cut = false;

  /** Takes what an untyped framework gives too, and leaves out other roles and what is not text. */
  add(role: unknown, whole: unknown, afterCalls: number): void {
    if ((role !== "user" && role !== "assistant") || typeof whole !== "string" || whole === "") return;
    const text = whole.slice(0, MAX_MESSAGE_CHARS);
    this.cut ||= text !== whole;
    this.said.push({ role, text, afterCalls, atMs: nowMs() });
    this.chars += text.length;
    while (this.said.length > MAX_MESSAGES || this.chars > MAX_CHARS) {
      this.chars -= this.said.shift()?.text.length ?? 0;
      this.cut = true;
    }
  }

  /** For `verify`. */
  messages(): Message[] | undefined {
    return this.said.length > 0 ? this.said.map(({ atMs, ...message }) => message) : undefined;
  }

  /** For the run's span. */
  attributes(): Attributes {
    if (this.said.length === 0) return {};
    return {
      [ATTRIBUTE.runMessages]: JSON.stringify(this.said.map(({ afterCalls, ...message }) => message)),
      [ATTRIBUTE.runMessagesCut]: this.cut || undefined,
    };
  }
}
