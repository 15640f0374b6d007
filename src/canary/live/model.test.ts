import { setTimeout as sleep } from "node:timers/promises";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { describe, expect, onTestFinished, test } from "vitest";
import { deskScript } from "../../../test/support/desk.js";
import { PRICES, rig } from "../../../test/support/live-rig.js";
import { reasonOf } from "../report/failures.js";
import { buildReport } from "../report/report.js";
import { reportText } from "../report/text.js";

/** A desk whose agent is asked by way of one provider. `change` may alter each step of the usual script. */
async function agentAt(provider, change = (step, _seen) => step, options = {}) {
  const desk = await rig({ script: (seen) => change(deskScript()(seen), seen), ...options });
  const asked = () => desk.models.requests.map(({ body }) => body).filter(({ model }) => model !== "user");
  const live = (agent = {}, more = {}) =>
    desk.live({ agent: { provider, baseUrl: `${desk.models.url}/v1`, model: "agent", ...agent }, ...more });
  return { ...desk, asked, live };
}

describe.each(["openai", "openai-responses", "anthropic"])("by way of %s", (provider) => {
  test("a call in an answer that was cut off is not made", async () => {
    const { live, sandbox } = await agentAt(provider, (step) => ({ ...step, finish: "cut-off" }));
    const { attempts } = await live();
    expect(attempts).toMatchObject([{ outcome: "fail", ending: "cut-off", calls: [] }]);
    expect(sandbox.requests.map(({ path }) => path)).not.toContain("/call_tool");
    expect(reportText(buildReport(attempts, { prices: {} }))).toMatch(/cut off +1/);
  });

  test("a refusal fails the attempt though the state is right, and the user never hears it", async () => {
    const { live, models } = await agentAt(provider, (step) => (step.say ? { ...step, finish: "refused" } : step));
    const [attempt] = (await live()).attempts;
    expect(attempt).toMatchObject({ outcome: "fail", ending: "refused", official: { pass: true } });
    expect(reasonOf(attempt)).toContain("refused to answer");
    expect(models.requests).toHaveLength(2);
  });

  test("an answer that takes longer than `fetch` would wait is waited for, and asked for once", async () => {
    const usual = getGlobalDispatcher();
    // In place of its five minutes. Its timers tick twice a second.
    setGlobalDispatcher(new Agent({ headersTimeout: 1 }));
    onTestFinished(() => setGlobalDispatcher(usual));
    const { live, asked } = await agentAt(provider, (step) => (step.tool ? sleep(2000, step) : step));
    expect((await live({}, { attemptTimeout: "10s" })).attempts).toMatchObject([{ outcome: "pass" }]);
    expect(asked()).toHaveLength(2);
  });

  test("a reply with no usage stops a run that has a spending limit", async () => {
    const { live, models } = await agentAt(provider, (step) => ({ ...step, usage: null }), { tasks: 5 });
    const { attempts, stopped } = await live({}, { concurrency: 1, prices: PRICES, maxCostUsd: 100 });
    expect([attempts, models.requests.length]).toEqual([[], 1]);
    expect(stopped.message).toBe('maxCostUsd needs "usage" in the agent\'s replies, and one had none');
  });
});

test.each([null, {}, { prompt_tokens: 0, completion_tokens: 0 }, { prompt_tokens: 9 }])(
  "with no limit, one reply whose usage is %j makes the cost unknown, not lower",
  async (usage) => {
    const { live } = await agentAt("openai", (step) => (step.tool ? { ...step, usage } : step));
    const report = buildReport((await live()).attempts, { prices: PRICES });
    expect(report).toMatchObject({ spentUsd: null, overall: { passed: 1, costUsd: null } });
  },
);

test.each([
  ["user", { say: "My PIN is 47", finish: "cut-off" }],
  ["user", { say: "I cannot play that.", finish: "refused" }],
  ["user", { say: " " }],
  ["judge", { say: "In this message there is no", finish: "cut-off" }],
])("the %s's answer %j is a system error, and is asked for again", async (role, broken) => {
  let step = broken;
  const script = (seen) =>
    (seen.model === role && step) || (seen.model === "judge" ? { say: "YES" } : deskScript()(seen));
  const { live } = await rig({ rubrics: ["Is it polite?"], script });
  expect((await live()).attempts).toMatchObject([{ outcome: "error", error: { source: role } }]);
  step = undefined;
  expect((await live({}, { retryErrors: true })).attempts).toMatchObject([{ outcome: "pass" }]);
});

describe("chat completions", () => {
  const limits = (bodies) => bodies.map((body) => Object.keys(body).find((key) => key.startsWith("max_")));

  test("a server gets `max_tokens` and no field of OpenAI's own, unless the model is known to reason", async () => {
    const plain = await agentAt("openai");
    await plain.live({ maxOutputTokens: 50 });
    expect(Object.keys(plain.asked()[0]).sort()).toEqual(["max_tokens", "messages", "model", "tool_choice", "tools"]);
    const reasoning = await agentAt("openai");
    await reasoning.live({ model: "o3", maxOutputTokens: 50, reasoningEffort: "low", promptCache: true });
    const [first, second] = reasoning.asked();
    expect(first).toMatchObject({ max_completion_tokens: 50, reasoning_effort: "low" });
    expect([first.max_tokens, first.prompt_cache_key.length]).toEqual([undefined, 43]);
    expect(second.prompt_cache_key).toBe(first.prompt_cache_key);
  });

  const refusing = (field, message) => (step, seen) =>
    field in seen.body ? { status: 400, body: { error: { message } } } : step;

  test("a reasoning model under another name gets `max_completion_tokens` once it has asked for it", async () => {
    const said = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'";
    const { live, asked } = await agentAt("openai", refusing("max_tokens", said));
    expect((await live({ maxOutputTokens: 50 })).attempts).toMatchObject([{ outcome: "pass" }]);
    expect(limits(asked())).toEqual(["max_tokens", "max_completion_tokens", "max_completion_tokens"]);
  });

  test("a setting that the model refuses stops the run at once", async () => {
    const { live } = await agentAt("openai", refusing("temperature", "Unsupported value: 'temperature'"));
    expect((await live({ temperature: 0 })).stopped).toEqual({
      badInput: true,
      message: expect.stringContaining("refused a setting (400): Unsupported value: 'temperature'"),
    });
  });

  test("after an empty answer the roles still alternate, and broken arguments go back as an object", async () => {
    const steps = [{ say: "" }, { tool: "set_status", raw: '{"id": 1, "sta' }, { say: "Sorry." }];
    const script = ({ model, said }) =>
      model === "user" ? { say: said[0].includes("Sorry") ? "[HANG UP]" : "Hello?" } : steps.shift();
    const { live, models } = await rig({ script });
    await live();
    const { messages } = models.requests.findLast(({ body }) => body.model === "agent").body;
    expect(messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "user", "assistant", "tool"]);
    expect(messages[4].tool_calls[0].function.arguments).toBe("{}");
  });
});

test("the Responses API stores nothing, gets its reasoning back, and leaves optional arguments optional", async () => {
  const { live, asked } = await agentAt("openai-responses");
  const { attempts } = await live({ maxOutputTokens: 50, reasoningEffort: "low" });
  expect(attempts).toMatchObject([{ outcome: "pass", usage: [{ inputTokens: 2000, cachedInputTokens: 800 }, {}] }]);
  const [first, second] = asked();
  expect(second).toMatchObject({
    store: false,
    include: ["reasoning.encrypted_content"],
    max_output_tokens: 50,
    reasoning: { effort: "low" },
    prompt_cache_key: expect.stringMatching(first.prompt_cache_key),
  });
  expect(second.tools.map(({ strict }) => strict)).toEqual([false, false, false]);
  expect(second.input).toContainEqual(expect.objectContaining({ type: "reasoning", encrypted_content: "sealed" }));
});

test("a call with no `id` of its own, as llama.cpp's Responses API gives it, is made and answered", async () => {
  const bare = ({ tool, args }) => ({
    id: "resp_1",
    model: "agent",
    created_at: 0,
    output: [
      { type: "function_call", status: "completed", call_id: "fc_1", name: tool, arguments: JSON.stringify(args) },
    ],
    usage: { input_tokens: 9, output_tokens: 9 },
  });
  const { live, asked } = await agentAt("openai-responses", (step) =>
    step.tool ? { status: 200, body: bare(step) } : step,
  );
  expect((await live()).attempts).toMatchObject([{ outcome: "pass", calls: [{ ok: true }] }]);
  expect(asked()[1].input.at(-1)).toMatchObject({ type: "function_call_output", call_id: "fc_1" });
  expect(asked()[1].input.map(({ type }) => type)).toEqual([
    "message",
    "message",
    "function_call",
    "function_call_output",
  ]);
});

test("an answer that stops in mid-sentence at its last token is cut off, whatever the Responses API says", async () => {
  const { live } = await agentAt("openai-responses", (step) => (step.tool ? step : { say: "It is closed, and" }));
  expect((await live({ maxOutputTokens: 100 })).attempts).toMatchObject([{ ending: "cut-off", calls: [{ ok: true }] }]);
});

describe("prompt caching", () => {
  test("Anthropic gets a breakpoint after the instructions and one at the end, unless that is turned off", async () => {
    const { live, asked } = await agentAt("anthropic");
    await live();
    const { system, messages } = asked()[1];
    const marks = [system, ...messages.map(({ content }) => content)].map((parts) => parts.at(-1).cache_control?.type);
    expect(marks).toEqual(["ephemeral", undefined, undefined, "ephemeral"]);
    const off = await agentAt("anthropic");
    await off.live({ promptCache: false });
    expect(JSON.stringify(off.asked())).not.toContain("cache_control");
  });

  test.each([
    [
      "anthropic",
      { input_tokens: 100, cache_read_input_tokens: 200, cache_creation_input_tokens: 400, output_tokens: 1 },
    ],
    [
      "openai",
      {
        prompt_tokens: 700,
        prompt_tokens_details: { cached_tokens: 200, cache_write_tokens: 400 },
        completion_tokens: 1,
      },
    ],
    [
      "openai-responses",
      { input_tokens: 700, input_tokens_details: { cached_tokens: 200, cache_write_tokens: 400 }, output_tokens: 1 },
    ],
  ])("reads and writes at %s count towards the limit at their own prices", async (provider, usage) => {
    const spent = async (price) => {
      const { live } = await agentAt(provider, (step) => ({ ...step, usage }));
      const prices = { ...PRICES, agent: { input: 10_000, cachedInput: 1000, output: 0, ...price } };
      return (await live({}, { prices, maxCostUsd: 1 })).stopped.message;
    };
    expect(await spent({})).toContain("$6.20 is spent");
    expect(await spent({ cacheWrite: 20_000 })).toContain("$9.20 is spent");
  });
});
