import { describe, expect, onTestFinished, test } from "vitest";
import { fileOf, postJson, tablesHolding, verifyNode, wrongTierRun } from "../../test/support/audit.js";
import { needPostgres } from "../../test/support/postgres.js";
import { startNode } from "../../test/support/service.js";
import { appendAudit } from "../audit/entries.js";
import { trustedKeys } from "../audit/keys.js";
import { verifyExport } from "../audit/verify-export.js";
import { insertJournal } from "../capture/sql/journal.js";
import { connectStore } from "../store/db.js";
import { erase as eraseFrom } from "./erase.js";

const ANN = "ann+shop@example.com";

async function twoCustomers(settings = {}) {
  const node = await startNode(settings);
  onTestFinished(() => node.stop());
  await Promise.all([
    wrongTierRun(node, { id: "first", customer: 7, email: ANN, tier: "ann-tier" }),
    wrongTierRun(node, { id: "other", customer: 77, email: `jo.${ANN}.au`.replace("shop", "work") }),
  ]);
  const erase = async (body) => (await postJson(node, "/api/v1/audit/erase", { reason: "request 12", ...body })).json();
  return { node, db: node.db, erase };
}

describe.skipIf(!(await needPostgres("erasure")))("erasure", () => {
  test("by value leaves it in no table, spares others, and the trail verifies", async () => {
    const { node, db, erase } = await twoCustomers();
    await wrongTierRun(node, { id: `chat ${ANN}`, customer: 8 });
    await postJson(node, "/api/v1/runs/other/reviews", { decision: "confirmed", note: `Like ${ANN.toUpperCase()}.` });
    await postJson(node, "/api/v1/silences", { agent: "desk", reason: `for ${ANN}`, duration: "1h" });
    const before = await tablesHolding(db, ANN);
    expect(before).toEqual(expect.arrayContaining(["audit_entries", "changes", "incident_runs", "silences", "spans"]));

    const planned = await erase({ value: ANN, dryRun: true });
    expect(planned).toMatchObject({
      runIds: ["first", `chat ${ANN}`],
      entry: null,
      removed: { payloads: 4, spans: 4 },
    });
    expect(await tablesHolding(db, ANN)).toEqual(before);

    expect(await erase({ value: ANN })).toEqual({ ...planned, dryRun: false, entry: expect.any(Number) });
    expect(await tablesHolding(db, ANN)).toEqual([]);
    expect(await tablesHolding(db, "ann-tier")).toEqual([]);
    expect(await verifyNode(node)).toMatchObject({ ok: true, erased: 4 });
    expect((await node.get("/api/v1/runs/first")).verdict).toBe("fail");
    expect((await node.get("/api/v1/runs/other")).calls).toHaveLength(1);
    const text = await (await fetch(`${node.url}/api/v1/audit/export?from=2020-01-01`)).text();
    expect(await verifyExport(fileOf(text), trustedKeys(node.settings))).toMatchObject({ ok: true, erased: 4 });
  });

  test("works on a store that has not been migrated since the first release", async () => {
    const { node } = await twoCustomers();
    await node.stop();
    const db = connectStore(node.settings.storeUrl);
    onTestFinished(() => db.close());
    await db.script(`DROP TABLE key_locks, learning, learning_runs, learned_sets;
      ALTER TABLE run_queue DROP COLUMN problem; ALTER TABLE runs DROP COLUMN suspect`);
    const report = await eraseFrom(db, node.settings.redact, "test", {
      value: ANN,
      reason: "request 12",
      dryRun: false,
    });
    expect(report.runIds).toEqual(["first"]);
    expect(await tablesHolding(db, ANN)).toEqual([]);
  });

  test("does not take a longer address for the value, and refuses what is unclear", async () => {
    const { erase } = await twoCustomers();
    for (const value of ["ann+work@example.com.au", "jo.ann+work@example.com", "ann+.*"]) {
      expect((await erase({ value })).runs).toBe(0);
    }
    expect((await erase({ value: ANN, reason: `asked by ${ANN}` })).error).toContain("must not hold the value");
    expect((await erase({ value: ANN, run: "first" })).error).toContain("one of run, row and value");
    expect((await erase({ run: "none" })).error).toContain("no run");
  });

  test("by value finds its hashed form", async () => {
    const redact = { key: "k".repeat(16), hashColumns: { customers: ["email"] }, hashArgs: { set_tier: ["email"] } };
    const { node, db, erase } = await twoCustomers({ redact });
    const { email } = node.redactor.row("customers", { email: ANN });
    expect(await tablesHolding(db, ANN)).toEqual([]);
    expect((await erase({ value: ANN })).runIds).toEqual(["first"]);
    expect(await tablesHolding(db, email)).toEqual([]);
  });

  test("by row takes the runs that changed it, and evidence that looked it up", async () => {
    const { node, db, erase } = await twoCustomers();
    const evidence = { changes: [], lookups: [{ table: "customers", rows: [{ id: 7, email: ANN }] }] };
    await appendAudit(db, [{ kind: "verify", scope: "production", actor: "x", payload: { evidence } }]);
    expect((await erase({ row: { table: "customers", key: { id: "7" } } })).runIds).toEqual(["first"]);
    expect(await tablesHolding(db, ANN)).toEqual([]);
    expect(await verifyNode(node)).toMatchObject({ ok: true, erased: 2 });
  });

  test("by row also takes a payload that names the row and is no longer JSON", async () => {
    const { db, erase } = await twoCustomers();
    const evidence = { lookups: [{ table: "customers", rows: [{ id: 7, email: ANN }] }] };
    await appendAudit(db, [{ kind: "verify", scope: "production", actor: "x", payload: { evidence } }]);
    await db.query("UPDATE audit_entries SET payload = payload || ']' WHERE kind = 'verify'");
    await erase({ row: { table: "customers", key: { id: "7" } } });
    expect(await tablesHolding(db, ANN)).toEqual([]);
  });

  test.each([
    [{ value: ANN }, ["3"]],
    [{ row: { table: "customers", key: { id: "7" } } }, ["3"]],
    [{ run: "first" }, ["2", "3"]],
  ])("by %j reaches the journal, which then counts as expired", async (by, left) => {
    const { db, erase } = await twoCustomers();
    await db.query("INSERT INTO sources (name) VALUES ('main')");
    const change = (position, id, email) => {
      return { table: "customers", position, committedAtMs: 500, op: "update", key: { id }, before: { id, email } };
    };
    await insertJournal(db, "main", [change("1", 7, ANN), change("2", 7, ANN), change("3", 77, "")]);
    await erase(by);
    expect((await db.query("SELECT position FROM journal ORDER BY 1")).map((row) => row.position)).toEqual(left);
    expect(await db.query("SELECT journal_pruned_ms AS ms FROM sources")).toEqual([{ ms: 501 }]);
  });

  test("by run does not cover for a payload that it does not list", async () => {
    const { node, db, erase } = await twoCustomers();
    const { entry } = await erase({ run: "first" });
    expect(await tablesHolding(db, ANN)).toEqual([]);
    await db.query("UPDATE audit_entries SET payload = NULL, salt = NULL, removed_by = $1 WHERE kind = 'verdict'", [
      entry,
    ]);
    expect((await verifyNode(node)).flaw.kind).toBe("payload_removed");
  });
});
