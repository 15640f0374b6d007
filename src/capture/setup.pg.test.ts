// `writewatch setup` and `writewatch doctor`, as a DBA would run them.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { captureNode, dropSlots, newCall, roleUrl, storedChanges } from "../../test/support/capture.js";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { freshDatabase, freshStore, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { postgresBin, startPostgres } from "../../test/support/postgres-server.js";
import { startNode } from "../../test/support/service.js";
import { runLike, send, trace } from "../../test/support/story.js";
import { freePort, LONG } from "../../test/support/tools.js";
import { setupCommand } from "../cli/setup.js";
import { checkSource } from "./check-source.js";
import { SourceSettings } from "./settings.js";
import { setUpSource } from "./setup.js";

const TABLES = `CREATE TABLE orders (id int PRIMARY KEY, status text); INSERT INTO orders VALUES (1, 'new');
  CREATE TABLE "odd\nname" (id int NOT NULL); CREATE UNIQUE INDEX odd ON "odd\nname" (id);
  ALTER TABLE "odd\nname" REPLICA IDENTITY USING INDEX odd`;

const FOOTPRINT = `SELECT
  (SELECT array_agg(relreplident::text ORDER BY relname) FROM pg_class WHERE relkind = 'r' AND oid >= 16384) AS identities,
  (SELECT count(*) FROM pg_trigger) AS triggers, (SELECT count(*) FROM pg_namespace) AS schemas,
  (SELECT count(*) FROM pg_publication) AS publications,
  (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()) AS slots`;

const BANNED_STATUS = `
policies:
  - for: orders
    let: { limit: { one: billing.limits, where: { id: after.id } } }
    checks: [{ id: banned-status, forbid: after.status == limit.banned }]`;

const configOf = (settings) => ["--config", join(folderWith({ "w.yaml": stringify(settings) }), "w.yaml")];

async function runPsql(url, sql) {
  const psql = join(await postgresBin(), "psql");
  await promisify(execFile)(psql, ["-v", "ON_ERROR_STOP=1", "-f", join(folderWith({ sql }), "sql"), url]);
}

async function shop() {
  const url = await freshDatabase();
  onTestFinished(() => dropSlots(url));
  await sqlOnce(url, TABLES);
  return url;
}

const postgres = await needPostgres("setup and doctor");

describe.skipIf(!postgres)("setup", () => {
  test.each(["wal", "triggers"])("needs only the documented privileges, and takes itself away: %s", async (mode) => {
    const [url, store] = await Promise.all([freshDatabase(), freshStore()]);
    onTestFinished(() => store.close());
    const [owner, app] = [await roleUrl(url), await roleUrl(url)];
    const monitor = await roleUrl(url, mode === "wal" ? "REPLICATION" : "");
    await sqlOnce(
      url,
      `GRANT CREATE ON DATABASE ${owner.pathname.slice(1)} TO ${owner.username}; GRANT CREATE ON SCHEMA public TO ${owner.username}`,
    );
    await sqlOnce(owner.href, `${TABLES}; GRANT SELECT, UPDATE ON orders TO ${app.username}`);
    const footprint = await sqlOnce(url, FOOTPRINT);
    const source = { name: "main", url: monitor.href, mode, comments: true };
    const setup = (...flags) => writewatch(["setup", ...configOf({ sources: [source] }), ...flags]);

    expect(await setup("--apply")).toMatchObject({ status: 1, stderr: expect.stringContaining("--owner-url") });
    expect(await setup("--apply", "--owner-url", owner.href)).toMatchObject({
      status: 0,
      stderr: "source main: set up for 2 tables\n",
    });
    const sources = await captureNode(store, [source], { journalTables: () => ["orders"] });
    await sqlOnce(app.href, `${newCall().mark} UPDATE orders SET status = 'paid'`);
    expect(await sources.fence("main", 60_000)).toBe(true);
    const run = { startMs: Date.now(), endMs: Date.now(), changes: await storedChanges(store) };
    const lookUp = () =>
      sources.lookup([{ request: { table: "orders", where: { id: [1] }, at: "start" }, sources: ["main"], run }]);
    expect(await lookUp()).toMatchObject([{ rows: [{ id: 1, status: "new" }] }]);
    await sqlOnce(owner.href, "ALTER TABLE orders ENABLE ROW LEVEL SECURITY");
    expect(await lookUp()).toMatchObject([{ error: expect.stringContaining("row-level security") }]);

    expect(await setup("--remove", "--apply", "--owner-url", owner.href)).toMatchObject({ status: 0 });
    await expect.poll(async () => (await sources.health())[0].problem).toContain("not set up");
    expect(await sqlOnce(url, FOOTPRINT)).toEqual(footprint);
  });

  test.each(["wal", "triggers"])(
    "prints the grants for a role that owns nothing, which then runs the monitor: %s",
    async (mode) => {
      const url = await shop();
      await sqlOnce(
        url,
        "CREATE SCHEMA billing; CREATE TABLE billing.limits AS SELECT 1 AS id, 'paid' AS banned; ALTER TABLE billing.limits ADD PRIMARY KEY (id)",
      );
      const footprint = await sqlOnce(url, FOOTPRINT);
      const monitor = await roleUrl(url, mode === "wal" ? "REPLICATION" : "");
      const source = SourceSettings.parse({
        name: "main",
        url: monitor.href,
        mode,
        schemas: ["public", "billing"],
        gate: true,
      });
      async function haveDbaRun(flags = {}) {
        const [log, error] = ["log", "error"].map((method) => vi.spyOn(console, method).mockImplementation(() => {}));
        const sql = await setupCommand([source], flags)
          .then(() => log.mock.calls.join("\n"))
          .finally(() => [log.mockRestore(), error.mockRestore()]);
        await runPsql(url, sql);
        return sql;
      }
      expect(await haveDbaRun()).toContain(`GRANT SELECT ON "billing"."limits" TO "${monitor.username}"`);
      await sqlOnce(url, "CREATE TABLE later (id int PRIMARY KEY)");
      expect((await haveDbaRun()).match(/^GRANT.*/gm)).toEqual([
        `GRANT SELECT ON "public"."later" TO "${monitor.username}";`,
      ]);
      expect(await haveDbaRun()).toBe("");

      const node = await startNode({
        sources: [{ ...source, journal: undefined }],
        rules: folderWith({ "rules.yaml": BANNED_STATUS }),
      });
      try {
        await expect.poll(() => node.sources.fence("main", 1000)).toBe(true);
        for (const [status, verdict] of [
          ["open", "pass"],
          ["paid", "fail"],
        ]) {
          const run = trace();
          const call = run.call("set_status");
          await sqlOnce(url, `${call.mark} UPDATE orders SET status = '${status}'`);
          await send(node, [call, run.end()]);
          await runLike(node, run.traceId, { verdict, reasons: [] });
        }
        for await (const check of checkSource(source, true)) expect(check).not.toMatchObject({ status: "fail" });
      } finally {
        await node.stop();
      }
      await expect(sqlOnce(monitor.href, "DELETE FROM orders")).rejects.toThrow("permission denied");
      await haveDbaRun({ remove: true });
      expect(await sqlOnce(url, FOOTPRINT)).toMatchObject([{ ...footprint[0], identities: expect.any(Array) }]);
      // This fails while the role has any right left.
      await sqlOnce(url, `DROP ROLE ${monitor.username}`);
    },
  );

  test("prints SQL that psql runs, and changes nothing itself", async () => {
    const url = await shop();
    const footprint = await sqlOnce(url, FOOTPRINT);
    const print = async (...flags) => (await writewatch(["setup", "--database-url", url, ...flags])).stdout;
    const sql = await print();
    expect(await sqlOnce(url, FOOTPRINT)).toEqual(footprint);
    await runPsql(url, sql);
    expect(await print()).toBe("");
    await runPsql(url, await print("--remove"));
    expect(await sqlOnce(url, FOOTPRINT)).toEqual(footprint);
  });

  test("changing the mode leaves no slot or trigger behind, and a table that is not there is named", async () => {
    const url = await shop();
    await setUpSource({ name: "main", url });
    await setUpSource({ name: "main", url, mode: "triggers" });
    expect(await sqlOnce(url, FOOTPRINT)).toMatchObject([{ slots: "0", publications: "0", triggers: "4" }]);
    await setUpSource({ name: "main", url, tables: ["orders"] });
    expect(await sqlOnce(url, FOOTPRINT)).toMatchObject([
      { slots: "1", triggers: "0", identities: ["d", "i", "f", "d"] },
    ]);
    await expect(setUpSource({ name: "main", url, tables: ["ordres"] })).rejects.toThrow("no table ordres");
  });

  test("warns of an unbounded slot and of wide tables, and says what wal_level must be", async () => {
    const server = await startPostgres({ max_slot_wal_keep_size: -1 });
    onTestFinished(() => server.remove());
    await sqlOnce(
      server.url,
      `CREATE UNLOGGED TABLE cache (id int); CREATE TABLE docs (id int PRIMARY KEY, body text);
       INSERT INTO docs SELECT 1, string_agg(md5(g::text), '') FROM generate_series(1, 5000) g`,
    );
    const { stderr } = await writewatch(["setup", "--database-url", server.url]);
    expect(stderr).toMatch(/cache is watched by triggers.*unlogged.*max_slot_wal_keep_size.*docs has wide/s);
    await sqlOnce(server.url, "ALTER SYSTEM SET wal_level = replica");
    await server.stop();
    await server.start();
    const weak = await roleUrl(server.url);
    const printed = await writewatch(["setup", "--database-url", weak.href]);
    expect(printed.status).toBe(0);
    expect(printed.stdout).toMatch(
      /^-- +ALTER SYSTEM SET wal_level.*^-- +ALTER ROLE \w+ REPLICATION.*^CREATE PUBLICATION/ms,
    );
    const refused = await writewatch(["setup", "--apply", "--database-url", server.url]);
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("wal_level is replica") });
  });
});

describe.skipIf(!postgres)("doctor", () => {
  test.runIf(LONG)("passes a healthy monitor whose embedded store is open", async () => {
    const url = await shop();
    const sources = [
      { name: "main", url },
      { name: "other", url, mode: "triggers" },
    ];
    for (const source of sources) await setUpSource(source);
    const settings = { dataDir: folderWith(), sources };
    const node = await startNode({ ...settings, storeUrl: undefined });
    onTestFinished(() => node.stop());
    const { status, stdout } = await writewatch(["doctor", ...configOf(settings), "--url", node.url]);
    expect(stdout).toMatch(/^OK +source main: round trip/m);
    expect(stdout).toMatch(/^OK +source other: round trip/m);
    expect(stdout).toMatch(/^WARN +spans: no run has arrived/m);
    expect(status).toBe(0);
  });

  test("names each broken hop with its fix", async () => {
    const [bare, drifted] = [await shop(), await shop()];
    await setUpSource({ name: "drifted", url: drifted });
    await sqlOnce(drifted, "ALTER TABLE orders REPLICA IDENTITY DEFAULT");
    await dropSlots(drifted);
    const closed = `127.0.0.1:${await freePort()}`;
    const config = configOf({
      storeUrl: `postgres://x@${closed}/x`,
      rules: folderWith({ "bad.yaml": "contracts: [" }),
      alerts: { receivers: [{ name: "hook", type: "webhook", url: `http://${closed}` }] },
      sources: [
        { name: "down", url: `postgres://x:secret@${closed}/x` },
        { name: "weak", url: (await roleUrl(bare)).href },
        { name: "bare", url: bare },
        { name: "drifted", url: drifted },
      ],
    });
    const { status, stdout } = await writewatch(["doctor", ...config, "--url", `http://${closed}`]);
    expect(stdout.match(/(?<=^FAIL +)\S.*/gm)).toEqual(
      [
        /^rules: .*bad\.yaml/,
        /^store: .*ECONNREFUSED.*storeUrl/,
        /^monitor: .*writewatch serve/,
        /^source down: connection: .*ECONNREFUSED/,
        /^source weak: replication: .*ALTER ROLE/,
        /^source bare: publication: .*writewatch setup/,
        /^source drifted: tables: orders .*REPLICA IDENTITY FULL.*writewatch setup/,
        /^source drifted: slot: .*is missing/,
        /^receiver hook: .*alerts test hook/,
      ].map((line) => expect.stringMatching(line)),
    );
    expect(stdout).not.toContain("secret");
    expect(status).toBe(1);
    const bad = await writewatch(["doctor", ...configOf({ sources: [{ name: "Main", url: bare }] })]);
    expect(bad.stdout).toMatch(/^FAIL +settings: .*\n.*w\.yaml:2/);
  });
});
