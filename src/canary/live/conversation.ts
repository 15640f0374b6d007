// The agent's side of one attempt, wherever it is played.
import type { LiveSettings } from "../settings.js";
import type { Agent, Desk, Respond } from "./agent.js";
import { type Attempt, type Ending, EndOfAttempt, type Turn } from "./attempt.js";
import type { Means } from "./model.js";

/** What a task puts before the agent. */
export interface Scene extends Pick<Desk, "instructions" | "tools" | "call"> {
  /** The user's first message. */
  opening: string;
  /** Takes the agent's message, and gives the user's next, or undefined at the end. With `done`, no answer is wanted. */
  answer(conversation: Turn[], done: boolean): Promise<string | undefined>;
}

type Limits = Pick<LiveSettings, "maxCalls" | "maxTurns">;

/** Writes the conversation and its ending into the attempt as it goes, so that one that breaks off keeps them. */
export async function holdConversation(
  agent: Agent,
  scene: Scene,
  attempt: Attempt,
  limits: Limits,
  means: Means,
): Promise<void> {
  let calls = 0;
  const desk: Desk = {
    ...means,
    instructions: scene.instructions,
    tools: scene.tools,
    async call(tool, args) {
      means.signal.throwIfAborted();
      if (++calls <= limits.maxCalls) return scene.call(tool, args);
      throw new EndOfAttempt("call-limit", `this attempt has had its ${limits.maxCalls} calls`);
    },
  };
  attempt.ending = await agent
    .converse(desk, (respond) => talk(scene, respond, attempt.conversation, limits))
    .catch((error) => (error instanceof EndOfAttempt ? error.ending : Promise.reject(error)));
  attempt.reply = attempt.conversation.findLast(({ role }) => role === "assistant")?.content;
}

async function talk(scene: Scene, respond: Respond, conversation: Turn[], { maxTurns }: Limits): Promise<Ending> {
  let message: string | undefined = scene.opening;
  for (let turn = 0; message !== undefined; turn++) {
    if (turn > maxTurns) return "turn-limit";
    conversation.push({ role: "user", content: message });
    const { reply, done = false } = await respond(conversation);
    conversation.push({ role: "assistant", content: reply });
    message = await scene.answer(conversation, done);
  }
  return "done";
}
