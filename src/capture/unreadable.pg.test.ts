// A value that cannot be read is not known, and capture goes on.

import { once } from "node:events";
import { connect, createServer } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { captureNode, dropSlots, newCall, storedChanges, watchedDatabase } from "../../test/support/capture.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { spawnNode } from "../../test/support/service.js";
import { LONG } from "../../test/support/tools.js";
import { connectPostgres } from "../store/db.js";
import { setUpSource } from "./setup.js";

const T = "CREATE TABLE t (id text PRIMARY KEY, good text, bad text)";
const postgres = await needPostgres("unreadable values");

describe.skipIf(!postgres).each(["wal", "triggers"])("capture by %s", (mode) => {
  test.each([
    ["SQL_ASCII", "é😀", "e9"],
    ["WIN1252", "é€", "81"],
    ["EUC_JP", "日本語", "a9a1"],
  ])("reads %s, but for bytes that are no text in it", async (encoding, good, hex) => {
    const options = { journalTables: () => ["t"] };
    const { call, sources } = await watchedDatabase(T, { source: { mode }, encoding, options });
    const bad = (tail) => `convert_from('\\x${hex}', '${encoding}') || '${tail}'`;
    const unwatched = async () => (await sources.view("main")).unwatched.map(({ table }) => table);
    const [inserted, updated] = await call(`INSERT INTO t VALUES ('a', '${good}', ${bad("")}); UPDATE t SET good = ''`);
    expect([inserted.after, updated.after]).toEqual([
      { id: "a", good },
      { id: "a", good: "" },
    ]);
    expect(await unwatched()).toEqual([]);
    const run = { startMs: Date.now(), endMs: Date.now(), changes: [inserted, updated] };
    const request = { table: "t", where: { id: ["a"] }, at: "end" };
    expect((await sources.lookup([{ request, sources: ["main"], run }]))[0].rows).toEqual([updated.after]);

    // Neither of these writes shows in its images.
    await call(`UPDATE t SET bad = ${bad("2")}`);
    expect(await unwatched()).toEqual(["t"]);
    expect(await call(`INSERT INTO t VALUES (${bad("")})`)).toMatchObject([{ key: {} }]);
    expect(await unwatched()).toEqual(["t", "t"]);
    expect((await sources.health())[0]).toMatchObject({ problem: undefined, lastGap: undefined });
  });

  test("is not stopped by such a byte in an enum's label", async () => {
    const schema = `DO $$ BEGIN EXECUTE format('CREATE TYPE e AS ENUM (%L, %L)', 'ok', convert_from('\\xe9', 'SQL_ASCII')); END $$;
      CREATE TABLE t (e e)`;
    const { call } = await watchedDatabase(schema, { source: { mode }, encoding: "SQL_ASCII" });
    expect(await call("INSERT INTO t VALUES ('ok')")).toMatchObject([{ after: { e: "ok" } }]);
  });

  test("reads every character of LATIN1 as Postgres does", async () => {
    const { call, database } = await watchedDatabase(T, { source: { mode }, encoding: "LATIN1" });
    const [{ after }] = await call("INSERT INTO t SELECT 'a', string_agg(chr(g), '') FROM generate_series(1, 255) g");
    expect([after]).toEqual(await database.query("TABLE t"));
  });

  test.runIf(LONG)("records a gap for a value whose text Postgres cannot make, and the write succeeds", async () => {
    const schema = "CREATE TABLE t (id int PRIMARY KEY, b bytea COMPRESSION lz4)";
    const { call, sources } = await watchedDatabase(schema, { source: { mode } });
    await call("INSERT INTO t VALUES (1, convert_to(repeat(repeat('x', 1000), 540000), 'UTF8'))");
    expect(await call("INSERT INTO t VALUES (2, '')")).toMatchObject([{ key: { id: 2 } }]);
    expect((await sources.health())[0].lastGap.reason).toMatch(/too large|could not be read/);
  });

  test.runIf(LONG)("leaves out enormous values, and passes many large ones, in a small heap", async () => {
    const [url, storeUrl] = await Promise.all([freshDatabase(), freshDatabase()]);
    const settings = { name: "main", url, mode };
    await sqlOnce(url, "CREATE TABLE t (body text, list json, id int PRIMARY KEY)");
    await setUpSource(settings);
    const node = await spawnNode({ storeUrl, sources: [settings] }, ["--max-old-space-size=200"]);
    const store = connectPostgres(storeUrl);
    onTestFinished(async () => {
      await node.stop("SIGKILL");
      await Promise.all([store.close(), dropSlots(url)]);
    });
    await expect.poll(() => store.query("SELECT FROM sources WHERE cursor IS NOT NULL")).toHaveLength(1);
    const [huge, many] = [newCall(), newCall()];
    await sqlOnce(
      url,
      `${huge.mark} INSERT INTO t VALUES (repeat('x', 100000000), ('[' || repeat('{},', 6000000) || '{}]')::json, 0);
       ${many.mark} INSERT INTO t SELECT repeat('y', 1000000), NULL, g FROM generate_series(1, 150) g`,
    );
    const count = "SELECT count(*) FROM changes WHERE trace_id = $1";
    await expect
      .poll(() => store.query(count, [many.traceId]), { timeout: 100_000, interval: 500 })
      .toEqual([{ count: 150 }]);
    expect((await storedChanges(store, huge.traceId)).map(({ key, after }) => [key, after])).toEqual([
      [{ id: 0 }, { id: 0 }],
    ]);
    expect(node.child.exitCode ?? node.child.signalCode).toBeNull();
  });
});

test.skipIf(!postgres)("health and the view answer while the source hangs", async () => {
  const source = await watchedDatabase(T);
  await source.sources.stop();
  const sockets = [];
  const relay = createServer((near) => {
    const far = connect(Number(new URL(source.url).port), "127.0.0.1");
    sockets.push(near, far);
    for (const socket of [near, far]) socket.on("error", () => {});
    near.pipe(far).pipe(near);
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  const url = Object.assign(new URL(source.url), { port: relay.address().port }).href;
  const sources = await captureNode(source.store, [{ name: "main", url }]);
  expect(await sources.fence("main", 60_000)).toBe(true);
  for (const socket of sockets) socket.unpipe();
  relay.removeAllListeners("connection").on("connection", (socket) => sockets.push(socket));
  const [[health], view] = await Promise.all([sources.health(), sources.view("main")]);
  relay.close();
  for (const socket of sockets) socket.destroy();
  expect(health).toMatchObject({ state: "no_answer", problem: expect.stringContaining("no answer in 3 s") });
  expect(view.tables).toEqual(["t"]);
});
