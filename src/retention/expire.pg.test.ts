import { describe, expect, onTestFinished, test } from "vitest";
import { tablesHolding, verifyNode, wrongTierRun } from "../../test/support/audit.js";
import { needPostgres } from "../../test/support/postgres.js";
import { startNode } from "../../test/support/service.js";
import { AuditSettings } from "../audit/settings.js";
import { measureTraces } from "../evidence/spans.js";
import { insertScope } from "../runs/scopes.js";
import { expireSome } from "./expire.js";
import { repackRuns } from "./repack.js";

const DAY_MS = 86_400_000;

async function nodeWithRun() {
  const node = await startNode({ runs: { grace: "500ms", settle: "100ms" } });
  onTestFinished(() => node.stop());
  const { db } = node;
  const run = await wrongTierRun(node, { id: "old", email: "ann@example.com" });
  /** The node's own pass has swept up to 30 days ago. These tests look at the hours around now. */
  const expireAfter = async (days, retention = {}) => {
    await db.query("DELETE FROM retention_cursors");
    const pass = async () => {
      while (await expireSome(db, AuditSettings.parse({ retention }).retention, Date.now() + days * DAY_MS));
    };
    await Promise.all([pass(), pass()]);
  };
  const count = async (table) => (await db.query(`SELECT count(*) FROM ${table}`))[0].count;
  return { node, db, run, expireAfter, count };
}

describe.skipIf(!(await needPostgres("retention")))("retention", () => {
  test("by default takes spans after 30 days, and leaves all that a reviewer sees", async () => {
    const { node, run, expireAfter, count } = await nodeWithRun();
    const shown = async () => {
      const { verdict, calls, changes, findings } = await node.get("/api/v1/runs/old");
      return { verdict, calls, changes, findings };
    };
    const before = await shown();
    await expireAfter(29);
    expect(await measureTraces(node.db, [run.traceId])).toMatchObject([{ spans: 2 }]);
    await expireAfter(30.1);
    expect([await count("spans"), await count("changes"), await count("run_traces")]).toEqual([0, 1, 1]);
    expect(await shown()).toEqual(before);

    const late = { traceId: run.traceId, spanId: "ab".repeat(8), ...run.times, runId: "old", agent: "desk" };
    await node.intake.ingest("production", [{ ...late, isAgent: true, end: { calls: [] } }]);
    await expect.poll(() => count("runs WHERE revision > 0"), { timeout: 30_000 }).toBe(2);
    expect(await shown()).toEqual(before);
  });

  test("packs what a run stored piece by piece, in steps, and a late span still revises the run", async () => {
    const { node, db, run, count } = await nodeWithRun();
    const sibling = (spanId) => ({ traceId: run.traceId, spanId, ...run.times, runId: "old" });
    for (const id of ["a1", "a2"]) await node.intake.ingest("production", [sibling(id.repeat(8))]);
    await wrongTierRun(node, { id: "newer", customer: 8 });
    await expect.poll(() => count("(SELECT FROM dirty_traces UNION ALL SELECT FROM run_queue) AS waiting")).toBe(0);
    const step = () => db.transaction((tx) => repackRuns(tx, new Date(Date.now() + 1000), 1));
    expect(await repackRuns(db, new Date(0), 10)).toBe(false);
    expect([await step(), await count(`spans WHERE trace_id = '${run.traceId}'`)]).toEqual([true, 1]);
    expect([await step(), await step()]).toEqual([true, false]);

    await node.intake.ingest("production", [{ ...sibling("a3".repeat(8)), call: { tool: "get_tier", ok: true } }]);
    await expect.poll(async () => (await node.get("/api/v1/runs/old")).calls.length).toBe(2);
    expect((await node.get("/api/v1/runs/old")).changes).toHaveLength(1);
  });

  test("takes spans and changes that never became a run, however many", async () => {
    const { db, expireAfter, count } = await nodeWithRun();
    await db.script(`
      INSERT INTO spans (trace_id, scope, span_id, body) SELECT n, 'production', n, '{}' FROM generate_series(1, 6000) n;
      INSERT INTO changes (trace_id, source, position, canary, row_ref, body) VALUES ('1', 'main', '1', false, '', '{}')`);
    await expireAfter(30.1);
    expect([await count("spans"), await count("changes")]).toEqual([0, 1]);
  });

  test("takes an old run with all that hangs on it, and the trail verifies", async () => {
    const { node, db, expireAfter, count } = await nodeWithRun();
    await expireAfter(6, { runs: "7d" });
    expect(await count("runs")).toBe(1);
    await expireAfter(7.1, { runs: "7d" });
    for (const table of ["runs", "run_traces", "findings", "incident_runs"]) expect(await count(table)).toBe(0);
    expect(await tablesHolding(db, "ann@example.com")).toEqual([]);
    expect(await verifyNode(node)).toMatchObject({ ok: true, expired: 1 });
  });

  test("takes an old canary scope, and leaves production", async () => {
    const { node, db, expireAfter, count } = await nodeWithRun();
    await insertScope(db, "canary:1", "digest", { desk: node.rules.current.version });
    await wrongTierRun(node, { id: "night", scope: "canary:1", email: "canary@example.com" });
    await expireAfter(2, { canary: "1d" });
    expect([await count("runs"), await count("canary_scopes")]).toEqual([1, 0]);
    expect(await tablesHolding(db, "canary@example.com")).toEqual([]);
    expect(await verifyNode(node)).toMatchObject({ ok: true, expired: 1 });
  });
});
