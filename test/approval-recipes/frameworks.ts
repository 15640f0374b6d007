// Starts each recipe as a process of its own would, with a scripted model.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { MemorySaver } from "@langchain/langgraph";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { UrlElicitationRequiredError } from "@modelcontextprotocol/sdk/types.js";
import { setTraceProcessors, Usage } from "@openai/agents";
import { MockLanguageModelV3 } from "ai/test";
import { createAgent } from "langchain";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";
import { langGraphRecipe, ownGraph } from "./langgraph.js";
import { mcpClientRecipe, mcpServerRecipe } from "./mcp.js";
import { openAiAgentsRecipe } from "./openai-agents.js";
import { vercelAiRecipe } from "./vercel-ai.js";

const schema = z.object({ order_id: z.number(), amount: z.number() });

/** The scripted model: given the results of its calls so far, it gives its next calls, or none and a reply. */
type Think = (results: string[]) => { calls: { id: string; args: object }[]; reply: string };

interface Process {
  think: Think;
  /** Makes a new SDK, with its pool and the tool's function. */
  connect(): { watch; insertRefund };
}

function langGraph(createAgent, { think, connect }: Process) {
  for (const name of ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"]) {
    vi.stubEnv(name, undefined);
  }
  class ScriptedModel extends BaseChatModel {
    _llmType() {
      return "scripted";
    }
    bindTools() {
      return this;
    }
    async _generate(messages) {
      const { calls, reply } = think(messages.filter(({ type }) => type === "tool").map(({ text }) => text));
      const tool_calls = calls.map((call) => ({ ...call, name: "refund" }));
      const message = new AIMessage({ content: reply, tool_calls });
      return { generations: [{ text: message.text, message }] };
    }
  }
  const checkpointer = new MemorySaver();
  const recipe = langGraphRecipe({ ...connect(), schema, model: new ScriptedModel({}), checkpointer, createAgent });
  // A copy of the checkpoints goes with the saved state, as a database would keep them.
  const withCheckpoints = (turn) => {
    const { storage, writes } = checkpointer;
    return { ...turn, saved: { pauses: turn.saved, checkpoints: { storage, writes } } };
  };
  return {
    start: (id, question) => recipe.start(id, question).then(withCheckpoints),
    resume(id, { pauses, checkpoints }) {
      Object.assign(checkpointer, structuredClone(checkpoints));
      return recipe.resume(id, pauses).then(withCheckpoints);
    },
  };
}

function openAiAgents({ think, connect }: Process) {
  // Takes away the exporter that sends traces to OpenAI.
  setTraceProcessors([]);
  async function getResponse({ input }) {
    const results = [input].flat().filter(({ type }) => type === "function_call_result");
    const { calls, reply } = think(results.map(({ output }) => output.text));
    const asked = calls.map(({ id, args }) => ({
      type: "function_call",
      callId: id,
      name: "refund",
      arguments: JSON.stringify(args),
    }));
    const content = [{ type: "output_text", text: reply }];
    const message = { type: "message", role: "assistant", status: "completed", content };
    return { usage: new Usage(), output: calls.length > 0 ? asked : [message] };
  }
  return openAiAgentsRecipe({ ...connect(), schema, model: { getResponse } });
}

function vercelAi({ think, connect }: Process) {
  async function doGenerate({ prompt }) {
    const results = prompt.flatMap(({ content }) => content).filter(({ type }) => type === "tool-result");
    const { calls, reply } = think(results.map(({ output }) => output.value ?? output.reason));
    const asked = calls.map(({ id, args }) => ({
      type: "tool-call",
      toolCallId: id,
      toolName: "refund",
      input: JSON.stringify(args),
    }));
    const [content, unified] = calls.length > 0 ? [asked, "tool-calls"] : [[{ type: "text", text: reply }], "stop"];
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
    return { content, finishReason: { unified }, usage, warnings: [] };
  }
  const { start, resume } = vercelAiRecipe({ ...connect(), schema, model: new MockLanguageModelV3({ doGenerate }) });
  return { start, resume: (id, saved) => resume(id, JSON.parse(JSON.stringify(saved))) };
}

/** Over HTTP, so that the server shares no context with its client. */
export async function mcpClientOf(parts, capabilities = {}) {
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await mcpServerRecipe({ ...parts, schema }).connect(transport);
  const http = createServer((request, response) => transport.handleRequest(request, response)).listen(0, "127.0.0.1");
  await once(http, "listening");
  const client = new Client({ name: "support", version: "1.0.0" }, { capabilities });
  await client.connect(new StreamableHTTPClientTransport(new URL(`http://127.0.0.1:${http.address().port}`)));
  onTestFinished(async () => {
    await client.close();
    http.close().closeAllConnections();
  });
  return client;
}

/** MCP has no agent of its own, so this is the least that a host does: it keeps results, and retries what is open. */
async function mcp({ think, connect }: Process) {
  const client = await mcpClientOf(connect(), { elicitation: { url: {} } });
  const { watch } = connect();
  const refund = mcpClientRecipe({ watch, client });
  const resume = (id, saved) =>
    watch.run({ id }, async (run) => {
      const results = [...saved.results];
      let next = saved.open ? { calls: saved.open } : think(results);
      for (; next.calls.length > 0; next = think(results)) {
        const [open, approvals] = [[], []];
        for (const call of next.calls) {
          try {
            results.push((await refund(call.args, { toolCallId: call.id })).content[0].text);
          } catch (error) {
            if (!(error instanceof UrlElicitationRequiredError)) throw error;
            open.push(call);
            approvals.push(...error.elicitations.map(({ elicitationId, url }) => ({ id: elicitationId, url })));
          }
        }
        if (open.length > 0) return { approvals, saved: { results, open } };
      }
      run.reply(next.reply);
      return { reply: next.reply };
    });
  return { start: (id) => resume(id, { results: [] }), resume };
}

/** `waits` says that a call which is resumed too early waits for the decision, where the others pause again. */
export const FRAMEWORKS = [
  { name: "LangChain's createAgent", launch: (process) => langGraph(createAgent, process), waits: false },
  { name: "a LangGraph graph", launch: (process) => langGraph(ownGraph, process), waits: false },
  { name: "OpenAI Agents", launch: openAiAgents, waits: true },
  { name: "the Vercel AI SDK", launch: vercelAi, waits: true },
  { name: "MCP", launch: mcp, waits: false },
];
