import { generateText, stepCountIs, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { expect, test } from "vitest";
import { z } from "zod";
import { createWritewatch } from "../../src/sdk/index.js";
import { needPostgres } from "../support/postgres.js";
import { EXPECTATION, expectEachRefundAtItsCall, MODEL_CALLS, REPLY, refundTool, watchedShop } from "./shop.js";

function scriptedModel() {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const calls = MODEL_CALLS.map(({ id, name, args }) => ({
    type: "tool-call",
    toolCallId: id,
    toolName: name,
    input: JSON.stringify(args),
  }));
  const steps = [
    { content: calls, finishReason: { unified: "tool-calls" } },
    { content: [{ type: "text", text: REPLY }], finishReason: { unified: "stop" } },
  ];
  return new MockLanguageModelV3({ doGenerate: async () => ({ ...steps.shift(), usage, warnings: [] }) });
}

test.skipIf(!(await needPostgres("the Vercel AI SDK recipe")))("parallel calls each get their own write", async () => {
  const shop = await watchedShop();
  const watch = createWritewatch({ agent: "support", url: shop.node.url, startOpenTelemetry: true });
  const pool = watch.pg(shop.pool({ max: 2 }));
  const tools = {
    get_policy: tool({ inputSchema: z.object({}), execute: async () => "30 days" }),
    create_refund: tool({
      inputSchema: z.object({ order_id: z.string(), amount: z.number() }),
      execute: watch.tool("create_refund", refundTool(pool)),
    }),
  };
  await watch.run({ id: "ticket-7", expect: EXPECTATION }, async () => {
    const { text } = await generateText({
      model: scriptedModel(),
      tools,
      prompt: "Refund my orders.",
      stopWhen: stepCountIs(5),
      experimental_telemetry: { isEnabled: true },
    });
    return text;
  });
  await watch.shutdown();
  const run = await shop.judged("ticket-7");
  expectEachRefundAtItsCall(run);
  expect(run.calls.map((call) => call.toolCallId).sort()).toEqual(MODEL_CALLS.map((call) => call.id));
  expect((await shop.node.get("/api/v1/runs")).items).toHaveLength(1);
});
