// The user's own agent: each turn is posted to it, with an MCP endpoint for the attempt's tools.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { messageOf } from "../../lib/errors.js";
import { describeIssue } from "../../lib/yaml.js";
import { postPatiently } from "../http.js";
import type { OwnAgentSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import type { Agent, Desk } from "./agent.js";
import { Usage, unmetered } from "./attempt.js";
import { openMcpEndpoints } from "./mcp-endpoints.js";

const TurnReply = z.object({
  reply: z.string(),
  done: z.boolean().optional(),
  usage: z
    .array(
      Usage.omit({ role: true, unmetered: true }).extend({ cachedInputTokens: Usage.shape.inputTokens.default(0) }),
    )
    .optional(),
});

export async function openOwnAgent(settings: OwnAgentSettings): Promise<Agent> {
  const endpoints = await openMcpEndpoints(settings.mcp);
  return {
    converse(desk, work) {
      const conversationId = randomUUID();
      // The agent is told that a call failed, and may go on. The attempt must not.
      const failures: unknown[] = [];
      const call: Desk["call"] = (tool, args) =>
        desk.call(tool, args).catch((error) => {
          failures.push(error);
          throw error;
        });
      return endpoints.serve({ tools: desk.tools, call }, (mcpUrl) =>
        work(async (messages) => {
          const turn = {
            conversationId,
            instructions: desk.instructions,
            mcpUrl,
            message: messages.at(-1)?.content,
            messages,
          };
          const sent = desk.pay(undefined, async () => {
            const { usage = [], ...value } = await sendTurn(settings, turn, desk.signal);
            const reported = usage.map((used) => ({ ...used, role: "agent" as const }));
            return { value, usage: reported.length > 0 ? reported : [unmetered("agent", "your own")] };
          });
          return sent.finally(() => {
            if (failures.length > 0) throw failures[0];
          });
        }),
      );
    },
    close: endpoints.close,
  };
}

async function sendTurn({ url, apiKey }: OwnAgentSettings, turn: object, signal: AbortSignal) {
  const who = `the agent at ${new URL(url).origin}`;
  const headers = { "content-type": "application/json", ...(apiKey ? { authorization: `Bearer ${apiKey}` } : {}) };
  const response = await postPatiently(url, JSON.stringify(turn), { headers, signal }).catch((cause) => {
    throw new SystemError("agent", `cannot reach ${who}: ${messageOf(cause.cause ?? cause)}`, { cause });
  });
  const body = await response.json().catch(() => undefined);
  if (response.status === 401 || response.status === 403) {
    throw new SystemError("agent", `${who} refused the API key (${response.status})`, { lasting: true });
  }
  if (!response.ok) throw new SystemError("agent", `${who} answered ${response.status}`);
  const parsed = TurnReply.safeParse(body);
  if (parsed.success) return parsed.data;
  throw new SystemError("agent", `${who} gave a bad reply: ${parsed.error.issues.map(describeIssue).join("; ")}`);
}
