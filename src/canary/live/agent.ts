import type { ModelMessage, ToolResultPart } from "ai";
import type { Json } from "../../lib/json.js";
import type { Tool } from "../sandbox/session.js";
import { EndOfAttempt, type Turn } from "./attempt.js";
import type { Means, Model } from "./model.js";

/** What an agent has to work with in one attempt. */
export interface Desk extends Means {
  instructions: string;
  tools: Tool[];
  call(tool: string, args: Json): Promise<{ ok: boolean; text: string }>;
}

/** Answers the user's last message. With `done`, the agent ends the conversation. */
export type Respond = (conversation: Turn[]) => Promise<{ reply: string; done?: boolean }>;

export interface Agent {
  /** Holds one conversation. */
  converse<T>(desk: Desk, work: (respond: Respond) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

/** Stands for an empty answer. Chat templates want the roles to alternate, and Anthropic refuses empty text. */
const SILENCE: ModelMessage = { role: "assistant", content: "..." };

/** A bare model in a tool loop. */
export function modelAgent(model: Model): Agent {
  return {
    converse(desk, work) {
      const messages: ModelMessage[] = [];
      return work(async (conversation) => {
        messages.push({ role: "user", content: (conversation.at(-1) as Turn).content });
        for (;;) {
          const answer = await model({ system: desk.instructions, messages, tools: desk.tools }, desk);
          if (answer.unfinished) throw new EndOfAttempt(answer.unfinished, `the answer was ${answer.unfinished}`);
          messages.push(...(answer.messages.length > 0 ? answer.messages : [SILENCE]));
          if (answer.calls.length === 0) return { reply: answer.text };
          const results: ToolResultPart[] = [];
          for (const { id, tool, args } of answer.calls) {
            const { text } = await desk.call(tool, args);
            results.push({
              type: "tool-result",
              toolCallId: id,
              toolName: tool,
              output: { type: "text", value: text },
            });
          }
          messages.push({ role: "tool", content: results });
        }
      });
    },
    close: async () => {},
  };
}
