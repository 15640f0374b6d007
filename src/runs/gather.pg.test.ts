import { describe, expect, onTestFinished, test } from "vitest";
import { needPostgres } from "../../test/support/postgres.js";
import { startNode } from "../../test/support/service.js";
import { runLike, send, trace } from "../../test/support/story.js";
import { openCanaryScope } from "./scopes.js";

const HOUR_MS = 3_600_000;
const CONVERSATION = { "gen_ai.conversation.id": "conv-1" };
const NO_MARK = { attributes: { "writewatch.call.marked": undefined } };

async function start(settings = {}) {
  const node = await startNode({ runs: { quiet: "1s", grace: "300ms", settle: "50ms" }, ...settings });
  onTestFinished(node.stop);
  const list = async (query = "") => (await node.get(`/api/v1/runs${query}`)).items;
  return { ...node, list, ids: async () => (await list()).map(({ id }) => id).sort() };
}

describe.skipIf(!(await needPostgres("gathering runs")))("gathering", () => {
  test("a conversation spans traces, and is cut into episodes where it was quiet", async () => {
    const node = await start();
    const atMs = Date.now() - 3 * HOUR_MS;
    const [first, second, later] = [0, 500, HOUR_MS].map((afterMs) => trace(CONVERSATION, { atMs: atMs + afterMs }));
    await send(node, [first.call("a"), first.root()]);
    await runLike(node, "conv-1", { calls: [{ tool: "a" }] });
    await send(node, [later.call("c"), second.call("b")]);

    await runLike(node, "conv-1", { calls: [{ tool: "a" }, { tool: "b" }] });
    const [, episode] = await node.ids();
    expect(episode).toMatch(/^conv-1~/);
    await runLike(node, episode, { calls: [{ tool: "c" }] });
  });

  test("two agents that use one conversation id get a run each", async () => {
    const node = await start();
    await send(
      node,
      ["billing", "support"].map((service) => trace(CONVERSATION, { service }).call("a")),
    );
    await expect.poll(async () => (await node.list()).map(({ agent }) => agent).sort()).toEqual(["billing", "support"]);
  });

  test("a conversation id that arrives after the verdict moves the trace, and the old id leads to the new", async () => {
    const node = await start();
    const turn = trace();
    await send(node, [turn.call("a", {}, NO_MARK)]);
    await runLike(node, turn.traceId, { verdict: "unchecked" });
    await send(node, [turn.root(CONVERSATION)]);

    await runLike(node, "conv-1", { verdict: "unchecked", calls: [{ tool: "a" }] });
    expect(await node.ids()).toEqual(["conv-1"]);
    expect((await node.get(`/api/v1/runs/${turn.traceId}`)).id).toBe("conv-1");
  });

  test("nodes that gather one conversation at once make one run", async () => {
    const first = await start();
    const second = await start({ storeUrl: first.settings.storeUrl });
    const atMs = Date.now();
    await Promise.all(
      Array.from({ length: 40 }, (_, index) =>
        send(index % 2 ? first : second, [trace(CONVERSATION, { atMs }).call("a")]),
      ),
    );
    await expect.poll(async () => (await first.get("/api/v1/runs/conv-1")).calls?.length).toBe(40);
    expect(await first.ids()).toEqual(["conv-1"]);
  });

  test("NUL, a lone surrogate and a very long name lose nothing", async () => {
    const node = await start();
    const odd = "a\0b\ud800";
    const run = trace({ "writewatch.run.id": odd.repeat(2000) }, { service: odd });
    await send(node, [run.call(odd, { odd }, { result: { odd } }), run.end()]);
    await expect.poll(node.list).toMatchObject([{ verdict: "unchecked" }]);
    const [id] = await node.ids();
    await runLike(node, id, { calls: [{ args: { odd }, result: { odd } }] });
  });

  test("a canary's runs stay out of production, and an unknown secret is refused", async () => {
    const node = await start();
    const { scope, secret } = await openCanaryScope(node.db, {});
    const run = trace({ "writewatch.run.id": "task-1" });
    await send(node, [run.call("a"), run.end()], { "writewatch-scope": secret });
    await expect.poll(() => node.list(`?scope=${scope}`)).toMatchObject([{ id: "task-1" }]);
    expect(await node.ids()).toEqual([]);
    await expect(node.intake.scopeOf("guess")).rejects.toThrow("names no canary scope");
  });
});
