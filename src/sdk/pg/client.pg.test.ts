import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { InMemorySpanExporter } from "@opentelemetry/sdk-trace";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../../test/support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../../test/support/postgres.js";
import { startPostgres } from "../../../test/support/postgres-server.js";
import { createWritewatch } from "../index.js";

describe.skipIf(!(await needPostgres("the SDK's markers")))("a wrapped pg", () => {
  const exporter = new InMemorySpanExporter();
  const watch = createWritewatch({ exporter });
  const slot = `s${randomBytes(6).toString("hex")}`;
  const names = new Map([["", "nobody"]]);
  let url: string;
  let client: pg.Client;
  let plain: pg.Client;

  /** Runs `body` as a call of its own. */
  const as = (name, body) =>
    watch.tool(name, () => {
      names.set(watch.headers().traceparent, name);
      return body();
    })();
  const insert = (note, on = client) => on.query("INSERT INTO notes (note) VALUES ($1)", [note]);

  /** Whose each new row is by the WAL, which must agree with the setting that a trigger would read. */
  async function owners() {
    const { rows } = await plain.query("SELECT data FROM pg_logical_slot_get_changes($1, NULL, NULL)", [slot]);
    const found = { markers: 0, rows: {} };
    let marker = "";
    for (const { data } of rows) {
      if (data.startsWith("BEGIN")) marker = "";
      const message = /^message: transactional: 1 prefix: writewatch, sz: \d+ content:(.*)/.exec(data);
      if (message) [marker, found.markers] = [message[1], found.markers + 1];
      const row = /INSERT: note\[text\]:'(.*)' setting\[text\]:'(.*)'/s.exec(data);
      if (!row) continue;
      expect(row[2]).toBe(marker);
      found.rows[row[1]] = names.get(marker);
    }
    return found;
  }

  beforeAll(async () => {
    url = await freshDatabase();
    await sqlOnce(
      url,
      `CREATE TABLE notes (note text PRIMARY KEY, setting text DEFAULT coalesce(current_setting('writewatch.marker', true), ''));
       CREATE FUNCTION jot(t text) RETURNS int LANGUAGE sql AS 'INSERT INTO notes (note) VALUES (t) RETURNING 1';
       CREATE PROCEDURE jot_once(t text) LANGUAGE sql AS 'INSERT INTO notes (note) VALUES (t)';
       CREATE PROCEDURE jot_and_commit(t text) LANGUAGE plpgsql AS 'BEGIN PERFORM jot(t); COMMIT; END'`,
    );
    [client, plain] = [watch.pg(new pg.Client(url)), new pg.Client(url)];
    await Promise.all([client.connect(), plain.connect()]);
    await plain.query("SELECT pg_create_logical_replication_slot($1, 'test_decoding')", [slot]);
  });
  beforeEach(async () => {
    await plain.query("DELETE FROM notes");
    await plain.query("SELECT FROM pg_logical_slot_get_changes($1, NULL, NULL)", [slot]);
  });
  afterAll(async () => {
    await plain.query("SELECT pg_drop_replication_slot($1)", [slot]);
    await Promise.all([client.end(), plain.end(), watch.shutdown()]);
  });

  test("marks autocommit writes of every form, each in one round trip, and nothing after the call", async () => {
    let roundTrips = 0;
    const count = () => roundTrips++;
    client.connection.on("readyForQuery", count);
    const named = (note) => client.query({ name: "add", text: "INSERT INTO notes (note) VALUES ($1)", values: [note] });
    await as("a", async () => {
      await insert("parameters");
      await client.query("/* a /* nested */ comment; */ -- and; one\n insert into notes (note) values ('simple')");
      await named("named");
      await client.query("SELECT jot('function')");
      await client.query('SELECT * FROM public."jot"($1)', ["quoted function"]);
      await client.query("WITH w AS (INSERT INTO notes VALUES ('cte')) SELECT 1");
      await client.query("CALL jot_once('procedure')");
      await client.query("DO $x$ BEGIN PERFORM 1; PERFORM jot('do'); END $x$");
    });
    await as("b", () => named("named again"));
    await named("later");
    client.connection.off("readyForQuery", count);
    const ofA = ["parameters", "simple", "named", "function", "quoted function", "cte", "procedure", "do"];
    expect(await owners()).toEqual({
      markers: 9,
      rows: { ...Object.fromEntries(ofA.map((note) => [note, "a"])), "named again": "b", later: "nobody" },
    });
    expect(roundTrips).toBe(10);
  });

  test("marks a call once in a transaction, and parts one that calls and other code share", async () => {
    await client.query("BEGIN");
    await insert("before");
    await as("a", async () => [await insert("a1"), await insert("a2")]);
    await as("b", () => insert("b1"));
    await insert("after");
    await client.query("COMMIT");
    expect(await owners()).toEqual({
      markers: 3,
      rows: { before: "nobody", a1: "a", a2: "a", b1: "b", after: "nobody" },
    });
  });

  test("marks again after a rollback to a savepoint has taken a marker back", async () => {
    await client.query("BEGIN");
    await as("a", () => insert("a1"));
    await as("b", async () => {
      await client.query("SAVEPOINT s");
      await insert("undone");
      await expect(insert("a1")).rejects.toMatchObject({ code: "23505" });
      await client.query("ROLLBACK TO s");
      await insert("b1");
    });
    await client.query("SAVEPOINT t");
    await insert("undone too");
    await client.query("ROLLBACK TO t");
    await insert("other");
    await client.query("COMMIT AND CHAIN");
    await as("c", async () => [await insert("c1"), await client.query("COMMIT AND CHAIN"), await insert("c2")]);
    await client.query("COMMIT");
    expect((await owners()).rows).toEqual({ a1: "a", b1: "b", other: "nobody", c1: "c", c2: "c" });
  });

  test("marks each transaction of a multi-statement text, and leaves its strings alone", async () => {
    const text = `BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; INSERT INTO notes VALUES ('1; commit; insert');
      COMMIT;; SELECT jot($$2; end; update$$); COMMIT; INSERT INTO notes VALUES (E'3\\\\'); SELECT E'''\\'; end; delete' AS s`;
    const results = await as("a", () => client.query(text));
    expect(results.map((result) => result.command).join()).toBe("BEGIN,SET,INSERT,COMMIT,SELECT,COMMIT,INSERT,SELECT");
    expect(results.at(-1).rows).toEqual([{ s: "''; end; delete" }]);
    expect((await owners()).rows).toEqual({ "1; commit; insert": "a", "2; end; update": "a", "3\\": "a" });
  });

  test("does not turn plain reads into writes", async () => {
    await as("a", async () => {
      await client.query("SELECT count(*), 'insert(' FROM notes WHERE note IN ($1) -- update", ["x"]);
      await client.query("SELECT * FROM notes FOR UPDATE");
    });
    expect((await owners()).markers).toBe(0);
  });

  const scripts = {
    "statements that need no transaction around them": [
      "VACUUM notes",
      "CREATE INDEX CONCURRENTLY by_setting ON notes (setting)",
      "DROP INDEX CONCURRENTLY by_setting",
      "CALL jot_and_commit('x')",
      "DO 'BEGIN COMMIT; END'",
      { text: "CALL jot_and_commit($1)", values: ["y"] },
    ],
    "a procedure that commits, whose work is done once": [
      "CREATE TEMP SEQUENCE counter",
      "CREATE PROCEDURE pg_temp.tick() LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('counter'); COMMIT; END$$",
      "CALL pg_temp.tick()",
      { text: "CALL pg_temp.tick()", name: "tick" },
      { text: "CALL pg_temp.tick()", name: "tick" },
      "DO $$BEGIN PERFORM nextval('counter'); COMMIT; END$$",
      "DO $$BEGIN PERFORM 1/0; END$$",
      "SELECT currval('counter')",
    ],
    "functions that ask whether the transaction has written": [
      "SELECT txid_current_if_assigned(), pg_current_xact_id_if_assigned()",
    ],
    "a value that cannot be sent": [
      { text: "SELECT jot($1)", values: [{ toPostgres: () => JSON.parse("{") }] },
      "SELECT jot('x')",
    ],
    "SET TRANSACTION after BEGIN": [
      "BEGIN",
      "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
      "SELECT jot('x')",
      "END",
    ],
    "an aborted transaction": [
      "BEGIN",
      "SELECT 1/0",
      "SELECT jot('x')",
      { text: "SELECT jot($1)", values: ["x"] },
      "COMMIT",
    ],
    "a read-only transaction": [
      "BEGIN READ ONLY",
      "SELECT md5('x'), txid_current_if_assigned()",
      "DELETE FROM notes",
      "END",
    ],
    "errors with a position": [
      "INSERT INTO nowhere VALUES (1)",
      "SELECT '😀é'; DELETE FROM notes; END; UPDATE notes SET no = 1",
      "UPDATE ,",
    ],
    "a named statement that fails to parse": Array(2).fill({
      name: "bad",
      text: "DELETE FROM nowhere WHERE a = $1",
      values: [1],
    }),
    "rows as arrays, in pages, and none at all": [
      { text: "INSERT INTO notes VALUES ($1), ('z') RETURNING note, 1.5", values: ["y"], rowMode: "array" },
      { text: "SELECT generate_series(1, 5)", rows: 2 },
      "",
      "-- nothing",
      "UPDATE notes SET note = note WHERE false",
    ],
    "bodies that hold semicolons": [
      `CREATE FUNCTION pg_temp.two() RETURNS void LANGUAGE sql BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; DELETE FROM notes; END;
       SELECT pg_get_function_sqlbody('pg_temp.two'::regproc)`,
      "SET standard_conforming_strings = off",
      "SELECT 'a\\'; DELETE FROM notes; --' AS s",
      "RESET ALL",
    ],
  };
  test.each(Object.entries(scripts))("changes no result or error of %s", async (_title, script) => {
    async function play(on) {
      const outcomes = [];
      for (const query of script) {
        const shown = ({ command, rowCount, rows, fields }) => [
          command,
          rowCount,
          rows,
          fields.map(({ name }) => name),
        ];
        outcomes.push(
          await on.query(typeof query === "string" ? query : { ...query }).then(
            (result) => (Array.isArray(result) ? result.map(shown) : shown(result)),
            ({ code, message, position }) => ({ code, message, position }),
          ),
        );
      }
      return [outcomes, (await on.query("DELETE FROM notes RETURNING note")).rows];
    }
    expect(await as("a", () => play(client))).toEqual(await play(plain));
  });

  test("does not say that a call is marked when its procedure had to run without", async () => {
    await as("commits", () => client.query("CALL jot_and_commit('x')"));
    await as("inserts", () => insert("y"));
    await watch.flush();
    const marked = exporter.getFinishedSpans().map(({ attributes }) => attributes["writewatch.call.marked"]);
    expect(marked.slice(-2)).toEqual([false, true]);
  });

  test("a procedure that is sent again stays ahead of the queries behind it", async () => {
    const [, { rows }] = await as("a", () =>
      Promise.all([client.query("CALL jot_and_commit('x')"), client.query("SELECT note FROM notes"), insert("y")]),
    );
    expect([rows, (await owners()).rows]).toEqual([[{ note: "x" }], { x: "nobody", y: "a" }]);
  });

  test("keeps a query's own timeout, and pg's words for a call that is wrong", async () => {
    const slow = client.query({ text: "SELECT pg_sleep(0.2)", query_timeout: 1 });
    await expect(slow).rejects.toThrow("Query read timeout");
    expect(() => client.query(null)).toThrow("null or undefined query");
    expect(() => client.query({ text: "SELECT", callback: 1 })).toThrow("callback is not a function");
  });

  test("works under an instrumentation that copies each query, as OpenTelemetry's does for its comments", async () => {
    let ended = 0;
    class Traced extends pg.Client {
      query(config) {
        const { text, callback } = config;
        const traced = (...outcome) => [ended++, callback(...outcome)];
        return super.query({ ...config, text: `${text} /* traced */`, callback: traced });
      }
    }
    const own = watch.pg(new Traced(url));
    await own.connect();
    onTestFinished(() => own.end());
    const { rows } = await as("a", () => own.query("SELECT jot($1), current_query() AS text", ["x"]));
    await own.query("");
    await as("a", () => own.query("CALL jot_and_commit('y')"));
    await expect(own.query("SELECT 1/0")).rejects.toMatchObject({ code: "22012" });
    expect([rows[0].text.endsWith("/* traced */"), ended >= 4]).toEqual([true, true]);
    expect((await owners()).rows).toEqual({ x: "a", y: "nobody" });
  });

  test("refuses a major version that it was not tested with, and the native bindings", () => {
    const home = folderWith({
      "pg/package.json": '{ "version": "9.0.0" }',
      "pg/lib/client.js": "module.exports = class { static Query = class {}; getStartupConf() {} };",
    });
    const Client = createRequire(import.meta.url)(join(home, "pg/lib/client.js"));
    expect(() => watch.pg(new Client())).toThrow("pg 9.0.0 has not been tested");
    expect(() => watch.pg(new pg.Pool({ Client }))).toThrow("pg 9.0.0 has not been tested");
    expect(() => watch.pg(new pg.Pool({ Client: class {} }))).toThrow("native bindings");
  });

  test("a role that may not emit a marker still writes, and its call says that it was not marked", async () => {
    const [{ name }] = await sqlOnce(url, "SELECT 3577::regprocedure::text AS name");
    expect(name).toMatch(/^pg_logical_emit_message\(boolean,text,text/);
    await plain.query(
      `CREATE ROLE ${slot}; GRANT ALL ON notes TO ${slot}; REVOKE EXECUTE ON FUNCTION ${name} FROM PUBLIC`,
    );
    const own = watch.pg(new pg.Client(url));
    await own.connect();
    onTestFinished(() => Promise.all([own.end(), plain.query(`GRANT EXECUTE ON FUNCTION ${name} TO PUBLIC`)]));
    await as("may", () => insert("x", own));
    expect((await owners()).rows).toEqual({ x: "may" });
    await own.query(`SET ROLE ${slot}`);
    expect((await as("may not", () => insert("y", own))).rowCount).toBe(1);
    await as("by hand", () => own.query(watch.markerSql()));
    await watch.flush();
    const missed = exporter.getFinishedSpans().map(({ attributes }) => attributes["writewatch.call.missed_marker"]);
    expect(missed.slice(-3, -1)).toEqual([undefined, true]);
  });

  test("keeps each call's context through a full pool, callbacks and events", async () => {
    const pool = watch.pg(new pg.Pool({ connectionString: url, max: 1 }));
    const sql = "INSERT INTO notes (note) VALUES ($1)";
    const styles = [
      (note) => insert(note, pool),
      (note) => new Promise((done) => pool.query("SELECT 1", () => pool.query(sql, [note], done))),
      (note) =>
        new Promise((done) =>
          pool.connect((_error, one, release) =>
            one.query(new pg.Query("SELECT 1")).on("end", () => one.query(sql, [note], () => done(release()))),
          ),
        ),
    ];
    const expected = {};
    const work = Array.from({ length: 18 }, (_, n) => {
      expected[`n${n}`] = n % 2 ? "nobody" : `call${n}`;
      const write = () => styles[n % 3](`n${n}`);
      return n % 2 ? write() : as(`call${n}`, write);
    });
    await Promise.all(work);
    await pool.end();
    expect((await owners()).rows).toEqual(expected);
  });

  test.each([false, true])("marks queries that wait in one client's queue (pipeline: %s)", async (pipeline) => {
    const own = watch.pg(new pg.Client({ connectionString: url, pipeline }));
    await own.connect();
    await Promise.all([
      as("a", () => Promise.all([insert("a1", own), insert("a2", own)])),
      own.query("BEGIN"),
      as("b", () => insert("b1", own)),
      insert("other", own),
      own.query("COMMIT"),
    ]);
    await own.end();
    expect((await owners()).rows).toEqual({ a1: "a", a2: "a", b1: "b", other: "nobody" });
  });

  test("marks a service's writes from baggage, and takes nothing but a traceparent from it", async () => {
    const serve = (note, headers) =>
      new Promise((done) => watch.middleware({ headers }, {}, () => done(client.query(`SELECT jot('${note}')`))));
    const { baggage } = as("a", () => watch.headers());
    await serve("passed on", { baggage: `user=1, ${baggage}` });
    await serve("malformed", { baggage: "writewatch.call=it's" });
    await serve("none", {});
    expect((await owners()).rows).toEqual({ "passed on": "a", malformed: "nobody", none: "nobody" });
  });

  test("reads from a replica, which would refuse a marker", async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const [{ data_directory }] = await sqlOnce(server.url, "SHOW data_directory");
    await server.stop();
    writeFileSync(join(data_directory, "standby.signal"), "");
    await server.start();
    const pool = watch.pg(new pg.Pool({ connectionString: server.url }));
    const { rows } = await as("a", () => pool.query("SELECT pg_is_in_recovery() AS replica, ascii($1) AS n", ["\x01"]));
    await pool.end();
    expect(rows).toEqual([{ replica: true, n: 1 }]);
  });

  test("gives other drivers the marker as a statement", async () => {
    await as("a", () => plain.query(`${watch.markerSql()}; SELECT jot('x')`));
    expect((await owners()).rows).toEqual({ x: "a" });
  });
});
