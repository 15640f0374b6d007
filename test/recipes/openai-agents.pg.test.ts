import { OpenAIAgentsInstrumentation } from "@arizeai/openinference-instrumentation-openai-agents";
import * as agents from "@openai/agents";
import { expect, test } from "vitest";
import { z } from "zod";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { EXPECTATION, expectEachRefundAtItsCall, MODEL_CALLS, REPLY, refundTool, watchedShop } from "./shop.js";

function scriptedModel() {
  const outputs = [
    MODEL_CALLS.map(({ id, name, args }) => ({
      type: "function_call",
      callId: id,
      name,
      arguments: JSON.stringify(args),
    })),
    [{ type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: REPLY }] }],
  ];
  return { getResponse: async () => ({ usage: new agents.Usage(), output: outputs.shift() }) };
}

test.skipIf(!(await needPostgres("the OpenAI Agents recipe")))("parallel calls each get their own write", async () => {
  const shop = await watchedShop();
  const watch = createWritewatch({ agent: "support", url: shop.node.url, startOpenTelemetry: true });
  // Takes away the exporter that sends traces to OpenAI. The framework turns tracing off under NODE_ENV=test.
  agents.setTraceProcessors([]);
  agents.setTracingDisabled(false);
  new OpenAIAgentsInstrumentation().manuallyInstrument(agents);
  const pool = watch.pg(shop.pool({ max: 2 }));
  const agent = new agents.Agent({
    name: "Refunds",
    model: scriptedModel(),
    tools: [
      agents.tool({ name: "get_policy", description: "", parameters: z.object({}), execute: async () => "30 days" }),
      agents.tool({
        name: "create_refund",
        description: "Refund an order",
        parameters: z.object({ order_id: z.string(), amount: z.number() }),
        execute: watch.tool("create_refund", refundTool(pool)),
      }),
    ],
  });
  await watch.run({ id: "ticket-7", expect: EXPECTATION }, async () => {
    const result = await new agents.Runner({ tracingDisabled: false }).run(agent, "Refund my orders.");
    return result.finalOutput;
  });
  await watch.shutdown();
  const run = await shop.judged("ticket-7");
  expectEachRefundAtItsCall(run);
  // Only the framework's span shows get_policy, and that span has no call id.
  expect(run.calls.map((call) => call.toolCallId ?? call.tool).sort()).toEqual([
    "call_1",
    "call_2",
    "call_3",
    "get_policy",
  ]);
});
