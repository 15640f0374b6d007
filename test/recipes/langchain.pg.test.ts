import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import * as CallbackManagerModule from "@langchain/core/callbacks/manager";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage } from "@langchain/core/messages";
import { MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { context, propagation, trace } from "@opentelemetry/api";
import { createAgent, tool } from "langchain";
import { describe, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { EXPECTATION, expectFrameworkRun, MODEL_CALLS, REPLY, refundTool, watchedShop } from "./shop.js";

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
  test("parallel calls each get their own write", async () => {
    const shop = await watchedShop();
    const watch = createWritewatch({ agent: "support", url: shop.node.url, startOpenTelemetry: true });
    const instrumentation = new LangChainInstrumentation();
    instrumentation.manuallyInstrument(CallbackManagerModule);
    onTestFinished(() => {
      instrumentation.unpatch(CallbackManagerModule);
      for (const api of [trace, context, propagation]) api.disable();
    });
    const pool = watch.pg(shop.pool({ max: 2 }));
    const agent = build(new ScriptedModel({}), [
      tool(async () => "30 days", { name: "get_policy", schema: z.object({}) }),
      tool(watch.tool("create_refund", refundTool(pool)), {
        name: "create_refund",
        schema: z.object({ order_id: z.string(), amount: z.number() }),
      }),
    ]);
    await watch.run({ id: "ticket-7", expect: EXPECTATION }, async () => {
      const input = { messages: [{ role: "user", content: "Refund my orders." }] };
      const { messages } = await agent.invoke(input, { configurable: { thread_id: "conv-1" } });
      return messages.at(-1).text;
    });
    await watch.shutdown();
    await expectFrameworkRun(shop, "ticket-7");
  });
});
