import { describe, expect, test } from "vitest";
import { pick, seeded } from "../../test/faults/random.js";
import { newCall, roleUrl, watchedDatabase } from "../../test/support/capture.js";
import { needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { LONG } from "../../test/support/tools.js";
import { createRedactor } from "../redaction/redact.js";
import { RedactSettings } from "../redaction/settings.js";
import { undoSql } from "./undo.js";

const trigger = (name, when, body) => `
  CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ${body}; RETURN NEW; END $$;
  CREATE TRIGGER ${name} ${when} FOR EACH ROW EXECUTE FUNCTION ${name}();`;

const ORDERS = `
  CREATE TABLE orders (id int PRIMARY KEY, code text UNIQUE, total numeric NOT NULL DEFAULT 0 CHECK (total >= 0),
    meta json, doc jsonb, tags text[], docs jsonb[], blob bytea, ratio float8, span interval, updated_at timestamptz,
    parent int REFERENCES orders ON DELETE SET NULL ON UPDATE CASCADE, twice numeric GENERATED ALWAYS AS (total * 2) STORED);
  CREATE TABLE lines (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, amount numeric NOT NULL,
    order_id int NOT NULL REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE);
  CREATE TABLE parcels (order_id int REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE, n int, PRIMARY KEY (order_id, n));
  CREATE TABLE events (id int, zone int, body json, PRIMARY KEY (id, zone)) PARTITION BY LIST (zone);
  CREATE TABLE events_0 PARTITION OF events FOR VALUES IN (0); CREATE TABLE events_1 PARTITION OF events DEFAULT;
  CREATE TABLE notes (body jsonb); CREATE TABLE flags (id serial PRIMARY KEY, gone bool);
  CREATE TABLE history (id bigserial PRIMARY KEY, what text, at timestamptz DEFAULT clock_timestamp());
  ${trigger(
    "keep_total",
    "AFTER INSERT OR DELETE OR UPDATE OF amount ON lines",
    `UPDATE orders SET total = total + coalesce(NEW.amount, 0) - coalesce(OLD.amount, 0)
     WHERE id = coalesce(NEW.order_id, OLD.order_id)`,
  )}
  INSERT INTO orders (id, code, parent) SELECT n, 'c' || n, nullif(n / 2, 0) FROM generate_series(1, 8) n;
  INSERT INTO lines (order_id, amount) SELECT n % 8 + 1, 1.50 FROM generate_series(1, 12) n;
  INSERT INTO parcels SELECT id, 1 FROM orders; INSERT INTO events SELECT id, 0, '{"b": 1, "a": 1.0}' FROM orders;`;
const TOUCH = trigger("touch", "BEFORE INSERT OR UPDATE ON orders", "NEW.updated_at := clock_timestamp()");
const logTo = (log, table) =>
  trigger(`log_${table}`, `AFTER INSERT OR UPDATE OR DELETE ON ${table}`, `INSERT INTO ${log} (what) VALUES (TG_OP)`);
const SOFT_DELETE = `CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN UPDATE flags SET gone = true WHERE id = OLD.id; RETURN NULL; END $$;
  CREATE TRIGGER keep BEFORE DELETE ON flags FOR EACH ROW EXECUTE FUNCTION keep();`;
const TABLES = ["orders", "lines", "parcels", "events", "notes", "flags", "history"];

async function stateOf(database, tables = TABLES) {
  const rows = tables.map((table) => `SELECT '${table} ' || x::text AS row FROM ${table} x`);
  const triggers = "SELECT concat(tgrelid, tgname, tgenabled) FROM pg_trigger";
  return (await database.query(`${[...rows, triggers].join(" UNION ALL ")} ORDER BY 1`)).map(({ row }) => row);
}

const JSONS = [
  '{"b": 1.10,  "a":12345678901234567890, "2": 1, "1": 0}',
  ' {"a":1,"a":2}\n',
  '{"a":2}',
  '{"n": "12345678901234567890", "e": 1e2, "s": "\\u00e9\\"\\\\", "f": 0.0000001}',
  '[1, [2.50], "x", null]',
  '["x",1.5]',
  "null",
  '"12"',
  "1.0",
  "true",
].map((text) => `'${text}'`);
const VALUES = {
  meta: [...JSONS, `'"\\u0000\\ud800"'`],
  doc: JSONS,
  tags: ["'{}'", `'{"NULL",NULL,"a \\"b\\\\"}'`, "'[0:1]={a,b}'", "'{{a},{b}}'"],
  docs: [`ARRAY['[1.0]', 'null', NULL, '"x"']::jsonb[]`, "'{}'"],
  blob: ["'\\x00ff5c'", "''"],
  ratio: ["'-0'", "0", "'NaN'", "0.1::float8 + 0.2", "1e300"],
  span: ["'-1 day +2 hours'", "'24 hours'", "'1 day'"],
};

function statementOf(random) {
  const number = () => 1 + Math.floor(random() * 100_000);
  const any = (table = "orders") =>
    `(SELECT id FROM ${table} ORDER BY md5(id::text || ${number()}) LIMIT ${pick(random, [1, 1, 3])})`;
  const column = pick(random, Object.keys(VALUES));
  const value = pick(random, ["NULL", ...VALUES[column]]);
  const amount = pick(random, ["1.10", "2", "0.000", "12345678901234567890.123456789"]);
  const set = `UPDATE orders SET ${column} = ${value} WHERE id IN ${any()}`;
  const [low, high] = ["min", "max"].map((end) => `(SELECT ${end}(id) FROM orders)`);
  return pick(random, [
    set,
    set,
    set,
    `INSERT INTO orders (id, code, ${column}) VALUES (${high} + 1, 'n${number()}', ${value})`,
    `INSERT INTO lines (order_id, amount) SELECT id, ${amount} FROM ${any()} o`,
    `UPDATE lines SET amount = ${amount} WHERE id IN ${any("lines")}`,
    `DELETE FROM lines WHERE id IN ${any("lines")}`,
    `DELETE FROM orders WHERE id IN ${any()} AND (SELECT count(*) > 5 FROM orders)`,
    `UPDATE orders SET id = id + ${high} WHERE id IN ${any()} AND id < 1e6`,
    `UPDATE orders SET parent = (SELECT min(id) FROM ${any()} o) WHERE id IN ${any()}`,
    `DO $$ DECLARE a text := (SELECT code FROM orders WHERE id = ${low}); b text := (SELECT code FROM orders WHERE id = ${high});
     BEGIN UPDATE orders SET code = 'x' WHERE code = a; UPDATE orders SET code = a WHERE code = b;
       UPDATE orders SET code = b WHERE code = 'x'; END $$`,
    `UPDATE events SET zone = 1 - zone, body = ${pick(random, JSONS)} WHERE id IN ${any("events")}`,
    "INSERT INTO flags DEFAULT VALUES",
    `DELETE FROM flags WHERE id IN ${any("flags")}`,
    `INSERT INTO notes VALUES (${pick(random, JSONS)}), ('${number()}')`,
    "DELETE FROM notes WHERE body = (SELECT body FROM notes ORDER BY 1 LIMIT 1)",
  ]);
}

describe.skipIf(!(await needPostgres("exact undo")))("undo", () => {
  test.each([
    ["wal", TOUCH + logTo("history", "lines") + logTo("history", "events") + SOFT_DELETE],
    ["triggers", ""],
  ])("of a random run, captured by %s, gives the very same rows or changes nothing", async (mode, more) => {
    const { database, changes } = await watchedDatabase(ORDERS + more, { source: { mode } });
    const attempt = (sql) => database.script(sql).catch((error) => expect(error.code).toMatch(/^23/));
    const outcomes = { undone: 0, refused: 0, "refused after another's write": 0 };
    for (let seed = 0; seed < (LONG ? 500 : 20); seed++) {
      const random = seeded(mode, seed);
      const transaction = () => Array.from({ length: pick(random, [1, 2, 4]) }, () => statementOf(random)).join(";\n");
      await attempt(transaction());
      const start = await stateOf(database);
      const call = newCall();
      const run = Array.from({ length: pick(random, [1, 1, 3]) }, transaction);
      for (const sql of run) await attempt(call.mark + sql);
      const ended = await stateOf(database);
      if (String(ended) === String(start)) continue;
      const later = random() < 0.25;
      if (later) await attempt(statementOf(random));
      const now = await stateOf(database);
      const draft = undoSql(await changes(call.traceId));
      const refusal = await database.script(draft).catch((error) => error.message);
      const story = `seed ${seed}: ${refusal}\n${run.join("\nCOMMIT;\n")}`;
      if (refusal) expect(refusal, story).toMatch(/^Nothing was undone/);
      // What someone else did since stays: the rows that they added are there, and those that they took are not.
      const expected = tally(
        refusal
          ? [[now, 1]]
          : [
              [start, 1],
              [ended, -1],
              [now, 1],
            ],
      );
      expect(tally([[await stateOf(database), 1]]), story).toEqual(expected);
      if (refusal && !later) expect(refusal, story).toContain("has a twin");
      outcomes[!refusal ? "undone" : later ? "refused after another's write" : "refused"]++;
    }
    if (LONG) console.log(mode, outcomes);
    expect(outcomes.undone).toBeGreaterThan(4 * outcomes.refused);
  });

  test("takes a line back with its order's total, for a role that owns no table, and says what it cannot", async () => {
    const { database, call, url } = await watchedDatabase(ORDERS);
    const clerk = await roleUrl(url);
    await database.script(`GRANT ALL ON ALL TABLES IN SCHEMA public TO ${clerk.username}`);
    const start = await stateOf(database);
    const addLine = "INSERT INTO lines (order_id, amount) VALUES (1, 5.25)";
    const wrong = ([{ table, key }]) => [{ table, key }];

    await sqlOnce(clerk.href, undoSql(await call(addLine)));
    expect(await stateOf(database)).toEqual(start);
    const one = await call(addLine);
    await sqlOnce(clerk.href, undoSql(one, wrong(one)));
    expect(await stateOf(database)).toEqual(start);

    const two = await call(`${addLine}; ${addLine}`);
    await expect(database.script(undoSql(two, wrong(two)))).rejects.toThrow(/writes to orders.*Undo the whole run/);
    const order = [{ table: "orders", key: { id: 1 } }];
    await expect(database.script(undoSql(two, order))).rejects.toThrow("a trigger of lines writes to orders");
    await database.script(undoSql(two));

    await database.script(TOUCH);
    const touched = await stateOf(database);
    const draft = undoSql(await call(addLine));
    await expect(sqlOnce(clerk.href, draft)).rejects.toMatchObject({ hint: expect.stringContaining("owner") });
    await database.script(draft);
    expect(await stateOf(database)).toEqual(touched);
    await expect(database.script(draft)).rejects.toThrow("has changed since the run");
  });

  test("changes nothing where a cascade, a trigger or a guard reaches beyond the run's known rows", async () => {
    const { database, call, sources } = await watchedDatabase(`${ORDERS} ${TOUCH} ${SOFT_DELETE}
      CREATE SCHEMA unseen; CREATE TABLE unseen.log (what text);
      CREATE TABLE unseen.tags (event int, zone int, FOREIGN KEY (event, zone) REFERENCES events ON DELETE CASCADE);
      ${trigger("log_notes", "AFTER INSERT ON notes", "INSERT INTO unseen.log VALUES ('note')")}
      ${trigger("keep_history", "BEFORE DELETE ON history", "RAISE 'history is only added to'")}`);
    async function refuses(own, theirs, reason) {
      const draft = undoSql(await call(own), undefined, undefined, TABLES);
      await database.script(theirs);
      const state = await stateOf(database);
      await expect(database.script(draft)).rejects.toThrow(reason);
      expect(await stateOf(database)).toEqual(state);
      return draft;
    }
    await refuses(
      "INSERT INTO orders (id) VALUES (20)",
      "INSERT INTO parcels VALUES (20, 1)",
      "other changes to parcels",
    );
    await refuses(
      "UPDATE orders SET code = 'new' WHERE id = 1",
      "UPDATE orders SET code = 'c1' WHERE id = 2",
      "orders_code_key",
    );
    await refuses("DELETE FROM events WHERE id = 1", "", "unseen.tags, which is not watched");
    await refuses("INSERT INTO history (what) VALUES ('x')", "", "history is only added to");
    const draft = await refuses("INSERT INTO notes VALUES ('1')", "", "unseen.log, which is not watched");
    await database.script(draft.replace("leave_alone regclass[] := '{}'", "leave_alone regclass[] := '{unseen.log}'"));
    expect(await database.query("SELECT FROM notes")).toEqual([]);
    await database.script(undoSql(await call("INSERT INTO flags DEFAULT VALUES")));
    expect(await database.query("SELECT FROM flags")).toEqual([]);
    // Switching the application's triggers off and on is no gap in capture.
    await database.script(undoSql(await call("UPDATE orders SET code = 'other' WHERE id = 3")));
    expect((await sources.view("main")).unwatched).toEqual([]);
  });

  test("puts back rows that refer to each other, and keeps no text of a redacted value", async () => {
    const redactor = createRedactor(RedactSettings.parse({ key: "k".repeat(32), hashColumns: { people: ["card"] } }));
    const { database, call } = await watchedDatabase(
      `CREATE TABLE pairs (id int PRIMARY KEY, other int NOT NULL REFERENCES pairs ON DELETE CASCADE);
       CREATE TABLE people (id int PRIMARY KEY, card json, prefs json);
       INSERT INTO pairs VALUES (1, 2), (2, 1); INSERT INTO people VALUES (1, '{"pin": 4711}', '{"a": 1}')`,
      { options: { redactor } },
    );
    const start = await stateOf(database, ["pairs", "people"]);
    const changes = await call(`DELETE FROM pairs WHERE id = 1; UPDATE people SET prefs = '{"a":1}'`);
    expect(JSON.stringify(changes)).not.toContain("pin");
    const ofFirstRelease = changes.map(({ texts: _, ...change }) => change);
    ofFirstRelease.at(-1).before = { ...changes.at(-1).before, prefs: { a: 2 } };
    await expect(database.script(undoSql(ofFirstRelease))).rejects.toThrow("exact text was not recorded");
    await database.script(undoSql(changes));
    expect(await stateOf(database, ["pairs", "people"])).toEqual(start);
  });
});

function tally(states) {
  const counts = {};
  for (const [rows, sign] of states) for (const row of rows) counts[row] = (counts[row] ?? 0) + sign;
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0));
}
