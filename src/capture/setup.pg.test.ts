// `writewatch setup` and `writewatch doctor`, as a DBA would run them.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { stringify } from "yaml";
import { captureNode, dropSlots, newCall, roleUrl, storedChanges } from "../../test/support/capture.js";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { freshDatabase, freshStore, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { postgresBin, startPostgres } from "../../test/support/postgres-server.js";
import { startNode } from "../../test/support/service.js";
import { freePort, LONG } from "../../test/support/tools.js";
import { setUpSource } from "./setup.js";

const TABLES = `CREATE TABLE orders (id int PRIMARY KEY, status text); INSERT INTO orders VALUES (1, 'new');
  CREATE TABLE "odd\nname" (id int NOT NULL); CREATE UNIQUE INDEX odd ON "odd\nname" (id);
  ALTER TABLE "odd\nname" REPLICA IDENTITY USING INDEX odd`;

const FOOTPRINT = `SELECT
  (SELECT array_agg(relreplident::text ORDER BY relname) FROM pg_class WHERE relkind = 'r' AND oid >= 16384) AS identities,
  (SELECT count(*) FROM pg_trigger) AS triggers, (SELECT count(*) FROM pg_namespace) AS schemas,
  (SELECT count(*) FROM pg_publication) AS publications,
  (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()) AS slots`;

const configOf = (settings) => ["--config", join(folderWith({ "w.yaml": stringify(settings) }), "w.yaml")];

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

  test("prints SQL that psql runs, and changes nothing itself", async () => {
    const url = await shop();
    const footprint = await sqlOnce(url, FOOTPRINT);
    const psql = join(await postgresBin(), "psql");
    const print = async (...flags) => (await writewatch(["setup", "--database-url", url, ...flags])).stdout;
    const run = (sql) =>
      promisify(execFile)(psql, ["-v", "ON_ERROR_STOP=1", "-f", join(folderWith({ sql }), "sql"), url]);
    const sql = await print();
    expect(await sqlOnce(url, FOOTPRINT)).toEqual(footprint);
    await run(sql);
    expect(await print()).toBe("");
    await run(await print("--remove"));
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
    const refused = await writewatch(["setup", "--database-url", server.url]);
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
