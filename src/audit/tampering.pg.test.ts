import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { fileOf, postJson, verifyNode, wrongTierRun } from "../../test/support/audit.js";
import { needPostgres } from "../../test/support/postgres.js";
import { startNode } from "../../test/support/service.js";
import { appendAudit } from "./entries.js";
import { startExport } from "./export.js";
import { requireKey, trustedKeys } from "./keys.js";
import { EntriesQuery } from "./schemas.js";
import { sealAll } from "./seal.js";
import { searchEntries } from "./search.js";
import { latestCheckpoint } from "./sql/chain.js";
import { verifyExport } from "./verify-export.js";

const TABLES = ["audit_entries", "audit_batches", "audit_unsealed", "runs", "reviews"];

describe.skipIf(!(await needPostgres("tampering")))("the trail", () => {
  let node: Awaited<ReturnType<typeof startNode>>;
  const ids = {};
  /** The review entries of run two, newest first: a withdrawal, its decision, and two more of those. */
  let ofTwo: number[];
  const seal = () => sealAll(node.db, requireKey(node.settings));
  const download = async (query) => (await fetch(`${node.url}/api/v1/audit/export?${query}`)).text();
  const check = async (query) => verifyExport(fileOf(await download(query)), trustedKeys(node.settings));

  beforeAll(async () => {
    node = await startNode();
    await Promise.all(["one", "two"].map((id) => wrongTierRun(node, { id, email: `Zoë "${id}" 50%` })));
    await seal();
    await postJson(node, "/api/v1/runs/one/reviews", { decision: "confirmed" });
    for (const decision of ["false_alarm", "confirmed"]) {
      await postJson(node, "/api/v1/runs/two/reviews", { decision });
      const [{ id: reviewId }] = (await node.get("/api/v1/audit/entries?run=two")).items;
      await postJson(node, "/api/v1/reviews/withdrawals", { runs: [{ id: "two", reviewId }] });
    }
    ofTwo = (await node.get("/api/v1/audit/entries?run=two&kind=review")).items.map(({ id }) => id);
    await seal();
    await download("run=one");
    for (const { kind, id } of (await node.get("/api/v1/audit/entries?run=one")).items.reverse()) ids[kind] = id;
    await node.db.script(TABLES.map((table) => `CREATE TABLE kept_${table} AS TABLE ${table}`).join(";"));
  });
  afterEach(async () => {
    await seal();
    const restore = (table) => `DELETE FROM ${table}; INSERT INTO ${table} OVERRIDING SYSTEM VALUE TABLE kept_${table}`;
    await node.db.script(TABLES.map(restore).join(";"));
  });
  afterAll(() => node.stop());

  const set = (what) => `UPDATE audit_entries SET ${what} WHERE id = $id`;
  test.each([
    ["review", set("actor = 'bo'"), "entry_altered"],
    ["verdict", set("payload = replace(payload, 'tin', 'gold')"), "payload_altered"],
    ["verdict", set("payload = left(payload, 40)"), "payload_altered"],
    ["verdict", set("payload = '{}'"), "payload_altered"],
    ["review", set("payload = NULL"), "payload_removed"],
    ["verdict", "UPDATE runs SET id = 'other' WHERE id = 'one'", "run_altered"],
    ["verdict", "UPDATE runs SET verdict = 'pass' WHERE id = 'one'", "run_altered"],
    ["review", "UPDATE reviews SET decision = 'false_alarm'", "run_altered"],
    ["review", "UPDATE audit_batches SET at = at + '1 s' WHERE $id = ANY (entry_ids)", "chain_altered"],
    ["review", "DELETE FROM audit_batches WHERE $id = ANY (entry_ids)", "entry_inserted"],
  ])("marks a %s everywhere after: %s", async (of, change, kind) => {
    const id = ids[of];
    await node.db.script(change.replace("$id", id));
    expect((await verifyNode(node)).ok).toBe(false);
    const marked = { id, sealed: false, flaw: { kind } };
    const listed = (await node.get("/api/v1/audit/entries")).items.find((entry) => entry.id === id);
    expect(listed).toMatchObject(marked);
    expect(await node.get(`/api/v1/audit/entries/${id}`)).toMatchObject(marked);
    const run = `/api/v1/runs/${listed.runId}`;
    expect((await node.get(`${run}/flaws`)).items).toContainEqual(listed.flaw);
    expect((await node.get(`${run}/undo`)).error).toContain("does not verify");
    expect((await node.get("/api/v1/runs")).items).toHaveLength(2);
    expect(await download("from=2020-01-01&format=csv")).toMatch(new RegExp(`^"${id}",.*"${of}".*,"${kind}"\r$`, "m"));
    const report = await check("from=2020-01-01");
    expect(report).toMatchObject({ ok: false, flaw: report.flawsInStore[0] });
    expect(report.flawsInStore).toContainEqual({ ...listed.flaw, entry: id });
    expect(report.reproduced).toBeGreaterThan(0);
  });

  test.each([
    "withdrawn_by = NULL WHERE withdrawn_by = $withdrawal",
    "withdrawn_by = $withdrawal WHERE decision = 'false_alarm'",
    "withdrawn_by = $withdrawal WHERE withdrawn_by IS NULL",
  ])("rejects a review after: SET %s", async (change) => {
    expect((await verifyNode(node)).flaw).toBeNull();
    const [{ id }] = await node.db.query(
      `UPDATE reviews SET ${change.replace("$withdrawal", ofTwo[0])} RETURNING (SELECT id FROM runs WHERE pk = run_pk)`,
    );
    expect((await verifyNode(node)).flaw.kind).toBe("run_altered");
    expect((await node.get(`/api/v1/runs/${id}/flaws`)).items).toContainEqual(
      expect.objectContaining({ kind: "run_altered" }),
    );
  });

  test("marks an entry of a renamed run that does not name the run itself", async () => {
    await node.db.script("UPDATE runs SET id = 'other' WHERE id = 'one'");
    expect((await node.get(`/api/v1/audit/entries/${ids.export}`)).flaw.message).toContain('was made for run "one"');
  });

  test.each([
    ["verdict", "DELETE FROM audit_entries WHERE id = $id", "entry_removed"],
    ["review", "DELETE FROM audit_entries WHERE id = $id", "entry_removed"],
    ["export", "DELETE FROM audit_entries WHERE id = $id", "entry_removed"],
    ["review", set("at = '2001-01-01', run_pk = NULL"), "entry_altered"],
  ])("exports the gap that a %s leaves after: %s", async (of, change, kind) => {
    const id = ids[of];
    const { at } = await node.get(`/api/v1/audit/entries/${id}`);
    await node.db.script(change.replace("$id", id));
    for (const range of ["from=2020-01-01", `from=${at}&to=${at}`])
      expect(await check(range)).toMatchObject({ ok: false, flaw: { kind, entry: id } });
    expect(await download("from=2020-01-01&format=csv")).toContain(`"${id}",,"flaw"`);
    if (kind === "entry_removed") expect((await node.get("/api/v1/audit/entries")).removed).toEqual([id]);
    if (of !== "export") expect((await check("run=one")).ok).toBe(false);
  });

  test("rejects a review that no entry records, and exports a cut tail as one", async () => {
    await node.db.script("UPDATE runs SET review = 'confirmed' WHERE id = 'two'");
    expect((await verifyNode(node)).flaw.message).toBe('run "two" shows a review that no entry records');
    const checkpoints = [await latestCheckpoint(node.db)];
    await node.db.script(`DELETE FROM audit_batches WHERE ${ids.export} = ANY (entry_ids);
      DELETE FROM audit_entries WHERE id = ${ids.export}`);
    let text = "";
    const request = { from: "2020-01-01", format: "jsonl" };
    for await (const line of await startExport(node.db, requireKey(node.settings), "ann", request, { checkpoints }))
      text += line;
    expect((await verifyExport(fileOf(text), trustedKeys(node.settings))).flaw.kind).toBe("tail_cut");
  });

  test("is sound where nothing was touched, and stays so after an erasure that renames a run", async () => {
    expect((await check("from=2020-01-01")).flaw).toBeNull();
    await wrongTierRun(node, { id: "for ann@example.com" });
    await postJson(node, "/api/v1/audit/erase", { value: "ann@example.com", reason: "request 7" });
    const { items, removed } = await node.get("/api/v1/audit/entries");
    expect([removed, items.filter(({ flaw }) => flaw), (await verifyNode(node)).flaw]).toEqual([[], [], null]);
    expect(items.map(({ runId }) => runId)).toContainEqual(expect.stringMatching(/^erased-/));

    await seal();
    await node.db.script("UPDATE audit_entries SET actor = 'bo' WHERE kind = 'erasure'");
    const erased = items.find(({ payloadState }) => payloadState === "erased");
    expect((await node.get(`/api/v1/audit/entries/${erased.id}`)).flaw.kind).toBe("payload_removed");
  });

  test("is searched by text, actor, kind, run and time", async () => {
    const found = async (query) =>
      (await node.get(`/api/v1/audit/entries?${new URLSearchParams(query)}`)).items.map(({ id }) => id);
    expect(await found({ q: 'ZOË "ONE" 50%' })).toContain(ids.verdict);
    expect(await found({ q: '"one" 50%', run: "two" })).toEqual([]);
    expect(await found({ q: "5_%.*(" })).toEqual([]);
    expect(await found({ q: '"decision":"confirmed"' })).toEqual([ofTwo[1], ids.review]);
    expect(await found({ actor: "LOC" })).toEqual([ids.export, ...ofTwo, ids.review]);
    const { at } = await node.get(`/api/v1/audit/entries/${ids.review}`);
    expect(await found({ from: at, to: at, kind: "review" })).toEqual([ids.review]);
    expect(await found({ to: "2020-01-01" })).toEqual([]);
  });

  test("is searched a step at a time, and no entry is lost or met twice between steps", async () => {
    const note = (n) => ({ kind: "check", scope: "production", actor: `a${n % 700}.`, payload: `n${n % 700}.` });
    const added = [];
    for (let round = 0; round < 3; round++) {
      await node.db.script("SELECT setval('audit_entries_id_seq', nextval('audit_entries_id_seq') + 15000)");
      added.push(
        ...(await appendAudit(
          node.db,
          Array.from({ length: 700 }, (_, n) => note(n)),
        )),
      );
    }
    for (const filter of [{ q: "n7." }, { actor: "a7.", to: "2999-01-01" }]) {
      const pages = [];
      do {
        const query = EntriesQuery.parse({ ...filter, limit: 2, cursor: pages.at(-1)?.next });
        pages.push(await searchEntries(node.db, trustedKeys(node.settings), query, 0));
      } while (pages.at(-1).next);
      expect(pages.flatMap(({ items }) => items.map(({ id }) => id))).toEqual([1407, 707, 7].map((at) => added[at]));
      expect(pages.map(({ searchedBackTo }) => searchedBackTo !== null)).toEqual(
        pages.map(({ next }) => next !== null),
      );
      expect(pages.length).toBeGreaterThan(filter.q ? 1 : 2);
    }
  });
});
