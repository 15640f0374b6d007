// Each script plays on a plain postgres.js and on a marked one, and must end the same on both.
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { ambient } from "../../src/sdk/context.js";
import { createWritewatch } from "../../src/sdk/index.js";
import { startBank } from "../gate/bank.js";
import { folderWith } from "../support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { needLibraries } from "./libraries.js";

const load = (await needPostgres("postgres.js")) && (await needLibraries("postgres.js"));
const watch = createWritewatch({ exporter: { export: (_spans, done) => done({ code: 0 }), shutdown: async () => {} } });
const SCHEMA = `DROP SCHEMA public CASCADE; CREATE SCHEMA public;
  CREATE TABLE notes (note text UNIQUE DEFERRABLE INITIALLY DEFERRED, marker text DEFAULT coalesce(current_setting('writewatch.marker', true), ''));
  CREATE FUNCTION jot(t text) RETURNS int LANGUAGE sql AS 'INSERT INTO notes (note) VALUES (t) RETURNING 1';
  CREATE PROCEDURE once(t text) LANGUAGE sql AS 'INSERT INTO notes (note) VALUES (t)';
  CREATE PROCEDURE commits(t text) LANGUAGE plpgsql AS 'BEGIN PERFORM jot(t); COMMIT; END'`;
const FILE = join(folderWith({ "jot.sql": "SELECT jot('file')" }), "jot.sql");

const insert = (sql, note) => sql`INSERT INTO notes (note) VALUES (${note}) RETURNING note`;
const copy = async (sql) => pipeline(Readable.from(["copied\n"]), await sql`COPY notes (note) FROM STDIN`.writable());
const reserving = (body) => async (sql) => {
  const reserved = await sql.reserve();
  return body(reserved).finally(() => reserved.release());
};
async function byHand(sql) {
  const steps = [sql`BEGIN`, insert(sql, "undone"), sql`ROLLBACK`, insert(sql, "a"), sql`BEGIN`, insert(sql, "b")];
  return Promise.all([...steps, sql`SELECT note FROM notes`, sql`COMMIT`]);
}

const MARKED = {
  "fragments, names and rows as values": [
    (sql) => sql`${sql`INSERT INTO ${sql("notes")}`} ${sql([{ note: "a" }, { note: "b" }])} RETURNING note`.values(),
    (sql) => sql`SELECT ${sql("jot")}(${"c"})`,
    (sql) => sql.unsafe("SELECT jot('d'); SELECT 2 AS two"),
    (sql) => sql`SELECT jot('e')`.forEach(() => {}),
    (sql) => sql`DELETE FROM notes`.describe().then(({ columns }) => columns),
    (sql) => sql`CALL once('f')`,
    (sql) => sql.batch?.([insert(sql, "g"), sql`SELECT 1`]),
  ],
  "errors of the driver, of a statement and of its commit": [
    (sql) => insert(sql, undefined),
    (sql) => sql`UPDATE nowhere SET a = ${1}`,
    (sql) => sql`INSERT INTO notes (note) VALUES ('a'), ('a')`,
    (sql) => sql.begin((tx) => insert(tx, undefined)),
    (sql) => sql.begin((tx) => tx`SELECT 1/0`.catch(() => insert(tx, "b"))),
    (sql) => insert(sql, "c"),
  ],
  "a prepared statement that a migration outdates": [
    (sql) => insert(sql, "a"),
    (sql) => sql`ALTER TABLE notes ALTER note TYPE varchar`,
    (sql) => insert(sql, "b"),
  ],
  "transactions of every form": [
    (sql) => sql.begin((tx) => [insert(tx, "a"), insert(tx, "b")]),
    (sql) => sql.begin((tx) => void insert(tx, "not awaited").execute()),
    (sql) => sql.begin("read only", (tx) => tx`SELECT md5('a')`),
    (sql) => sql.begin((tx) => tx`SET TRANSACTION ISOLATION LEVEL SERIALIZABLE`.then(() => copy(tx))),
    (sql) =>
      sql.begin((tx) =>
        tx`SELECT jot('cursor')`
          .cursor(() => {})
          .then(() => tx.file(FILE))
          .then(() => {}),
      ),
    (sql) =>
      sql.begin(async (tx) => {
        await tx.savepoint((inner) => [insert(inner, "undone"), inner`SELECT 1/0`]).catch(() => {});
        return [await insert(tx, "c"), await tx.savepoint("named", (inner) => insert(inner, "d"))];
      }),
    reserving(byHand),
  ],
  "a file, and one that is not there": [(sql) => sql.file(FILE), (sql) => sql.file(`${FILE}.gone`)],
  "many writes at once, and an end that waits for them": [
    (sql) => Promise.all(Array.from({ length: 250 }, (_, n) => insert(sql, `n${n}`))),
    (sql) => Promise.all([insert(sql, "last").execute(), sql.end()]),
    (sql) => insert(sql, "too late"),
  ],
};
const UNMARKED = {
  "what cannot share a transaction": [
    (sql) => sql`CALL commits(${"a"})`,
    (sql) => sql`DO $$BEGIN PERFORM jot('b'); COMMIT; END$$`,
    (sql) => sql`VACUUM notes`,
  ],
  "a cursor and a stream": [(sql) => sql`SELECT jot('a')`.cursor(() => {}), copy],
};

describe.skipIf(!load).each(["postgres3", "postgres"])("%s", (version) => {
  let url = "";
  beforeAll(async () => {
    url = await freshDatabase();
  });
  function connect(options) {
    const sql = (load(version).default ?? load(version))(url, { onnotice() {}, ...options });
    onTestFinished(() => sql.end({ timeout: 0 }));
    return sql;
  }
  const as = (body) =>
    watch.tool("call", async () => ({
      result: await body(),
      marker: watch.headers().traceparent,
      missed: ambient.getStore().call.missedMarker ?? false,
    }))();
  const markers = async () =>
    Object.fromEntries((await sqlOnce(url, "TABLE notes")).map(({ note, marker }) => [note, marker]));

  async function play(sql, script) {
    await sqlOnce(url, SCHEMA);
    const shown = (result) =>
      Array.isArray(result) ? { rows: [...result].map(shown), count: result.count, command: result.command } : result;
    const outcomes = [];
    for (const step of script) {
      outcomes.push(
        await (async () => step(sql))().then(shown, ({ code, message, position }) => ({ code, message, position })),
      );
    }
    await sql.end();
    return [outcomes, Object.keys(await markers()).sort()];
  }

  describe.each([1, 2])("with a pool of %i", (max) => {
    const scripts = { ...MARKED, ...UNMARKED, ...(max === 1 && { "BEGIN in SQL": [byHand] }) };
    test.each(Object.entries(scripts))("changes no result or error of %s", async (title, script) => {
      const expected = await play(connect({ max }), script);
      const { result, marker, missed } = await as(() => play(watch.postgres(connect({ max })), script));
      expect(result).toEqual(expected);
      expect([missed, [...new Set(Object.values(await markers()))]]).toEqual(
        title in UNMARKED ? [true, [""]] : [false, [marker]],
      );
    });
  });

  test("parts a transaction that calls and other code share, and keeps a call in a cursor's callback", async () => {
    await sqlOnce(url, SCHEMA);
    const sql = watch.postgres(connect({ max: 2, fetch_types: false }));
    const [a, , b] = await sql.begin((tx) => [
      as(() => insert(tx, "a")),
      insert(tx, "other").execute(),
      as(() => insert(tx, "b")),
    ]);
    const c = await as(() => sql`SELECT 1`.cursor(() => insert(sql, "c")));
    expect(await markers()).toEqual({ a: a.marker, other: "", b: b.marker, c: c.marker });
  });

  test("does not send a write that was cancelled while it waited for its marker", async () => {
    await sqlOnce(url, SCHEMA);
    const sql = watch.postgres(connect({ max: 2 }));
    const { marker } = await as(async () => {
      const query = insert(sql, "never").execute();
      await setImmediate();
      query.cancel();
      await expect(query).rejects.toMatchObject({ code: "57014" });
      await insert(sql, "a");
    });
    await sql.end();
    expect(await markers()).toEqual({ a: marker });
  });

  test("goes on after its connection is cut in a write", async () => {
    await sqlOnce(url, SCHEMA);
    const sql = watch.postgres(connect({ max: 2 }));
    await expect(as(() => sql`SELECT jot('a'), pg_terminate_backend(pg_backend_pid())`)).rejects.toThrow();
    // Version 3 gives the same error to the next query of that connection, marked or not.
    await Promise.allSettled([sql`SELECT`, sql`SELECT`]);
    const { marker } = await as(() => Promise.all(["b", "c", "d"].map((note) => insert(sql, note))));
    expect(await markers()).toEqual({ b: marker, c: marker, d: marker });
  });
});

test.skipIf(!load)(
  "a gated call may read through it, and its write is refused unless the gate is in shadow",
  async () => {
    const bank = await startBank();
    onTestFinished(() => bank.stop());
    const agent = bank.agent().watch;
    const sql = agent.postgres(load("postgres3")(bank.url));
    onTestFinished(() => sql.end());
    const work = (gate) =>
      agent.tool("work", (id) => sql`SELECT 1`.then(() => sql`INSERT INTO notes VALUES (${id}, 'a')`.catch(() => {})), {
        gate,
      });
    await expect(work(true)(1)).rejects.toMatchObject({
      name: "WriteBlocked",
      reasons: [expect.stringContaining("postgres.js")],
    });
    await work("shadow")(2);
    expect(await bank.rows("SELECT id FROM notes")).toEqual([{ id: 2 }]);
  },
);

test("something else is refused by name", () => {
  expect(() => watch.postgres({ unsafe() {}, begin() {} })).toThrow("version 3 or 4 of postgres.js");
});
