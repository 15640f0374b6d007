// What WAL capture and trigger capture must both do.

import pg from "pg";
import { describe, expect, test } from "vitest";
import { markSql, newCall, watchedDatabase } from "../../test/support/capture.js";
import { needPostgres } from "../../test/support/postgres.js";
import { LONG } from "../../test/support/tools.js";
import { setUpSource } from "./setup.js";

const ORDERS =
  "CREATE TABLE orders (id int PRIMARY KEY, status text); INSERT INTO orders VALUES (1, 'new'), (2, 'new');";
const PARTS = `
  CREATE TABLE parts (id int, region text, note text, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
  CREATE TABLE parts_a PARTITION OF parts FOR VALUES IN ('a');
  CREATE TABLE parts_b (note text, region text NOT NULL, id int NOT NULL);
  ALTER TABLE parts ATTACH PARTITION parts_b FOR VALUES IN ('b');
  INSERT INTO parts VALUES (1, 'a', 'x');`;
const rowChanges = (changes) => changes.map(({ table, op, key, before, after }) => ({ table, op, key, before, after }));

/** Type, literal, and the value in a change. */
const VALUES = [
  ["boolean", "true", true],
  ["int", "-7", -7],
  ["bigint", "9007199254740991", 9007199254740991],
  ["bigint", "9007199254740993", "9007199254740993"],
  ["float8", "0.30000000000000004", 0.30000000000000004],
  ["float8", "1e300", 1e300],
  ["float4", "NaN", "NaN"],
  ["numeric", "123456789012345678901234567890.10", "123456789012345678901234567890.10"],
  ["numeric[]", "{1.10,NULL,0.1234567890123456789}", ["1.10", null, "0.1234567890123456789"]],
  [
    "int[]",
    "{{1,2},{3,4}}",
    [
      [1, 2],
      [3, 4],
    ],
  ],
  ["text[]", '{"a,b","","NULL","q\\"\\\\"}', ["a,b", "", "NULL", 'q"\\']],
  ["text[]", "{}", []],
  ["jsonb", '{"n": 9007199254740993, "a": [1.5, "x"]}', { n: "9007199254740993", a: [1.5, "x"] }],
  ["json", '{"nul": "\\u0000", "half": "\\ud800"}', { nul: "\0", half: "\ud800" }],
  ["jsonb", `${"[".repeat(5000)}${"]".repeat(5000)}`, `${"[".repeat(5000)}${"]".repeat(5000)}`],
  ["timestamptz", "2025-10-01 15:00:00.000001+02", "2025-10-01T13:00:00.000001Z"],
  ["timestamptz", "infinity", "infinity"],
  ["timestamp", "2025-10-01 15:00:00", "2025-10-01 15:00:00"],
  ["date", "2025-02-03", "2025-02-03"],
  ["interval", "1 day 2 hours", "1 day 02:00:00"],
  ["bytea", "\\x00ff", "\\x00ff"],
  ["text", '\ufeff("é", \\ 😀)\n', '\ufeff("é", \\ 😀)\n'],
  ["text", "", ""],
  ["text", '"', '"'],
  ["text", null, null],
  ["char(3)", "a", "a  "],
  ["mood", "ok", "ok"],
  ["cents", "5", 5],
  ["cents[]", "{5}", [5]],
  ["box[]", "{(1,1),(0,0);(2,2),(0,0)}", "{(1,1),(0,0);(2,2),(0,0)}"],
];

describe.skipIf(!(await needPostgres("capture contract"))).each(["wal", "triggers"])("capture by %s", (mode) => {
  const watched = (schema, source = {}, options = {}) =>
    watchedDatabase(schema, { source: { mode, ...source }, options });

  test("a call's changes come in order with their images, and other people's do not come", async () => {
    const { database, call, changes } = await watched(ORDERS);
    await database.script("UPDATE orders SET status = 'theirs' WHERE id = 2");
    const startMs = Date.now();
    const own = await call(`INSERT INTO orders VALUES (3, NULL); UPDATE orders SET status = 'paid' WHERE id = 1;
      UPDATE orders SET id = 4 WHERE id = 3; DELETE FROM orders WHERE id = 2; TRUNCATE orders`);
    expect(own.map(({ op, key, before, after }) => [op, key, before, after])).toEqual([
      ["insert", { id: 3 }, null, { id: 3, status: null }],
      ["update", { id: 1 }, { id: 1, status: "new" }, { id: 1, status: "paid" }],
      ["update", { id: 4 }, { id: 3, status: null }, { id: 4, status: null }],
      ["delete", { id: 2 }, { id: 2, status: "theirs" }, null],
      ["truncate", {}, null, null],
    ]);
    expect(own[0]).toMatchObject({ source: "main", table: "orders", marker: { via: "tool" } });
    expect(own[0].committedAtMs).toBeGreaterThanOrEqual(startMs);
    expect(await changes()).toHaveLength(5);
  });

  test("values are exact, and the same in a lookup, whatever the database's and the session's settings", async () => {
    const odd = [
      "TimeZone = 'Asia/Kolkata'",
      "DateStyle = 'German'",
      "IntervalStyle = iso_8601",
      "extra_float_digits = -3",
      "bytea_output = escape",
    ];
    const { call, sources } = await watched(
      `DO $$ BEGIN ${odd.map((each) => `EXECUTE 'ALTER DATABASE ' || current_database() || $s$ SET ${each}$s$;`).join("")} END $$;
       CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN cents AS int;
       CREATE TABLE v (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED, ${VALUES.map(([type], n) => `c${n} ${type}`)})`,
      { canary: true },
    );
    const literals = VALUES.map(([, text]) => (text === null ? "NULL" : pg.escapeLiteral(text)));
    const changes = await call(
      `${odd.map((each) => `SET LOCAL ${each};`).join("")} INSERT INTO v VALUES (1, DEFAULT, ${literals})`,
    );
    const row = { id: 1, ...Object.fromEntries(VALUES.map(([, , value], n) => [`c${n}`, value])) };
    expect(changes[0].after).toEqual(row);
    const run = { startMs: Date.now(), endMs: Date.now(), changes };
    const [found] = await sources.lookup([{ request: { table: "v", where: {}, at: "end" }, sources: ["main"], run }]);
    expect(found).toMatchObject({ rows: [row] });
  });

  test("an untouched TOAST value is unchanged, and a new column shows", async () => {
    const { call, database } = await watched(`CREATE TABLE docs (id int PRIMARY KEY, n int, body text);
      INSERT INTO docs SELECT 1, 0, string_agg(md5(g::text), '') FROM generate_series(1, 3200) g`);
    const [{ before, after }] = await call("UPDATE docs SET n = 1");
    expect(before.body).toHaveLength(102_400);
    expect(after).toEqual({ ...before, n: 1 });
    await database.script("ALTER TABLE docs DROP body, ADD tag boolean");
    expect((await call("UPDATE docs SET tag = true"))[0].after).toEqual({ id: 1, n: 1, tag: true });
  });

  test("a table with no primary key is keyed by a unique column, else by nothing", async () => {
    const { call } = await watched(
      `CREATE TABLE bare (a int, b text); CREATE SCHEMA "Odd"; CREATE TABLE "Odd"."u'" (a int UNIQUE, b text NOT NULL UNIQUE)`,
      { schemas: ["public", "Odd"] },
    );
    const changes = await call(
      `INSERT INTO bare VALUES (1, 'x'); UPDATE bare SET b = 'y'; INSERT INTO "Odd"."u'" VALUES (1, 'x')`,
    );
    expect(changes.map(({ table, key }) => [table, key])).toEqual([
      ["bare", {}],
      ["bare", {}],
      ["Odd.u'", { b: "x" }],
    ]);
  });

  test("partitions go by their root's name: a move is one update, and a truncate is seen once", async () => {
    const { call } = await watched(PARTS);
    expect(rowChanges(await call("UPDATE parts SET region = 'b'"))).toEqual([
      {
        table: "parts",
        op: "update",
        key: { id: 1, region: "b" },
        before: { id: 1, region: "a", note: "x" },
        after: { id: 1, region: "b", note: "x" },
      },
    ]);
    const other = await call("DELETE FROM parts; INSERT INTO parts VALUES (2, 'a', 'x')");
    expect(other.map(({ op }) => op)).toEqual(["delete", "insert"]);
    expect(await call("TRUNCATE parts_a")).toMatchObject([{ table: "parts", op: "truncate" }]);
    expect(await call("TRUNCATE parts")).toMatchObject([{ table: "parts", op: "truncate" }]);
  });

  test("a new table or partition is out of view until set-up, and never breaks the application", async () => {
    const { database, sources, settings, call } = await watched(ORDERS + PARTS);
    expect((await sources.view("main")).tables).toEqual(["orders", "parts"]);
    await database.script(`CREATE TABLE parts_c PARTITION OF parts FOR VALUES IN ('c');
      CREATE TABLE later (a int); INSERT INTO later VALUES (1); UPDATE later SET a = 2`);
    expect((await sources.view("main")).tables).toEqual(["orders"]);
    expect((await sources.health())[0].unwatched).toEqual(["later", "parts"]);
    const beforeMs = Date.now();
    await setUpSource(settings);
    const view = await sources.view("main");
    expect(view.tables).toEqual(["later", "orders", "parts"]);
    expect(view.watchedSinceMs.later).toBeGreaterThanOrEqual(beforeMs);
    expect(view.watchedSinceMs.orders).toBeLessThan(beforeMs);
    expect(await call("INSERT INTO parts VALUES (5, 'c', '')")).toMatchObject([{ key: { id: 5, region: "c" } }]);
    await database.script(
      mode === "wal" ? "ALTER TABLE parts_a REPLICA IDENTITY DEFAULT" : "ALTER TABLE parts_a DISABLE TRIGGER USER",
    );
    expect((await sources.view("main")).tables).toEqual(["later", "orders"]);
  });

  test("the latest marker names the call, a savepoint takes its marker back, and an empty one ends it", async () => {
    const { database, changes } = await watched(ORDERS);
    const [a, b] = [newCall(), newCall()];
    await database.script(`BEGIN; ${a.mark} INSERT INTO orders VALUES (10);
      SAVEPOINT s; ${b.mark} INSERT INTO orders VALUES (11); ROLLBACK TO s; INSERT INTO orders VALUES (12);
      ${b.mark} INSERT INTO orders VALUES (13); ${markSql("")} INSERT INTO orders VALUES (14);
      ${markSql("not a traceparent")} INSERT INTO orders VALUES (15); ${a.mark} COMMIT;
      INSERT INTO orders VALUES (16); COMMIT; BEGIN; ${a.mark} INSERT INTO orders VALUES (17); ROLLBACK`);
    expect((await changes()).map(({ key, marker }) => [key.id, marker.spanId])).toEqual([
      [10, a.spanId],
      [12, a.spanId],
      [13, b.spanId],
    ]);
  });

  test("a comment at a statement's end marks that statement alone, and yields to a tool's marker", async () => {
    const { database, changes } = await watched(ORDERS + PARTS, { comments: true });
    const [traced, tool] = [newCall(), newCall()];
    const comment = `/*db_driver='pg',traceparent='${traced.traceparent}'*/`;
    await database.transaction(async (tx) => {
      await tx.script(`INSERT INTO orders VALUES (10) ${comment};`);
      await tx.script("INSERT INTO orders VALUES (11)");
      await tx.script(`INSERT INTO orders VALUES (12, $$${comment}$$)`);
      await tx.script(`INSERT INTO parts VALUES (13, 'a') ${comment}`);
      await tx.script(tool.mark);
      await tx.script(`INSERT INTO orders VALUES (14) ${comment}`);
      await tx.script("INSERT INTO orders VALUES (15)");
    });
    expect((await changes()).map(({ key, marker }) => [key.id, marker.via, marker.spanId])).toEqual([
      [10, "comment", traced.spanId],
      [13, "comment", traced.spanId],
      [14, "tool", tool.spanId],
      [15, "tool", tool.spanId],
    ]);
  });

  test.runIf(LONG)("a transaction that began first and commits last is neither missed nor in the way", async () => {
    const { database, call, changes } = await watched(ORDERS);
    await database.transaction(async (tx) => {
      await tx.script(`${newCall().mark} INSERT INTO orders VALUES (10)`);
      expect(await call("INSERT INTO orders VALUES (11)")).toHaveLength(1);
    });
    expect((await changes()).map(({ key }) => key.id)).toEqual([11, 10]);
  });

  test("with 50 calls at once among unmarked writers and across restarts, each change is stored once, for its call", async () => {
    const source = await watched(
      "CREATE TABLE counters (id int PRIMARY KEY, n int, who text); INSERT INTO counters SELECT g, 0 FROM generate_series(0, 4) g",
    );
    const calls = Array.from({ length: 50 }, newCall);
    const writing = Promise.all(
      calls.map(async ({ mark, spanId }, n) => {
        for (let step = 0; step < 6; step++) {
          const update = (who) => `UPDATE counters SET n = n + 1, who = '${who}' WHERE id = ${(n + step) % 5};`;
          await source.database.script(`${mark} ${update(spanId)} ${markSql("")} ${update("other")}`);
          await source.database.script(update("other"));
        }
      }),
    );
    for (let restart = 0; restart < 3; restart++) {
      await source.changes();
      await source.sources.stop();
      source.sources = await source.start();
    }
    await writing;
    const changes = await source.changes();
    expect(changes).toHaveLength(300);
    expect(changes.filter(({ after, marker }) => after.who !== marker.spanId)).toEqual([]);
    const counts = changes.filter(({ key }) => key.id === 0).map(({ after }) => after.n);
    expect(counts).toEqual(counts.toSorted((a, b) => a - b));
    expect((await source.sources.view("main")).gaps).toMatchObject([{ fromMs: 0 }]);
  });

  test("a batch that cannot be stored is not acknowledged, and the fence waits for it", async () => {
    const { database, store, sources, changes } = await watched(ORDERS);
    await store.script("ALTER TABLE changes ADD CONSTRAINT refuse CHECK (false)");
    await database.script(`${newCall().mark} INSERT INTO orders SELECT generate_series(10, 4509)`);
    await expect.poll(async () => (await sources.health())[0].problem).toContain("refuse");
    expect(await sources.fence("main", 200)).toBe(false);
    await store.script("ALTER TABLE changes DROP CONSTRAINT refuse");
    expect(await changes()).toHaveLength(4500);
    expect((await sources.health())[0].problem).toBeUndefined();
  });

  test("any node can fence, and one takes over from a holder that stops", async () => {
    const source = await watched(ORDERS);
    const first = source.sources;
    source.sources = await source.start();
    expect(await source.call("DELETE FROM orders WHERE id = 1")).toHaveLength(1);
    await first.stop();
    expect(await source.call("DELETE FROM orders WHERE id = 2")).toHaveLength(1);
    expect((await source.sources.view("main")).gaps).toHaveLength(1);
  });

  test("images and keys are redacted before they are stored, in the journal too", async () => {
    const redactor = { row: (_table, row) => ("status" in row ? { ...row, status: "redacted:x" } : row) };
    const { call, store } = await watched(ORDERS, { canary: true }, { redactor });
    const [change] = await call("UPDATE orders SET status = 'secret' WHERE id = 1");
    expect([change.before.status, change.after.status]).toEqual(["redacted:x", "redacted:x"]);
    expect(await store.query("SELECT body FROM journal")).toEqual([{ body: expect.stringContaining("redacted:x") }]);
  });

  test("a canary source watches a new schema on request", async () => {
    const { database, sources, call, store } = await watched("", { canary: true });
    await database.script("CREATE SCHEMA w1; CREATE TABLE w1.t (id text PRIMARY KEY, n int)");
    await sources.watchNewTables("main");
    expect(await call("INSERT INTO w1.t VALUES ('a', 1)")).toMatchObject([{ table: "w1.t", key: { id: "a" } }]);
    expect(await store.query("SELECT canary FROM changes")).toEqual([{ canary: true }]);
    expect([sources.namesFor("canary", "x"), sources.namesFor("production", "x")]).toEqual([["main"], []]);
  });
});
