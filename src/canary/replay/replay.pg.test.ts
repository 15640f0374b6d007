import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderWith, writewatch } from "../../../test/support/cli.js";
import { DESK_RULES, deskPack, deskRun } from "../../../test/support/desk.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../../test/support/postgres.js";
import { startNode } from "../../../test/support/service.js";

const postgres = await needPostgres("canary replay");
const replay = (flags: string[], env = {}) => writewatch(["canary", "replay", "--format", "jsonl", ...flags], { env });
const linesOf = (stdout: string) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const runsFile = (...runs) =>
  join(folderWith({ "runs.jsonl": runs.map((run) => JSON.stringify(run)).join("\n") }), "runs.jsonl");
const onPostgres = async () => ["--scratch-url", await freshDatabase(), "--store-url", await freshDatabase()];

test("with nothing set, the demo shop is played embedded, and is green", { timeout: 300_000 }, async () => {
  const { status, stdout, stderr } = await replay([]);
  expect([status, stderr]).toEqual([0, expect.stringMatching(/(\d+)\/\1 runs.*Green\./s)]);
  const lines = linesOf(stdout);
  const isFault = ({ id }) => /-(lost-write|wrong-value|stray-write)$/.test(id);
  expect(new Set(lines.filter(isFault).map(({ verdict }) => verdict))).toEqual(new Set(["fail"]));
  expect(new Set(lines.filter((line) => !isFault(line)).map(({ verdict }) => verdict))).toEqual(new Set(["pass"]));
});

test.each([
  [["--pack", "."], "either --answer-key or --rules"],
  [["--pack", "nowhere", "--answer-key"], "is not a pack"],
  [["--via", "kafka"], "needs --url"],
  [["--scratch-url", "mysql://x"], "expected a postgres:// URL"],
])("%j is bad usage", async (flags, message) => {
  expect(await replay(flags)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
});

describe.skipIf(!postgres)("on Postgres", () => {
  test("run files get a line each, in order, with no answer key, and nothing is left behind", async () => {
    const desk = deskPack(2);
    const bare = linesOf(readFileSync(join(desk, "tasks.jsonl"), "utf8")).map(({ id, domain, rows }) =>
      JSON.stringify({ id, domain, rows }),
    );
    const pack = folderWith({
      "domains/desk.json": readFileSync(join(desk, "domains/desk.json")),
      "tasks.jsonl": bare.join("\n"),
    });
    const runs = [deskRun(2), deskRun(2, "closed", "hold"), { ...deskRun(1), id: "a/b ?\u0000" }, deskRun(2)];
    const databases = await onPostgres();
    const { status, stdout } = await replay([
      "--pack",
      pack,
      "--runs",
      runsFile(...runs),
      "--rules",
      folderWith(DESK_RULES),
      ...databases,
    ]);
    expect([status, linesOf(stdout)]).toMatchObject([
      0,
      [
        { id: "run-2", verdict: "pass", findings: [] },
        {
          id: "run-2",
          verdict: "fail",
          findings: [{ kind: "wrong_value", table: "tickets", key: { id: 2 }, column: "status" }],
        },
        { id: "a/b ?\u0000", verdict: "pass" },
        { id: "run-2", verdict: "pass" },
      ],
    ]);
    const leftovers = `SELECT nspname::text FROM pg_namespace WHERE nspname ~ '^(canary|writewatch)'
      UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()
      UNION ALL SELECT tablename FROM pg_tables WHERE schemaname = 'public'`;
    expect([await sqlOnce(databases[1], leftovers), await sqlOnce(databases[3], leftovers)]).toEqual([[], []]);
  });

  test("every kind of value comes back exactly, and a run that cannot be played is named while the rest are", async () => {
    const row = {
      id: 'it\'s \\ "1"',
      money: "420.00",
      ratio: 0.1 + 0.2,
      count: 2 ** 53 - 1,
      at: "2025-10-01T13:00:00Z",
      offset: "2025-10-01T13:00:00+00:00",
      day: "2025-02-30",
      nested: { list: [1, "1", null] },
      "Odd Name": "nul \u0000 and half \ud83d",
      nothing: null,
    };
    const change = { table: "things", op: "insert", key: { id: row.id }, before: null, after: row };
    const pack = folderWith({
      "domains/d.json": JSON.stringify({ tables: { things: { key: ["id"] } } }),
      "tasks.jsonl": JSON.stringify({ id: "t", domain: "d", expected: [change] }),
    });
    const run = (id: string, ...changes) => ({
      id,
      task: "t",
      calls: [{ tool: "make", args: {}, ok: true, result: {}, changes }],
    });
    const runs = runsFile(run("twice", change, change), run("once", change));
    const { status, stdout, stderr } = await replay([
      "--pack",
      pack,
      "--runs",
      runs,
      "--answer-key",
      ...(await onPostgres()),
    ]);
    expect([status, linesOf(stdout)]).toMatchObject([2, [{ id: "once", verdict: "pass" }]]);
    expect(stderr).toContain('runs.jsonl:1: run "twice" cannot be played');
  });

  test("a database that holds anyone's tables is refused, and left as it was", async () => {
    const url = await freshDatabase();
    await sqlOnce(url, "CREATE TABLE orders (id int)");
    const { status, stderr } = await replay(["--scratch-url", url]);
    expect([status, stderr]).toEqual([2, expect.stringContaining("tables that are not the canary's (public.orders)")]);
    expect(await sqlOnce(url, "SELECT FROM pg_namespace WHERE nspname ~ '^(canary|writewatch)'")).toEqual([]);
  });

  test("against a deployed monitor it needs an admin, stays out of production, and exits with 1 when runs are lost", async () => {
    const scratch = await freshDatabase();
    const tokens = ["admin", "viewer"].map((role) => ({ name: role, role, token: `${role}-0123456789abcdef` }));
    const node = await startNode({ sources: [{ name: "scratch", url: scratch, canary: true }], auth: { tokens } });
    onTestFinished(node.stop);
    const flags = ["--pack", deskPack(3), "--answer-key", "--url", node.url, "--scratch-url", scratch];
    const admin = { WRITEWATCH_TOKEN: tokens[0].token };
    expect(await replay(flags, { WRITEWATCH_TOKEN: tokens[1].token })).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("role admin"),
    });
    expect(await replay(flags, admin)).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("3 of 3 seeded faults"),
    });

    const get = async (path) =>
      (await fetch(node.url + path, { headers: { authorization: `Bearer ${tokens[0].token}` } })).text();
    expect([JSON.parse(await get("/api/v1/runs")).items, JSON.parse(await get("/api/v1/incidents")).items]).toEqual([
      [],
      [],
    ]);
    const counted = (await get("/metrics")).split("\n").filter((line) => /^writewatch_verdicts.* [1-9]/.test(line));
    expect(counted).toEqual([]);

    node.intake.ingest = async () => {};
    const lost = await replay([...flags, "--verdict-timeout", "500ms"], admin);
    expect([lost.status, lost.stderr]).toEqual([1, expect.stringContaining('Red at stage "intake"')]);
    expect(linesOf(lost.stdout).map(({ verdict }) => verdict)).toEqual(Array(6).fill("pending"));
  });
});
