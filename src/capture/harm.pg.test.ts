// Set-up never fails or changes a statement of the application, and removal leaves the database as it was.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { needReleases, printed } from "../../test/released/releases.js";
import { captureNode, dropSlots, newCall, roleUrl, watchedDatabase } from "../../test/support/capture.js";
import { folderWith } from "../../test/support/cli.js";
import { freshDatabase, freshStore, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { postgresBin, postgresOfVersion, startPostgres } from "../../test/support/postgres-server.js";
import { need } from "../../test/support/tools.js";
import { connectPostgres } from "../store/db.js";
import { SourceSettings } from "./settings.js";
import { applySteps, plan, setUpSource } from "./setup.js";

const shared = await needPostgres("harm to the application");
const serverOf = (major) =>
  need(`Postgres ${major}`, async () => startPostgres({}, { bin: await postgresOfVersion(major) }));
const [oldest, newest] = shared ? await Promise.all([serverOf(14), serverOf(18)]) : [];
afterAll(() => Promise.all([oldest?.remove(), newest?.remove()]));
const [{ release }] = await needReleases("set-up");

const T = "CREATE TABLE t (id int PRIMARY KEY, n int, secret text); INSERT INTO t VALUES (1, 0, 's');";
const PARTS = `CREATE TABLE t (id int PRIMARY KEY, n int, secret text) PARTITION BY RANGE (id);
  CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (9); INSERT INTO t VALUES (1, 0, 's');`;
const KEYLESS = "CREATE TABLE t (id int NOT NULL, n int, secret text); INSERT INTO t VALUES (1, 0, 's');";
const STORED = "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED;";
const VIRTUAL = "ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) VIRTUAL;";
const COLUMN_LIST = "CREATE PUBLICATION theirs FOR TABLE t (id, n);";
const WRITES = "UPDATE t SET n = n + 1; DELETE FROM t; INSERT INTO t (id, n, secret) VALUES (1, 0, 's');";
const SEEN = [
  { table: "t", op: "update", before: { id: 1, n: 0, secret: "s" }, after: { id: 1, n: 1, secret: "s" } },
  { table: "t", op: "delete", before: { id: 1, n: 1, secret: "s" } },
  { table: "t", op: "insert" },
];

async function dump(url, bin) {
  const { stdout } = await promisify(execFile)(join(bin ?? (await postgresBin()), "pg_dump"), ["--schema-only", url]);
  const slots = await sqlOnce(url, "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()");
  return { schema: stdout.replace(/^\\(un)?restrict .*/gm, ""), slots };
}

async function setup(source, { ownerUrl = source.url, remove = false } = {}) {
  const roles = { monitor: connectPostgres(source.url, 1), owner: connectPostgres(ownerUrl, 1) };
  try {
    await applySteps((await plan(SourceSettings.parse(source), roles, remove)).steps, roles);
  } finally {
    await Promise.all([roles.monitor.close(), roles.owner.close()]);
  }
}

async function databaseWith(schema, server = undefined) {
  const url = await freshDatabase(server);
  onTestFinished(() => dropSlots(url));
  await sqlOnce(url, schema);
  return url;
}

async function watchesWithoutHarm(server, schema, source = {}) {
  const watched = await watchedDatabase(schema, { server: server.url, source });
  expect(await watched.call(WRITES)).toMatchObject(SEEN);
  expect((await watched.sources.view("main")).unwatched).toEqual([]);
  await watched.sources.stop();
  await setup(watched.settings, { remove: true });
  expect(await dump(watched.url, server.bin)).toEqual(await dump(await databaseWith(schema, server.url), server.bin));
}

describe.skipIf(!oldest)("on Postgres 14", () => {
  test.each(["wal", "triggers"])("%s watches a table that others publish, and takes itself away", (mode) =>
    watchesWithoutHarm(oldest, `${PARTS} ${STORED} CREATE PUBLICATION theirs FOR ALL TABLES`, { mode, comments: true }),
  );
});

describe.skipIf(!newest)("on Postgres 18", () => {
  test.each([
    ["a column list", T + COLUMN_LIST],
    [
      "a column list on its root",
      `${PARTS} CREATE PUBLICATION theirs FOR TABLE t (id) WITH (publish_via_partition_root)`,
    ],
    ["a row filter", `${T} CREATE PUBLICATION theirs FOR TABLE t WHERE (id > 0)`],
    ["a stored generated column", T + STORED],
    ["one that another publication leaves out", `${T + STORED} CREATE PUBLICATION theirs FOR ALL TABLES`],
    ["one in a published schema", `${T + STORED} CREATE PUBLICATION theirs FOR TABLES IN SCHEMA public`],
    ["a virtual generated column", PARTS + VIRTUAL],
    ["no key", KEYLESS],
    ["no WAL", `${T} ALTER TABLE t SET UNLOGGED`],
  ])("a table with %s is watched, its writes work, and removal leaves no trace", (_what, schema) =>
    watchesWithoutHarm(newest, schema),
  );

  test.each([
    ["a virtual column", T, VIRTUAL],
    ["a publication with a column list", T, COLUMN_LIST],
    ["a stored column that another publication leaves out", `${T} CREATE PUBLICATION theirs FOR TABLE t`, STORED],
    ["the default identity with no key", KEYLESS, "ALTER TABLE t REPLICA IDENTITY DEFAULT;"],
  ])("a later migration to %s fails no write, even its own, and is reported", async (_what, schema, migration) => {
    const { database, sources, settings, call } = await watchedDatabase(schema, { server: newest.url });
    await database.script(migration + WRITES);
    expect((await sources.health())[0].unwatchedTables).toMatchObject([{ table: "t" }]);
    await setUpSource(settings);
    expect(await call(WRITES)).toMatchObject(SEEN);
    expect((await sources.health())[0].unwatched).toEqual([]);
  });

  test("with no superuser, the monitor mends such a migration, though it does not own the table", async () => {
    const url = await databaseWith("", newest.url);
    const [owner, monitor, store] = [await roleUrl(url), await roleUrl(url, "REPLICATION"), await freshStore()];
    onTestFinished(() => store.close());
    await sqlOnce(url, `ALTER DATABASE ${owner.pathname.slice(1)} OWNER TO ${owner.username}`);
    await sqlOnce(owner.href, T);
    const source = { name: "main", url: monitor.href };
    await setup(source, { ownerUrl: owner.href });
    const sources = await captureNode(store, [source]);
    await expect(sqlOnce(owner.href, VIRTUAL + WRITES)).rejects.toThrow("cannot update table");
    await sqlOnce(owner.href, VIRTUAL);
    await expect.poll(() => sqlOnce(owner.href, WRITES).then(() => true)).toBe(true);
    expect((await sources.health())[0].unwatchedTables[0].problem).toMatch(/virtual generated column.*setup --apply/);
    await setup(source, { ownerUrl: owner.href });
    await sqlOnce(owner.href, WRITES);
    await expect.poll(() => sqlOnce(url, "SELECT FROM writewatch_main.log")).toEqual([]);
  });

  test("set-up proves that writes work before it commits, whatever has happened since its plan", async () => {
    const url = await databaseWith(T, newest.url);
    const database = connectPostgres(url, 1);
    onTestFinished(() => database.close());
    const roles = { monitor: database, owner: database };
    const { steps } = await plan(SourceSettings.parse({ name: "main", url }), roles, false);
    await database.script(COLUMN_LIST);
    const found = await dump(url, newest.bin);
    await expect(applySteps(steps, roles)).rejects.toThrow(/cannot update table "t".*as it was/);
    await database.script(WRITES);
    await setup({ name: "main", url }, { remove: true });
    expect(await dump(url, newest.bin)).toEqual(found);
  });

  test("removal keeps the full identity only for a later publication that cannot do without it", async () => {
    const url = await databaseWith(`${T} CREATE TABLE u (id int PRIMARY KEY)`, newest.url);
    await setup({ name: "main", url });
    await sqlOnce(url, "CREATE PUBLICATION theirs FOR TABLE t WHERE (n >= 0), u");
    await setup({ name: "main", url }, { remove: true });
    await sqlOnce(url, WRITES);
    expect(await sqlOnce(url, "SELECT relname FROM pg_class WHERE relreplident = 'f'")).toEqual([{ relname: "t" }]);
  });

  test.skipIf(!release).each([
    ["wal", "removed"],
    ["wal", "upgraded"],
    ["triggers", "upgraded"],
  ])("a set-up for %s by the first release is mended when it is %s", async (mode, how) => {
    const schema = `${T + COLUMN_LIST} CREATE SCHEMA s; CREATE TABLE s.u (id serial)`;
    const url = await databaseWith(schema, newest.url);
    const source = { name: "main", mode, url: (await roleUrl(url, "REPLICATION")).href, schemas: ["public", "s"] };
    const found = await dump(url, newest.bin);
    const config = join(folderWith({ "w.yaml": JSON.stringify({ sources: [source] }) }), "w.yaml");
    await printed(release, ["setup", "--apply", "--config", config, "--owner-url", url]);
    if (how === "upgraded") {
      await setup(source, { ownerUrl: url });
      await sqlOnce(url, `DO $$ BEGIN INSERT INTO s.u DEFAULT VALUES; ${WRITES} ASSERT lastval() = 1; END $$`);
    }
    await setup(source, { ownerUrl: url, remove: true });
    expect(await dump(url, newest.bin)).toEqual(found);
  });
});

describe.skipIf(!shared)("set-up", () => {
  test("triggers leave alone the results of a role with few rights, in any kind of session", async () => {
    const source = { mode: "triggers", comments: true };
    const { url, database, changes } = await watchedDatabase(
      `CREATE TABLE t (id serial PRIMARY KEY, old int, new text); INSERT INTO t VALUES (90);
       ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY low ON t USING (id < 9);
       CREATE SCHEMA odd; CREATE TABLE odd.pg_attribute ();
       CREATE FUNCTION odd.text(t) RETURNS text LANGUAGE sql AS 'SELECT (1 / 0)::text';
       CREATE CAST (t AS text) WITH FUNCTION odd.text`,
      { source },
    );
    const role = (await roleUrl(url)).username;
    await database.script(`GRANT SELECT, INSERT, UPDATE ON t TO ${role}; GRANT USAGE ON t_id_seq TO ${role}`);
    const seen = await database.transaction(async (tx) => {
      await tx.script(`SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; ${newCall().mark}
        SET LOCAL session_replication_role = replica; SET LOCAL ROLE ${role};
        SET LOCAL search_path = odd, pg_catalog, public; SET LOCAL TimeZone = 'Asia/Kolkata'`);
      await tx.script("INSERT INTO t (old) VALUES (1)");
      const updated = await tx.query("UPDATE t SET new = 'x' RETURNING id");
      return [updated, await tx.query("SELECT lastval(), current_setting('TimeZone') AS zone")];
    });
    expect(seen).toEqual([[{ id: 1 }], [{ lastval: 1, zone: "Asia/Kolkata" }]]);
    expect(await changes()).toMatchObject([{ op: "insert" }, { after: { id: 1, old: 1, new: "x" } }]);
    await database.script("DROP TABLE writewatch_main.log; UPDATE t SET old = 2");
  });

  test("a table's heirs are watched with it", async () => {
    const schema = `${T} CREATE TABLE heir () INHERITS (t); INSERT INTO heir VALUES (2, 0); CREATE TABLE other ()`;
    const { call, sources } = await watchedDatabase(schema, { source: { tables: ["t"] } });
    expect(await call("UPDATE t SET n = 1")).toMatchObject([{ table: "t" }, { table: "heir" }]);
    expect((await sources.view("main")).unwatched).toEqual([]);
  });

  test("waiting for a busy table does not hold up the application's statements", async () => {
    const url = await databaseWith(T);
    const database = connectPostgres(url);
    onTestFinished(() => database.close());
    const waits = "SELECT FROM pg_locks WHERE NOT granted AND relation = 't'::regclass";
    const { done } = await database.transaction(async (tx) => {
      await tx.query("SELECT FROM t");
      const done = setUpSource({ name: "main", url });
      await expect.poll(() => database.query(waits), { interval: 5 }).not.toEqual([]);
      await sqlOnce(url, `SET lock_timeout = '2s'; ${WRITES}`);
      return { done };
    });
    await done;
  });

  test.each([
    ["first", "second"],
    ["second", "first"],
  ])("two sources with one role are removed as %s, then %s, and rights from before stay", async (...order) => {
    const url =
      await databaseWith(`${KEYLESS} CREATE UNIQUE INDEX i ON t (id); ALTER TABLE t REPLICA IDENTITY USING INDEX i;
      CREATE SCHEMA s; CREATE TABLE s.u (id int)`);
    const monitor = await roleUrl(url, "REPLICATION");
    await sqlOnce(url, `GRANT SELECT ON t TO ${monitor.username}`);
    const found = await dump(url);
    const source = (name) => ({ name, url: monitor.href, schemas: ["public", "s"] });
    for (const name of ["first", "second"]) await setup(source(name), { ownerUrl: url });
    await setup(source(order[0]), { ownerUrl: url, remove: true });
    await sqlOnce(monitor.href, "SELECT FROM s.u");
    expect(await sqlOnce(url, "SELECT FROM pg_class WHERE relreplident = 'f'")).toHaveLength(2);
    await setup(source(order[1]), { ownerUrl: url, remove: true });
    expect(await dump(url)).toEqual(found);
  });

  test.each([
    ["renamed", "ALTER INDEX i RENAME TO j", "i"],
    ["dropped", "DROP INDEX i", "d"],
  ])("removal copes with an identity's index that was %s", async (_what, migration, relreplident) => {
    const url = await databaseWith(
      `${KEYLESS} CREATE UNIQUE INDEX i ON t (id); ALTER TABLE t REPLICA IDENTITY USING INDEX i`,
    );
    await setup({ name: "main", url });
    await sqlOnce(url, migration);
    await setup({ name: "main", url }, { remove: true });
    expect(await sqlOnce(url, "SELECT relreplident FROM pg_class WHERE relname = 't'")).toEqual([{ relreplident }]);
  });

  test.skipIf(!oldest)("refuses a server whose commits would wait for any replication connection", async () => {
    const configure = (setting) =>
      sqlOnce(oldest.url, setting).then(() => sqlOnce(oldest.url, "SELECT pg_reload_conf()"));
    await configure("ALTER SYSTEM SET synchronous_standby_names = '*'");
    onTestFinished(() => configure("ALTER SYSTEM RESET synchronous_standby_names").then(() => {}));
    await expect
      .poll(() => sqlOnce(oldest.url, "SHOW synchronous_standby_names"))
      .toEqual([{ synchronous_standby_names: "*" }]);
    await expect(setUpSource({ name: "main", url: oldest.url })).rejects.toThrow("synchronous_standby_names");
  });
});
