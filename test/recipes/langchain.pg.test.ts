import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import * as CallbackManagerModule from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, ToolMessage } from "@langchain/core/messages";
import { Command, interrupt, MemorySaver, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { context, propagation, trace } from "@opentelemetry/api";
import { createAgent, tool } from "langchain";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { groupTries } from "../../src/model/call.js";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { EXPECTATION, expectEachRefundAtItsCall, MODEL_CALLS, REPLY, refundTool, watchedShop } from "./shop.js";

for (const name of ["LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING", "LANGCHAIN_TRACING_V2"]) {
  vi.stubEnv(name, undefined);
}
// In the background, LangChain starts one run's spans in the context of another.
vi.stubEnv("LANGCHAIN_CALLBACKS_BACKGROUND", "false");

class ScriptedModel extends BaseChatModel {
  _llmType() {
    return "scripted";
  }
  bindTools() {
    return this;
  }
  async _generate(messages) {
    const message = new AIMessage(messages.at(-1).type === "tool" ? REPLY : { content: "", tool_calls: MODEL_CALLS });
    return { generations: [{ text: message.text, message }] };
  }
}

const builders = {
  "LangChain's createAgent": (model, tools) => createAgent({ model, tools }),
  "a LangGraph graph": (model, tools) =>
    new StateGraph(MessagesAnnotation)
      .addNode("model", async ({ messages }) => ({ messages: [await model.invoke(messages)] }))
      .addNode("tools", new ToolNode(tools))
      .addEdge("__start__", "model")
      .addConditionalEdges("model", toolsCondition)
      .addEdge("tools", "model")
      .compile(),
};

describe.skipIf(!(await needPostgres("the LangChain recipe"))).each(Object.entries(builders))("%s", (_name, build) => {
  test("parallel calls each get their own write, beside other runs", async () => {
    const shop = await watchedShop();
    const watch = createWritewatch({ agent: "support", url: shop.node.url, startOpenTelemetry: true });
    const instrumentation = new LangChainInstrumentation();
    instrumentation.manuallyInstrument(CallbackManagerModule);
    onTestFinished(() => {
      instrumentation.unpatch(CallbackManagerModule);
      for (const api of [trace, context, propagation]) api.disable();
    });
    const pool = watch.pg(shop.pool({ max: 2 }));
    const getPolicy = tool(async () => "30 days", { name: "get_policy", schema: z.object({}) });
    const agent = build(new ScriptedModel({}), [
      getPolicy,
      tool(watch.tool("create_refund", refundTool(pool)), {
        name: "create_refund",
        schema: z.object({ order_id: z.string(), amount: z.number() }),
      }),
    ]);
    const reader = build(new ScriptedModel({}), [getPolicy]);
    const ask = async (one, thread_id) => {
      const input = { messages: [{ role: "user", content: "Refund my orders." }] };
      return (await one.invoke(input, { configurable: { thread_id } })).messages.at(-1).text;
    };
    await Promise.all([
      watch.run({ id: "other" }, () => ask(reader, "conv-0")),
      watch.run({ id: "ticket-7", expect: EXPECTATION }, () => ask(agent, "conv-1")),
    ]);
    await watch.shutdown();
    const run = await shop.judged("ticket-7");
    expectEachRefundAtItsCall(run);
    expect(run.calls.map((call) => call.toolCallId).sort()).toEqual(MODEL_CALLS.map((call) => call.id));
    expect((await shop.judged("other")).calls).toMatchObject([{ tool: "get_policy" }]);
  });
});

test.skipIf(!(await needPostgres("the LangChain recipe")))(
  "a wrapped tool that interrupts and returns a Command",
  async () => {
    const shop = await watchedShop();
    const watch = createWritewatch({ agent: "support", url: shop.node.url });
    const refund = watch.tool("create_refund", async (_args, { toolCall }) => {
      interrupt("Approve?");
      return new Command({
        update: { messages: [new ToolMessage({ content: '{"refund_id":1}', tool_call_id: toolCall.id })] },
      });
    });
    const asked = new AIMessage({ content: "", tool_calls: [{ id: "call_0", name: "create_refund", args: {} }] });
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("tools", new ToolNode([tool(refund, { name: "create_refund", schema: z.object({}) })]))
      .addEdge("__start__", "tools")
      .compile({ checkpointer: new MemorySaver() });
    await watch.run({ id: "ticket-7" }, async () => {
      for (const input of [{ messages: [asked] }, new Command({ resume: true })]) {
        await graph.invoke(input, { configurable: { thread_id: "conv-1" } });
      }
    });
    await watch.shutdown();
    const { calls } = await shop.judged("ticket-7");
    expect(calls).toMatchObject([
      { ok: false, paused: true },
      { ok: true, result: { refund_id: 1 } },
    ]);
    expect(groupTries(calls)).toHaveLength(1);
  },
);
