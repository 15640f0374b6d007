import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { fileOf, wrongTierRun } from "../../test/support/audit.js";
import { folderWith } from "../../test/support/cli.js";
import { needPostgres } from "../../test/support/postgres.js";
import { startNode } from "../../test/support/service.js";
import { appendAudit } from "./entries.js";
import { trustedKeys } from "./keys.js";
import { verifyExport } from "./verify-export.js";

const RULES = `
policies:
  - for: customers
    checks:
      - id: tier-is-known
        expect: { tier: '"gold"' }
`;

describe.skipIf(!(await needPostgres("audit export")))("an export", () => {
  let node: Awaited<ReturnType<typeof startNode>>;
  const download = async (query) => (await fetch(`${node.url}/api/v1/audit/export?${query}`)).text();
  const check = (text) => verifyExport(fileOf(text), trustedKeys(node.settings));
  const linesOf = (text, type) =>
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter((line) => line.type === type);

  beforeAll(async () => {
    node = await startNode({ rules: folderWith({ "desk.yaml": RULES }) });
    await Promise.all([
      wrongTierRun(node, { id: "one", email: "ann@example.com" }),
      wrongTierRun(node, { id: "=two", email: "bo@example.com", tier: '@SUM(1),"é"' }),
    ]);
  });
  afterAll(() => node.stop());

  test("of a run verifies offline, gives its verdict again, and holds nothing of other runs", async () => {
    const text = await download("run=one");
    expect(await check(text)).toMatchObject({ ok: true, reproduced: 1 });
    expect(text).toContain("ann@example.com");
    expect(text).not.toMatch(/bo@example|=two/);
    expect(linesOf(text, "rules")).toMatchObject([{ files: [{ path: "desk.yaml", text: RULES }] }]);
    expect(linesOf(text, "entry")[0].payload).toContain("tier-is-known");
    expect(linesOf(text, "entry").at(-1)).toMatchObject({ kind: "export", id: linesOf(text, "export")[0].entry });
    expect((await check(`\uFEFF${text.replaceAll("\n", "\r\n\r\n")}`)).ok).toBe(true);
  });

  test("of a range holds that range's entries and coverage", async () => {
    const text = await download("from=2020-01-01");
    expect(await check(text)).toMatchObject({ ok: true, reproduced: 2 });
    expect(linesOf(text, "coverage")[0].runs).toEqual({ fail: 2 });
    expect(await check(await download("from=2020-01-01&to=2020-01-01"))).toMatchObject({ ok: true, sealed: 0 });
  });

  test("names the capture gaps that touch its range", async () => {
    await node.db.script(`INSERT INTO sources (name) VALUES ('main');
      INSERT INTO source_gaps VALUES ('main', 1, 0, 1500, 'The slot was dropped.'), ('main', 2, 1e11, 2e11, 'Later.')`);
    const text = await download("from=1970-01-01&to=1970-01-01");
    const times = { from: "1970-01-01T00:00:00.000Z", to: "1970-01-01T00:00:01.500Z" };
    expect(linesOf(text, "gap")).toEqual([{ type: "gap", source: "main", ...times, reason: "The slot was dropped." }]);
    expect(await check(text)).toMatchObject({ ok: true, gaps: 1 });
  });

  test.each([
    ["a payload is edited", (text) => text.replace("ann@", "eve@"), "payload_altered"],
    ["an entry's actor is edited", (text) => text.replace('"actor":"writewatch"', '"actor":"x"'), "entry_altered"],
    ["an entry is left out", (text) => text.replace(/.*"type":"entry".*\n/, ""), "export_altered"],
    ["its coverage is edited", (text) => text.replace('{"fail":1}', '{"pass":1}'), "export_altered"],
    ["it is cut at a line", (text) => text.replace(/.*\n$/, ""), "export_altered"],
    ["it is cut within a line", (text) => text.slice(0, -300), "export_altered"],
  ])("fails when %s", async (_, edit, kind) => {
    expect((await check(edit(await download("run=one")))).flaw?.kind).toBe(kind);
  });

  test("fails without a trusted key, and a file that is no export is refused", async () => {
    expect((await verifyExport(fileOf(await download("run=one")), new Set())).flaw.kind).toBe("key_untrusted");
    await expect(check("a,b\n")).rejects.toThrow("not an export");
  });

  test("as CSV holds no formula", async () => {
    const text = await download("run=%3Dtwo&format=csv");
    expect(text).toContain(`"'=two"`);
    expect(text).toContain(`"gold","'@SUM(1),""é"""`);
  });

  test.each(["", "run=none", "run=one&from=2020-01-01", "from=2020-02-30", "from=2021-01-01&to=2020-01-01", "run=%00"])(
    "is refused for ?%s",
    async (query) => expect((await fetch(`${node.url}/api/v1/audit/export?${query}`)).status).toBe(400),
  );

  test("is listed, and the list is paged", async () => {
    await Promise.all([download("run=one"), download("run=one")]);
    const all = await node.get("/api/v1/audit/entries?kind=export&run=one");
    const first = await node.get("/api/v1/audit/entries?kind=export&run=one&limit=1");
    const rest = await node.get(`/api/v1/audit/entries?kind=export&run=one&cursor=${first.next}`);
    expect([...first.items, ...rest.items]).toEqual(all.items);
    expect(rest.next).toBeNull();
    expect((await node.get(`/api/v1/audit/entries/${first.items[0].id}`)).payload.format).toBe("jsonl");
    expect((await fetch(`${node.url}/api/v1/audit/entries/99999`)).status).toBe(404);
  });

  test("fails when a sealed verdict does not follow from its evidence", async () => {
    const { db } = node;
    await wrongTierRun(node, { id: "three" });
    const [row] = await db.query(
      "SELECT pk, payload FROM runs r JOIN audit_entries e ON e.id = entry_id WHERE r.id = 'three'",
    );
    const payload = JSON.parse(row.payload);
    Object.assign(payload.verdict, { verdict: "pass", findings: [] });
    const [entry] = await appendAudit(db, [
      { kind: "verdict", scope: "production", runPk: row.pk, actor: "x", payload },
    ]);
    expect((await check(await download("run=three"))).flaw).toMatchObject({ kind: "verdict_differs", entry });
  });
});
