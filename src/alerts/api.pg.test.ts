import { describe, expect, test, vi } from "vitest";
import { alertingNode, finding, nodeWithHook, REVISED, verdictOf } from "../../test/support/alerts.js";
import { needPostgres } from "../../test/support/postgres.js";
import { IncidentView } from "./schemas.js";

const postgres = await needPostgres("the alerts API");

/** Stores runs of the last moments, which get the primary keys 1, 2 and so on. */
function insertRuns({ db }, verdicts, agent = "support") {
  return db.query(
    `INSERT INTO runs (scope, id, name, agent, started_at, ended_at, verdict)
     SELECT 'production', 'run-' || n, 'run-' || n, $2, now(), now(), verdict
     FROM unnest($1::text[]) WITH ORDINALITY AS v(verdict, n)`,
    [verdicts, agent],
  );
}

const scrape = async (node) => (await (await fetch(`${node.url}/metrics`)).text()).split("\n");

describe.skipIf(!postgres)("incidents and silences", () => {
  test("a run leads to its incidents, and an incident to its runs, page by page", async () => {
    const node = await alertingNode();
    await insertRuns(node, ["fail", "fail", "fail", "fail"]);
    await node.record(verdictOf(1), verdictOf(2), verdictOf(3), verdictOf(4, [finding({ rule: "other" })]));
    const { items } = await node.get("/api/v1/incidents?run=run-2");
    expect(items.map((item) => IncidentView.parse(item))).toMatchObject([{ rule: "refund-amount", runCount: 3 }]);
    const path = `/api/v1/incidents/${items[0].id}/runs?limit=2`;
    const first = await node.get(path);
    expect(first.items).toMatchObject([{ id: "run-3" }, { id: "run-2" }]);
    expect(await node.get(`${path}&cursor=${first.next}`)).toMatchObject({ items: [{ id: "run-1" }], next: null });
    const statuses = ["/99", "/x/runs", "?cursor=x"].map(
      async (end) => (await fetch(`${node.url}/api/v1/incidents${end}`)).status,
    );
    expect(await Promise.all(statuses)).toEqual([404, 404, 400]);
  });

  test("a silence holds back its pages, is audited, and what is still open pages when it ends", async () => {
    const { node, hook } = await nodeWithHook();
    const silence = await (
      await node.post("/api/v1/silences", { agent: "support", reason: "deploy", duration: "1h" })
    ).json();
    await node.record(verdictOf(1), verdictOf(2, [finding({ rule: "passing" })]));
    await node.record(verdictOf(2, [], REVISED));
    expect(await node.queued()).toEqual([]);
    expect((await node.get("/api/v1/incidents?state=open")).items).toMatchObject([
      { silencedUntil: silence.expiresAt },
    ]);

    await node.post(`/api/v1/silences/${silence.id}/expire`);
    await expect.poll(() => hook.accepted).toMatchObject([{ type: "incident.opened", data: { run: { id: "run-1" } } }]);
    expect((await node.get("/api/v1/silences?state=expired")).items).toMatchObject([{ id: silence.id, active: false }]);
    const entries = await node.db.query("SELECT payload FROM audit_entries WHERE kind = 'silence' ORDER BY id");
    expect(entries.map(({ payload }) => JSON.parse(payload).action)).toEqual(["created", "expired"]);
  });

  test("a silence runs out by itself, and one with no end or no subject is refused", async () => {
    const { node, hook } = await nodeWithHook();
    const silence = await (
      await node.post("/api/v1/silences", { rule: "refund-*", reason: "x", duration: "2s" })
    ).json();
    await node.record(verdictOf(1));
    await expect.poll(hook.types).toEqual(["incident.opened"]);
    expect(hook.attempts[0].at).toBeGreaterThanOrEqual(Date.parse(silence.expiresAt));
    for (const body of [{ rule: "a" }, { rule: "a", duration: "31d" }, { duration: "1h" }]) {
      expect((await node.post("/api/v1/silences", { reason: "x", ...body })).status).toBe(400);
    }
  });
});

describe.skipIf(!postgres)("the monitor's watch on itself", () => {
  test("a stalled source and a gap each page once, and the stall resolves when capture is back", async () => {
    const { node, hook } = await nodeWithHook({ stalledAfter: "200ms" });
    const lastGap = { fromMs: Date.now() - 5000, toMs: Date.now(), reason: "the slot was dropped" };
    const health = vi.spyOn(node.sources, "health").mockResolvedValue([
      { name: "main", problem: "No process reads the slot.", retainedWalBytes: 3e9, lastGap },
      { name: "scratch", canary: true, lagMs: 1e6 },
    ]);
    const told = () => hook.accepted.map(({ type, data }) => `${type} ${data.incident.rule}`);
    await expect.poll(() => told().sort()).toEqual(["incident.opened capture-gap", "incident.opened capture-stalled"]);
    health.mockResolvedValue([{ name: "main", lagMs: 5, lastGap }]);
    await expect.poll(() => told().slice(2)).toEqual(["incident.resolved capture-stalled"]);
  });

  test("only an agent that is expected to run pages when quiet, until its next run", async () => {
    const { node, hook } = await nodeWithHook({ quietAfter: { support: "3s", nightly: "1d" } });
    await expect
      .poll(() => hook.accepted)
      .toMatchObject([{ data: { incident: { rule: "agent-quiet", agent: "support" } } }]);
    await insertRuns(node, ["pass"]);
    await expect.poll(hook.types).toContain("incident.resolved");
  });
});

describe.skipIf(!postgres)("/metrics", () => {
  test("counts each production run's verdict once, and shows the state of store, capture and outbox", async () => {
    const { node } = await nodeWithHook({ answer: () => 503 });
    vi.spyOn(node.sources, "health").mockResolvedValue([{ name: "main", lagMs: 1500, retainedWalBytes: 4096 }]);
    await insertRuns(node, ["fail", "pass", "inconclusive", "unchecked", "pending"]);
    await node.record(verdictOf(1, [finding()], { verdict: { silent: false } }), verdictOf(2, []));
    await node.record(verdictOf(1, [finding()], REVISED), verdictOf(9, [finding()], { scope: "canary:1" }));
    await node.record(
      verdictOf(1, [finding()], REVISED),
      verdictOf(2, [finding()], { rejudged: true, previous: "pass" }),
    );
    expect(await scrape(node)).toEqual(
      expect.arrayContaining([
        'writewatch_verdicts_total{agent="support",verdict="fail"} 1',
        'writewatch_verdicts_total{agent="support",verdict="pass"} 1',
        'writewatch_verdicts_total{agent="support",verdict="inconclusive"} 0',
        'writewatch_silent_fails_total{agent="support"} 1',
        "writewatch_unjudged_ratio 0.5",
        'writewatch_capture_lag_seconds{source="main"} 1.5',
        'writewatch_retained_wal_bytes{source="main"} 4096',
        'writewatch_outbox_messages{receiver="hook"} 1',
        'writewatch_open_incidents{kind="runs"} 1',
        "writewatch_rules_reload_error 0",
      ]),
    );
  });

  test("has a bounded number of series, and answers when a part cannot be read", async () => {
    const node = await alertingNode();
    vi.spyOn(node.sources, "health").mockRejectedValue(new Error("down"));
    await node.record(...Array.from({ length: 300 }, (_, n) => verdictOf(n, [], { agent: `"agent"\n${n}` })));
    const lines = await scrape(node);
    expect(lines.filter((line) => line.includes('verdict="pass"'))).toHaveLength(101);
    expect(lines).toContain('writewatch_verdicts_total{agent="(other)",verdict="pass"} 200');
    expect(lines).toContain('writewatch_scrape_ok{part="capture"} 0');
  });
});
