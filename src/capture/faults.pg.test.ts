// Capture when its slot, its server or its node fails, and under load.
import { describe, expect, onTestFinished, test } from "vitest";
import { captureNode, dropSlots, newCall, storedChanges, watchedDatabase } from "../../test/support/capture.js";
import { folderWith } from "../../test/support/cli.js";
import { freshDatabase, freshStore, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { startPostgres } from "../../test/support/postgres-server.js";
import { spawnNode } from "../../test/support/service.js";
import { freePort } from "../../test/support/tools.js";
import { connectPostgres } from "../store/db.js";
import { openEmbedded } from "../store/embedded.js";
import { openStore } from "../store/open.js";
import { setUpSource } from "./setup.js";
import { readSource, saveProgress } from "./sql/sources.js";

const T = "CREATE TABLE t (id int PRIMARY KEY, n int DEFAULT 0)";
const OWN_SLOT = "FROM pg_replication_slots WHERE database = current_database()";

describe.skipIf(!(await needPostgres("capture faults")))("capture", () => {
  test.each([
    ["a dropped slot", "wal", "was dropped", ({ url }) => dropSlots(url)],
    ["a slot made again", "wal", "made again", ({ url, settings }) => dropSlots(url).then(() => setUpSource(settings))],
    [
      "a trigger log made again",
      "triggers",
      "made again",
      ({ database, settings }) => database.script("DROP TABLE writewatch_main.log").then(() => setUpSource(settings)),
    ],
  ])("records a gap over %s, and goes on", async (_what, mode, reason, harm) => {
    const source = await watchedDatabase(T, { source: { mode } });
    await source.call("INSERT INTO t VALUES (1)");
    expect((await source.sources.health())[0].lastGap).toBeUndefined();
    await source.sources.stop();
    await source.database.script(`${newCall().mark} INSERT INTO t VALUES (2)`);
    const lostAtMs = Date.now();
    await harm(source);
    source.sources = await source.start();
    await source.call("INSERT INTO t VALUES (3)");
    expect((await source.changes()).map(({ key }) => key.id)).toEqual([1, 3]);
    const [{ lastGap }] = await source.sources.health();
    expect(lastGap.reason).toContain(reason);
    expect(lastGap.fromMs).toBeLessThan(lostAtMs);
    expect(lastGap.toMs).toBeGreaterThan(lostAtMs);
    expect((await source.sources.view("main")).gaps).toContainEqual(lastGap);
  });

  test("recovers, with a gap, from a publication that was dropped under it", async () => {
    const { database, sources, settings, call } = await watchedDatabase(T);
    await database.script("DROP PUBLICATION writewatch_main");
    await database.script("INSERT INTO t VALUES (1)");
    expect((await sources.view("main")).tables).toEqual([]);
    await setUpSource(settings);
    await expect.poll(async () => (await sources.health())[0].lastGap).toBeDefined();
    expect(await call("INSERT INTO t VALUES (2)")).toHaveLength(1);
  });

  test("lets its server shut down, loses nothing over a crash, and records an invalidated slot", async () => {
    const server = await startPostgres({ max_slot_wal_keep_size: "32MB", synchronous_commit: "off" });
    onTestFinished(() => server.remove());
    const source = await watchedDatabase(T, { server: server.url });
    for (const [id, mode] of ["fast", "immediate"].entries()) {
      await sqlOnce(source.url, `SET synchronous_commit = on; ${newCall().mark} INSERT INTO t VALUES (${id})`);
      await server.stop(mode);
      expect((await source.sources.health())[0].problem).toContain("cannot read the database");
      expect(await source.sources.fence("main", 100)).toBe(false);
      await server.start();
      expect(await source.changes()).toHaveLength(id + 1);
    }
    expect((await source.sources.health())[0].lastGap).toBeUndefined();

    await source.sources.stop();
    for (let segment = 0; segment < 5; segment++)
      await sqlOnce(source.url, "UPDATE t SET n = n + 1; SELECT pg_switch_wal()");
    await sqlOnce(source.url, "CHECKPOINT");
    source.sources = await source.start();
    expect(await source.call("DELETE FROM t")).toHaveLength(2);
    expect((await source.sources.health())[0].lastGap.reason).toContain("invalidated");
  });

  test("still knows what is watched when the database goes down after a fence", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const source = await watchedDatabase(T, { server: server.url });
    await source.call("INSERT INTO t VALUES (1)");
    await server.stop("immediate");
    expect((await source.sources.view("main")).tables).toEqual(["t"]);
  });

  test("takes its source again without waiting out its own lease, after it could not reach the store", async () => {
    const source = await watchedDatabase(T);
    await source.sources.stop();
    let refused: string[] | undefined;
    const query = async (text, values) => {
      if (!refused) return source.store.query(text, values);
      refused.push(text);
      throw new Error("the store is away");
    };
    source.sources = await source.start({ db: { ...source.store, query } });
    await source.call("INSERT INTO t VALUES (1)");
    refused = [];
    await expect.poll(() => refused.join()).toContain("holder = NULL");
    await source.store.query("UPDATE sources SET leased_until = 'infinity'");
    refused = undefined;
    expect(await source.call("INSERT INTO t VALUES (2)")).toHaveLength(1);
  });

  test("moves the slot on while only other tables are busy", async () => {
    const { database } = await watchedDatabase(T);
    await database.script("CREATE TABLE busy AS SELECT generate_series(1, 1000)");
    const [{ lsn }] = await database.query("SELECT pg_current_wal_lsn() AS lsn");
    await expect
      .poll(() => database.query(`SELECT 1 ${OWN_SLOT} AND confirmed_flush_lsn >= $1`, [lsn]))
      .toHaveLength(1);
  });

  test("gives each row of a COPY-like insert its own position, and no false NULL without a full identity", async () => {
    const { call, database } = await watchedDatabase(`${T}; CREATE TABLE c (id int PRIMARY KEY)`);
    const copied = await call("COPY c FROM PROGRAM 'seq 1 500'");
    expect(copied.map(({ key }) => key.id)).toEqual(Array.from({ length: 500 }, (_, n) => n + 1));
    await database.script("ALTER TABLE t REPLICA IDENTITY DEFAULT; INSERT INTO t VALUES (1, 5)");
    const changes = await call("UPDATE t SET n = 6; DELETE FROM t");
    expect(changes.map(({ before }) => before)).toEqual([{ id: 1 }, { id: 1 }]);
  });

  test("starts beside sources that are down or not set up, and keeps several apart", async () => {
    const [a, b, store] = await Promise.all([freshDatabase(), freshDatabase(), freshStore()]);
    onTestFinished(() => Promise.all([store.close(), dropSlots(a), dropSlots(b)]).then(() => {}));
    const settings = [
      { name: "a", url: a },
      { name: "b", url: b, agents: ["billing"] },
      { name: "down", url: `postgres://postgres@127.0.0.1:${await freePort()}/x`, agents: [] },
    ];
    for (const url of [a, b]) await sqlOnce(url, T);
    await setUpSource(settings[0]);
    const sources = await captureNode(store, settings);
    await expect
      .poll(async () => (await sources.health()).map(({ problem }) => problem))
      .toEqual([undefined, expect.stringContaining("writewatch setup"), expect.stringContaining("ECONNREFUSED")]);
    expect(await sources.view("down")).toMatchObject({ tables: [], gaps: [{ fromMs: 0 }] });
    expect([sources.namesFor("production", "x"), sources.namesFor("production", "billing")]).toEqual([
      ["a"],
      ["a", "b"],
    ]);

    await setUpSource(settings[1]);
    expect(await sources.fence("b", 60_000)).toBe(true);
    for (const url of [a, b]) await sqlOnce(url, `${newCall().mark} INSERT INTO t VALUES (1)`);
    expect(await Promise.all(["a", "b"].map((name) => sources.fence(name, 60_000)))).toEqual([true, true]);
    expect((await storedChanges(store)).map(({ source }) => source).sort()).toEqual(["a", "b"]);
    const waiting = sources.fence("down", 600_000);
    await sources.stop();
    expect(await waiting).toBe(false);
  });

  test("does not use up the store's connections while a batch is held up", async () => {
    const { database, store, changes } = await watchedDatabase(T);
    const waiting = `SELECT clock_timestamp() - query_start > interval '6 seconds' AS long FROM pg_stat_activity
      WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'UPDATE sources SET leased_until%'`;
    await store.transaction(async (tx) => {
      await tx.script("LOCK TABLE changes");
      await database.script(`${newCall().mark} INSERT INTO t VALUES (1)`);
      await expect.poll(() => store.query(waiting)).toEqual([{ long: true }]);
    });
    expect(await changes()).toHaveLength(1);
  });

  async function servedDatabase(nodeFlags = []) {
    const [url, storeUrl] = await Promise.all([freshDatabase(), freshDatabase()]);
    const settings = { name: "main", url };
    await sqlOnce(url, T);
    await setUpSource(settings);
    const node = await spawnNode({ storeUrl, sources: [settings] }, nodeFlags);
    const store = connectPostgres(storeUrl);
    onTestFinished(async () => {
      await node.stop("SIGKILL");
      await Promise.all([store.close(), dropSlots(url)]);
    });
    await expect.poll(() => sqlOnce(url, `SELECT 1 ${OWN_SLOT} AND active`)).toHaveLength(1);
    return { url, node, store, sources: await captureNode(store, [settings]) };
  }

  test("takes the slot from a frozen node, which can no longer move the watermark", async () => {
    const { url, node, store, sources } = await servedDatabase();
    const [{ holder }] = await store.query("SELECT holder FROM sources");
    const stale = (await readSource(store, "main")).progress;
    node.child.kill("SIGSTOP");
    await sqlOnce(url, `${newCall().mark} INSERT INTO t VALUES (1)`);
    expect(await sources.fence("main", 100_000)).toBe(true);
    node.child.kill("SIGCONT");
    await expect(saveProgress(store, { source: "main", holder }, stale, {})).rejects.toThrow(
      "another node has taken over",
    );
    await sqlOnce(url, `${newCall().mark} INSERT INTO t VALUES (2)`);
    expect(await sources.fence("main", 100_000)).toBe(true);
    expect(await storedChanges(store)).toHaveLength(2);
    expect((await sources.view("main")).gaps).toHaveLength(1);
  });

  test("passes a transaction far larger than its heap, and what follows arrives", async () => {
    const { url, node, store, sources } = await servedDatabase(["--max-old-space-size=160"]);
    await sqlOnce(url, "ALTER TABLE t ADD body text; ALTER TABLE t ALTER body SET STORAGE PLAIN");
    await sqlOnce(url, "INSERT INTO t SELECT g, 0, repeat('x', 2000) FROM generate_series(1, 200000) g");
    await sqlOnce(url, `${newCall().mark} DELETE FROM t WHERE id = 1`);
    expect(await sources.fence("main", 110_000)).toBe(true);
    expect(await storedChanges(store)).toHaveLength(1);
    expect(node.child.exitCode ?? node.child.signalCode).toBeNull();
  });
});

test("a PGlite database is captured and looked up, with an embedded store", async () => {
  const [store, database] = [await openStore({ dataDir: folderWith() }), await openEmbedded(folderWith())];
  onTestFinished(() => Promise.all([store.close(), database.close()]).then(() => {}));
  await database.script(`${T}; INSERT INTO t VALUES (1, 5)`);
  const sources = await captureNode(store, []);
  const attached = await sources.attach("lite", database, { canary: true });
  await database.script("CREATE SCHEMA w; CREATE TABLE w.u (id text PRIMARY KEY, at timestamptz)");
  await sources.watchNewTables("lite");
  await database.script(`SELECT set_config('writewatch.marker', '${newCall().traceparent}', true);
    UPDATE t SET n = 6; INSERT INTO w.u VALUES ('a', '2025-01-01 01:00+01')`);
  await database.script("DELETE FROM t");
  expect(await sources.fence("lite", 60_000)).toBe(true);
  const changes = await storedChanges(store);
  expect(changes.map(({ table, after }) => [table, after])).toEqual([
    ["t", { id: 1, n: 6 }],
    ["w.u", { id: "a", at: "2025-01-01T00:00:00Z" }],
  ]);
  const run = { startMs: Date.now(), endMs: Date.now(), changes };
  const queries = ["start", "end"].map((at) => ({
    request: { table: "t", where: { id: ["1"] }, at },
    sources: ["lite"],
    run,
  }));
  expect(await sources.lookup(queries)).toMatchObject([{ rows: [{ id: 1, n: 5 }] }, { rows: [{ id: 1, n: 6 }] }]);
  expect((await sources.view("lite")).tables).toEqual(["t", "w.u"]);
  await expect.poll(() => database.query("SELECT FROM writewatch_lite.log")).toEqual([]);
  await attached.detach();
  expect(await store.query("SELECT FROM journal")).toEqual([]);
});
