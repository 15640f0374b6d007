import fc from "fast-check";
import { pino } from "pino";
import { describe, expect, test, vi } from "vitest";
import { alertingNode, finding, nodeWithHook, REVISED, verdictOf } from "../../test/support/alerts.js";
import { needPostgres } from "../../test/support/postgres.js";
import { LONG } from "../../test/support/tools.js";
import { clearNotice, forgetRuns, raiseNotice, recordVerdicts, settleRuns, unsettleRuns } from "./record.js";

const review = ({ db }, ...pks) => db.transaction((tx) => settleRuns(tx, pks, { actor: "ana", decision: "fixed" }));
const incidents = async (node) => (await node.get("/api/v1/incidents")).items;

describe.skipIf(!(await needPostgres("incidents")))("incidents", () => {
  test("a fail pages with the wrong row and its links, and a revised verdict resolves it", async () => {
    const { node, hook } = await nodeWithHook(
      { traceUrl: "https://traces.example/t/{traceId}" },
      { publicUrl: "https://watch.example/" },
    );
    await node.record(verdictOf(1, [finding({ runbook: "https://wiki.example/refunds" })], { runId: "chat/1 ü" }));
    await node.record(verdictOf(1, [], REVISED));
    await expect.poll(hook.types).toEqual(["incident.opened", "incident.resolved"]);
    expect(hook.accepted[0].data).toMatchObject({
      incident: { agent: "support", rule: "refund-amount", runCount: 1, state: "open" },
      run: { agentVersion: "1.4.2", silent: true, findings: [finding()] },
      links: {
        run: "https://watch.example/runs/chat%2F1%20%C3%BC",
        trace: `https://traces.example/t/${"ab".repeat(16)}`,
        runbook: "https://wiki.example/refunds",
      },
    });
    expect(hook.accepted[1].data.incident).toMatchObject({ resolution: "revised", openRunCount: 0 });
  });

  test("a run that is too large pages with its schema, until a later verdict can read it", async () => {
    const { node, hook } = await nodeWithHook();
    const message = "The run is too large to judge: purge deleted 90,000 rows of orders.";
    const tooLarge = finding({ rule: "builtin.too-large", severity: "warning", message });
    const verdict = { verdict: "inconclusive", silent: false, reasons: ["Something is missing."] };
    await node.record(verdictOf(1, [tooLarge], { verdict, schema: "tenant_7" }));
    await node.record(verdictOf(1, [], { verdict, revision: 2, previous: "inconclusive" }));
    await expect.poll(hook.types).toEqual(["incident.opened", "incident.resolved"]);
    expect(hook.accepted[0].data).toMatchObject({
      summary: `support had a run that no rule could check (schema tenant_7): ${message}`,
      run: { schema: "tenant_7" },
    });
  });

  test("the log names a fail and a notice without their values, and a rule's series is there before it fails", async () => {
    const node = await alertingNode();
    expect(await node.metrics.registry.metrics()).toContain('rule_fails_total{rule="builtin.truncate"} 0');
    const lines = [];
    const alerts = { ...node.alerts, log: pino({}, { write: (line) => lines.push(line) }) };
    const secret = finding({ key: { id: "secret" }, actual: "secret", expected: "secret", message: "secret" });
    await node.db.transaction(async (tx) => {
      await recordVerdicts(tx, alerts, [verdictOf(1, [secret])]);
      await raiseNotice(tx, alerts, { key: "stuck", rule: "judging-stalled", message: "secret" });
    });
    expect(lines).toEqual([expect.stringContaining('"column":"amount"'), expect.stringContaining("judging-stalled")]);
    expect(lines.join()).not.toContain("secret");
  });

  test("1,000 broken runs on two nodes are one page, and one update with the count", async () => {
    const { node, hook } = await nodeWithHook({ updateEvery: "1h" });
    const { storeUrl } = node.settings;
    const other = await alertingNode({ receivers: node.settings.alerts.receivers, updateEvery: "1h" }, { storeUrl });
    const batches = Array.from({ length: 50 }, (_, batch) =>
      Array.from({ length: 20 }, (_, n) => verdictOf(batch * 20 + n)),
    );
    await Promise.all(batches.map((batch, index) => [node, other][index % 2].record(...batch)));
    expect(await node.queued()).toEqual(["hook incident.opened"]);
    expect(await incidents(node)).toMatchObject([{ runCount: 1000, openRunCount: 1000 }]);

    await node.db.query("UPDATE incidents SET announced_at = now() - interval '1 hour'");
    await expect.poll(hook.types).toEqual(["incident.opened", "incident.updated"]);
    expect(hook.accepted[1].data.summary).toContain("support broke refund-amount in 1000 runs");
  });

  test("it stays open until its last run is reviewed, and a later fail starts a new one", async () => {
    const { node } = await nodeWithHook();
    await node.record(verdictOf(1), verdictOf(2));
    await review(node, 1);
    expect(await incidents(node)).toMatchObject([{ state: "open", openRunCount: 1, example: { id: "run-2" } }]);
    await review(node, 2);
    await node.record(verdictOf(2, [finding()], REVISED));
    expect(await incidents(node)).toMatchObject([{ state: "resolved", resolution: "reviewed", runCount: 2 }]);
    await node.record(verdictOf(3));
    expect(await node.queued()).toEqual(["hook incident.opened", "hook incident.resolved", "hook incident.opened"]);
  });

  test("a review that is taken back puts its run into the open incident, or into a new one that pages", async () => {
    const { node } = await nodeWithHook();
    const takeBack = (pk) => node.db.transaction((tx) => unsettleRuns(tx, node.alerts, [verdictOf(pk)]));
    await node.record(verdictOf(1), verdictOf(2));
    await review(node, 1);
    for (const pk of [1, 1, 3]) await takeBack(pk);
    expect(await incidents(node)).toMatchObject([{ runCount: 2, openRunCount: 2 }]);
    await review(node, 1, 2);
    await takeBack(2);
    expect(await incidents(node)).toMatchObject([
      { state: "open", runCount: 1, resolvedBy: null },
      { state: "resolved", resolvedBy: "ana", decision: "fixed" },
    ]);
    expect(await node.queued()).toEqual(["hook incident.opened", "hook incident.resolved", "hook incident.opened"]);
  });

  test("a reviewed run pages again when it goes on to spoil another row", async () => {
    const { node } = await nodeWithHook();
    await node.record(verdictOf(1));
    await review(node, 1);
    await node.record(verdictOf(1, [finding(), finding({ key: { id: 8 } })], REVISED));
    expect((await incidents(node)).map(({ state }) => state)).toEqual(["open", "resolved"]);
  });

  test("warnings, rules on trial, mended writes, canary runs and judging history again page nobody", async () => {
    const { node } = await nodeWithHook({ hook: { perRun: true } });
    const quiet = [finding({ severity: "warning" }), finding({ shadow: true }), finding({ mended: true })];
    await node.record(
      verdictOf(1, quiet, { verdict: { verdict: "pass" } }),
      verdictOf(2, [finding()], { scope: "canary:1" }),
      verdictOf(3, [finding()], { rejudged: true, revision: 2, previous: "pass" }),
    );
    expect(await node.queued()).toEqual([]);
    await node.record(verdictOf(4, [...quiet, finding({ rule: "loud" })]));
    expect(await incidents(node)).toMatchObject([{ rule: "loud" }]);
  });

  test("judging again clears a run only on complete evidence", async () => {
    const { node } = await nodeWithHook();
    await node.record(verdictOf(1));
    await node.record(
      verdictOf(1, [], { ...REVISED, rejudged: true, verdict: { verdict: "inconclusive", reasons: ["?"] } }),
    );
    expect(await incidents(node)).toMatchObject([{ state: "open" }]);
    await node.record(verdictOf(1, [], { revision: 3, previous: "inconclusive", rejudged: true }));
    expect(await incidents(node)).toMatchObject([{ state: "resolved", resolution: "revised" }]);
  });

  test("a batch of passes asks nothing of the store", async () => {
    const { node } = await nodeWithHook();
    const tx = { query: vi.fn() };
    await recordVerdicts(tx, node.alerts, [verdictOf(1, []), verdictOf(2, [])]);
    expect(tx.query).not.toHaveBeenCalled();
  });

  test("each failed run is logged once, and sent to a per-run webhook once with all its findings", async () => {
    const { node, hook } = await nodeWithHook({ hook: { perRun: true } });
    const warn = vi.spyOn(node.log, "warn");
    await node.record(verdictOf(1, [finding(), finding({ rule: "other" })]), verdictOf(2));
    await node.record(verdictOf(2, [finding()], REVISED));
    expect(warn.mock.calls.map(([line]) => [line.run.id, line.incidents.length])).toEqual([
      ["run-1", 2],
      ["run-2", 1],
    ]);
    expect(await node.queued()).toHaveLength(4);
    const fails = () =>
      hook.accepted.filter(({ type }) => type === "run.failed").map(({ data }) => data.run.findingCount);
    await expect.poll(() => fails().sort()).toEqual([1, 2]);
  });

  test("receivers get what fits their agents, rules and severities", async () => {
    const { hook } = await nodeWithHook();
    const matches = {
      agent: { agents: ["bill*"] },
      rule: { rules: ["a"] },
      both: { rules: ["a", "b"], severities: ["critical"] },
    };
    const receivers = Object.entries(matches).map(([name, match]) => ({ name, type: "webhook", url: hook.url, match }));
    const node = await alertingNode({ receivers });
    await node.record(verdictOf(1, [finding({ rule: "a" })]));
    await node.record(verdictOf(2, [finding({ rule: "ab" })], { agent: "billing" }));
    await node.record(verdictOf(3, [finding({ rule: "b", severity: "critical" })]));
    expect((await node.queued()).map((line) => line.split(" ")[0])).toEqual(["rule", "agent", "both"]);
  });

  test("a notice pages once however often it is raised, and resolves when cleared", async () => {
    const { node, hook } = await nodeWithHook();
    const { alerts } = node;
    const notice = { key: "canary", rule: "canary-red", message: "3 runs differ", link: "/canary" };
    await Promise.all([1, 2, 3].map(() => alerts.db.transaction((tx) => raiseNotice(tx, alerts, notice))));
    await alerts.db.transaction((tx) => clearNotice(tx, "canary"));
    await expect.poll(hook.types).toEqual(["incident.opened", "incident.resolved"]);
    expect(hook.accepted[0].data).toMatchObject({
      summary: "canary-red: 3 runs differ",
      links: { incident: `${node.url}/canary` },
    });
  });

  test("an erased run leaves nothing of itself, even in messages that still wait", async () => {
    const { node } = await nodeWithHook({ hook: { perRun: true }, answer: () => 503 });
    const { db } = node;
    const stored = async () =>
      JSON.stringify(
        await Promise.all(["incidents", "incident_runs", "deliveries"].map((table) => db.query(`TABLE ${table}`))),
      );
    await node.record(verdictOf(1, [finding({ actual: "a private value" })]));
    expect(await stored()).toContain("a private value");
    await db.transaction((tx) => forgetRuns(tx, [1]));
    expect(await stored()).not.toMatch(/a private value|run-1/);
    expect(await node.queued()).toEqual(["hook incident.opened", "hook incident.resolved"]);
  });

  test("counts match the runs, and each incident is told in order, when verdicts and reviews race", async () => {
    const { node, hook } = await nodeWithHook();
    const rules = fc.shuffledSubarray(["a", "b", "c", "d"]);
    const steps = fc.array(fc.option(rules, { freq: 3 }), { minLength: 6, maxLength: 6 });
    const stories = fc.sample(steps, { seed: 5, numRuns: 24 });
    await Promise.all(
      stories.map(async (story, pk) => {
        for (const [index, broken] of story.entries()) {
          const findings = broken?.map((rule) => finding({ rule, key: { index } }));
          await (findings ? node.record(verdictOf(pk, findings, { revision: index + 1 })) : review(node, pk));
        }
      }),
    );
    for (const rule of ["a", "b", "c", "d"]) {
      const { items } = await node.get(`/api/v1/incidents?state=open&rule=${rule}`);
      expect(items[0]?.openRunCount ?? 0).toBe(stories.filter((story) => story.at(-1)?.includes(rule)).length);
    }
    await review(node, ...stories.keys());
    const all = await incidents(node);
    await expect.poll(() => hook.accepted.length).toBe(all.length * 2);
    for (const { id } of all) {
      const told = hook.accepted.filter(({ data }) => data.incident.id === id).map(({ type }) => type);
      expect(told).toEqual(["incident.opened", "incident.resolved"]);
    }
  });

  test.runIf(LONG)("the embedded store records, delivers, lists and measures alike", async () => {
    const { node, hook } = await nodeWithHook(
      { hook: { perRun: true }, quietAfter: { rare: "1d" } },
      { storeUrl: undefined },
    );
    await node.record(verdictOf(1, [finding({ actual: "nul \0 and half \ud800" })]));
    await review(node, 1);
    await expect.poll(() => hook.types().sort()).toEqual(["incident.opened", "incident.resolved", "run.failed"]);
    expect((await node.post("/api/v1/silences", { rule: "*", reason: "test", duration: "1h" })).status).toBe(200);
    expect(await incidents(node)).toMatchObject([{ state: "resolved", runCount: 1 }]);
    expect(await (await fetch(`${node.url}/metrics`)).text()).toContain('writewatch_scrape_ok{part="store"} 1');
  });
});
