// A run's conversation, arranged around its writes.

import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import type { Message } from "../../model/message.js";
import type { Inspection } from "./inspection.js";

/** A longer conversation is left alone, as one that was cut is. */
const MAX_MESSAGES = 500;
const MAX_LENGTH = 500_000;
const MAX_SENTENCE_LENGTH = 1000;

export interface Turn extends Message {
  /** Its place in the conversation. */
  index: number;
  sentences: string[];
}

/** The writing calls made between one message and the next. */
export interface Step {
  calls: Call[];
  /** The messages since the step before. */
  before: Turn[];
  /** What the agent said next. */
  answer: Turn | undefined;
}

export class Conversation {
  readonly turns: Turn[];
  readonly steps: Step[] = [];
  private readonly places: Map<Call, number>;

  /** Undefined where none is kept, or only a part. A run's reply stands in for messages that it lacks. */
  static of(inspection: Inspection): Conversation | undefined {
    const { messages, messagesCut, run, calls } = inspection.evaluation.evidence;
    const reply: Message[] = run.reply ? [{ role: "assistant", text: run.reply, afterCalls: calls.length }] : [];
    const all = messages?.length ? messages : reply;
    const length = all.reduce((sum, { text }) => sum + text.length, 0);
    if (messagesCut || all.length === 0 || all.length > MAX_MESSAGES || length > MAX_LENGTH) return undefined;
    return new Conversation(inspection, all);
  }

  private constructor(inspection: Inspection, messages: Message[]) {
    const { calls } = inspection.evaluation.evidence;
    this.places = new Map(calls.map((call, place) => [call, place]));
    this.turns = messages.map((message, index) => {
      const text = message.text.replaceAll("*", "").replaceAll("’", "'");
      const sentences = text.split(/\n|(?<=[.!?])\s/).map((sentence) => sentence.trim().slice(0, MAX_SENTENCE_LENGTH));
      return { ...message, text, index, sentences: sentences.filter(Boolean) };
    });
    const writes = inspection.calls.filter((call) => call.ok && inspection.wrote(call));
    let from = 0;
    for (const [next, ofStep] of groupBy(writes, (call) => this.nextTurnIndex(call))) {
      const answer = this.turns[next]?.role === "assistant" ? this.turns[next] : undefined;
      this.steps.push({ calls: ofStep, before: this.turns.slice(from, next), answer });
      from = next;
    }
  }

  isAfter(call: Call, turn: Turn): boolean {
    return (this.places.get(call) as number) >= turn.afterCalls;
  }

  nextTurnIndex(call: Call): number {
    return this.turns.find((turn) => !this.isAfter(call, turn))?.index ?? this.turns.length;
  }
}
