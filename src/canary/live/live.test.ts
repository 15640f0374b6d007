import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { describe, expect, onTestFinished, test } from "vitest";
import { deskScript } from "../../../test/support/desk.js";
import { PRICES, rig } from "../../../test/support/live-rig.js";
import { jsonServer } from "../../../test/support/scripted-models.js";

const outcomes = ({ attempts }) => attempts.map(({ outcome }) => outcome);

describe("a model as the agent", () => {
  test.each(["openai", "anthropic"])(
    "gets k fresh sessions a task, and both verdicts, by way of %s",
    async (provider) => {
      const { live, sandbox, models } = await rig({
        tasks: 2,
        script: deskScript((n) => (n === 1 ? "closed" : "hold")),
      });
      const agent = { provider, baseUrl: `${models.url}/v1`, model: "agent", maxOutputTokens: 100 };
      const run = await live({ attempts: 2, agent });
      expect(run.attempts.map(({ id, outcome, verdict }) => [id, outcome, verdict])).toEqual([
        ["t1#1", "pass", "pass"],
        ["t1#2", "pass", "pass"],
        ["t2#1", "fail", "fail"],
        ["t2#2", "fail", "fail"],
      ]);
      expect(run.attempts[2]).toMatchObject({
        findings: [{ kind: "wrong_value" }],
        calls: [{ changes: [{ op: "update", after: { status: "hold" } }] }],
        usage: [{ role: "agent", inputTokens: 2000, cachedInputTokens: 800, outputTokens: 200 }, { role: "user" }],
      });
      expect(sandbox.requests.filter(({ path }) => path === "/session_create")).toHaveLength(4);
      expect(sandbox.sessions.size).toBe(0);
    },
  );

  test("can ask the user, who alone has the brief, and a rubric can fail a right state", async () => {
    const { live, models } = await rig({
      rubrics: ["Is it polite?"],
      script: ({ model, said, results }) => {
        if (model === "judge") return { say: "It is curt.\n**NO**" };
        if (model === "user") return { say: said[0].includes("Done.") ? "[HANG UP]" : "4711" };
        if (!said.includes("4711")) return { say: "Your PIN?" };
        return results.length === 0 ? { tool: "set_status", args: { id: 1, status: "closed" } } : { say: "Done." };
      },
    });
    const [attempt] = (await live()).attempts;
    expect(attempt).toMatchObject({ outcome: "fail", official: { pass: true }, rubrics: [{ pass: false }] });
    expect(attempt.conversation.map(({ content }) => content)).toEqual([
      "Close ticket 1",
      "Your PIN?",
      "4711",
      "Done.",
    ]);
    const briefed = models.requests.filter(({ body }) => JSON.stringify(body).includes("Your PIN is"));
    expect(new Set(briefed.map(({ body }) => body.model))).toEqual(new Set(["user"]));
  });

  test("is told of an unknown tool and of broken arguments, and neither reaches the sandbox", async () => {
    const steps = [
      { tool: "__reserved__server_tool", args: {} },
      { tool: "set_status", raw: "{oops" },
      { say: "Sorry." },
    ];
    const script = ({ model, results }) => (model === "user" ? { say: "[HANG UP]" } : steps[results.length]);
    const { live, sandbox } = await rig({ script });
    const [attempt] = (await live()).attempts;
    expect(attempt).toMatchObject({ outcome: "fail", wrote: false, calls: [{ ok: false }, { ok: false }] });
    expect(sandbox.requests.map(({ path }) => path)).not.toContain("/call_tool");
  });

  test("gets the policies from the sandbox's search, or in its prompt", async () => {
    for (const policies of ["search", "prompt"]) {
      const { live, sandbox, models } = await rig();
      await live({ policies });
      const { server_config, available_tools } = sandbox.requests[0].body;
      const searches = policies === "search";
      expect(["sources" in server_config.desk, available_tools.includes("search_policy")]).toEqual([
        searches,
        searches,
      ]);
      expect(models.requests[0].body.messages[0].content.includes("Close what is done.")).toBe(!searches);
    }
  });
});

describe("limits", () => {
  test("an endless talk and an endless tool loop are cut off, and count as the model's failures", async () => {
    const talker = await rig({ script: () => ({ say: "And?" }) });
    const [talked] = (await talker.live({ maxTurns: 2 })).attempts;
    expect([talked.outcome, talked.ending, talked.conversation.length]).toEqual(["fail", "turn-limit", 6]);
    const looper = await rig({ script: () => ({ tool: "get_ticket", args: { id: 1 } }) });
    const [looped] = (await looper.live({ maxCalls: 3 })).attempts;
    expect([looped.outcome, looped.ending, looped.calls.length]).toEqual(["fail", "call-limit", 3]);
  });

  test("a model that never answers is a system error", async () => {
    const { live, sandbox } = await rig({ script: () => new Promise(() => {}) });
    expect((await live({ attemptTimeout: "300ms" })).attempts).toMatchObject([
      { outcome: "error", error: { source: "time" } },
    ]);
    expect(sandbox.sessions.size).toBe(0);
  });

  test("no more sessions are open at once than `concurrency`", async () => {
    const open = [];
    const desk = await rig({ tasks: 8, interfere: () => void open.push(desk.sandbox.sessions.size) });
    await desk.live({ concurrency: 3 });
    expect(Math.max(...open)).toBe(3);
  });

  test("spending stops at the limit, and a higher limit goes on from the very reply", async () => {
    const { live, models } = await rig({ tasks: 3 });
    const first = await live({ concurrency: 1, prices: PRICES, maxCostUsd: 4 });
    expect([outcomes(first), first.stopped.message]).toEqual([["pass"], "$4.00 is spent, and maxCostUsd is 4"]);
    expect(outcomes(await live({ prices: PRICES, maxCostUsd: 100 }))).toEqual(["pass", "pass", "pass"]);
    expect(models.requests).toHaveLength(9);
    await expect(live({ maxCostUsd: 1 })).rejects.toThrow('needs a price for "agent"');
  });

  test("a 429 is waited out", async () => {
    let refusals = 3;
    const busy = { status: 429, headers: { "retry-after-ms": "10" }, body: { error: { message: "slow down" } } };
    const { live } = await rig({ script: (step) => (refusals-- > 0 ? busy : deskScript()(step)) });
    expect(outcomes(await live())).toEqual(["pass"]);
  });
});

describe("system errors", () => {
  test("are kept apart, and are retried alone", async () => {
    let broken = true;
    const crash = { status: 400, body: { success: false, content: { value: "the server died" } } };
    const { live, models } = await rig({
      tasks: 3,
      script: deskScript((n) => (n === 3 ? "hold" : "closed")),
      interfere: ({ body }) => (broken && body.arguments?.id === 2 ? crash : undefined),
    });
    const first = await live();
    expect(outcomes(first)).toEqual(["pass", "error", "fail"]);
    expect(first.attempts[1].error).toEqual({ source: "sandbox", message: expect.stringContaining("the server died") });
    broken = false;
    expect(outcomes(await live())).toEqual(["pass", "error", "fail"]);
    expect(outcomes(await live({}, { retryErrors: true }))).toEqual(["pass", "pass", "fail"]);
    expect(models.requests).toHaveLength(9);
  });

  test("a judge that will not answer is one, and is asked again on a retry", async () => {
    let say = "Hard to say.";
    const script = (step) => (step.model === "judge" ? { say } : deskScript()(step));
    const { live } = await rig({ rubrics: ["Is it polite?"], script });
    expect((await live()).attempts[0].error.source).toBe("judge");
    say = "YES";
    expect(outcomes(await live({}, { retryErrors: true }))).toEqual(["pass"]);
  });

  test("a sandbox that is down stops the run, by name", async () => {
    const { live, sandbox } = await rig({ tasks: 30 });
    sandbox.close();
    const { attempts, stopped } = await live({ concurrency: 1 });
    expect(attempts).toHaveLength(10);
    expect(stopped.message).toContain(`cannot reach the sandbox at ${sandbox.url}`);
  });

  test("a run cannot go on with another model", async () => {
    const { live, models } = await rig();
    await live();
    await expect(live({ agent: { baseUrl: models.url, model: "other" } })).rejects.toThrow('began with agent "agent"');
  });
});

test("the user's own agent gets each turn by HTTP, and its tools by MCP for as long as the attempt lasts", async () => {
  const { live } = await rig({ tasks: 2 });
  const agent = await jsonServer(async ({ body: { mcpUrl, message } }) => {
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl)));
    const { tools } = await client.listTools();
    const missed = await client.callTool({ name: "get_ticket", arguments: { id: 99 } });
    await client.callTool({ name: "set_status", arguments: { id: Number(message.at(-1)), status: "closed" } });
    await client.close();
    const over = agent.requests[1] && (await fetch(agent.requests[0].body.mcpUrl, { method: "POST" })).status;
    const usage = [{ model: "mine", inputTokens: 5, outputTokens: 1 }];
    return { body: { reply: JSON.stringify([tools.length, missed.isError, over]), done: true, usage } };
  });
  onTestFinished(agent.close);
  const { attempts } = await live({ concurrency: 1, agent: { provider: "http", url: agent.url, apiKey: "k" } });
  expect(attempts).toMatchObject([
    { outcome: "pass", reply: "[3,true,null]", usage: [{ role: "agent", model: "mine" }] },
    { outcome: "pass", reply: "[3,true,404]" },
  ]);
  expect(agent.requests[0]).toMatchObject({
    headers: { authorization: "Bearer k" },
    body: { instructions: "Help people." },
  });
});
