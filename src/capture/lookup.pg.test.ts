import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { watchedDatabase } from "../../test/support/capture.js";
import { needPostgres } from "../../test/support/postgres.js";

const SHOP = `
  CREATE TYPE mood AS ENUM ('ok');
  CREATE TABLE ships (id bigint PRIMARY KEY, customer int, status text, price numeric(6, 2), at timestamptz, ref uuid,
    mood mood, tags text[], meta json, "a'b" boolean);
  INSERT INTO ships VALUES (10, 7, 'stuck', 10.10, '2025-10-01 13:00Z', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', 'ok', '{a,b}', '{"a": 1}', true);
  INSERT INTO ships (id, customer, status) VALUES (9, 7, 'sent'), (11, 8, '7');
  CREATE TABLE tickets (id int PRIMARY KEY); CREATE TABLE bare (a int);`;

/** A time that no commit shares. */
async function moment() {
  await sleep(3);
  const ms = Date.now();
  await sleep(3);
  return ms;
}

describe.skipIf(!(await needPostgres("lookups"))).each(["wal", "triggers"])("lookups with capture by %s", (mode) => {
  async function shop(options = {}, source = {}) {
    const watched = await watchedDatabase(SHOP, {
      source: { mode, ...source },
      options: { journalTables: () => ["ships", "bare"], ...options },
    });
    const startMs = await moment();
    const query = (where, at = "end", run = {}, table = "ships") => ({
      request: { table, where, at },
      sources: ["main"],
      run: { startMs, endMs: startMs, changes: [], ...run },
    });
    const ask = async (queries, show = (row) => row.id) =>
      (await watched.sources.lookup(queries)).map(({ rows, error }) => error ?? rows.map(show));
    return { ...watched, query, ask };
  }

  test("values compare as the column's type would, in present and in past rows", async () => {
    const { ask, query, database } = await shop();
    const cases = [
      [{ customer: [7] }, [9, 10]],
      [{ customer: ["7", 7, "8.0"] }, [9, 10, 11]],
      [{ customer: ["seven", 7.5, 1e30, true, {}, "1; DROP TABLE ships"] }, []],
      [{ customer: [] }, []],
      [{ status: [7, "a\0b"] }, [11]],
      [{ customer: [7], status: ["sent", "7"] }, [9]],
      [{ price: [10.1] }, [10]],
      [{ price: ["10.104", "x"] }, []],
      [{ price: [null] }, [9, 11]],
      [{ at: ["2025-10-01T15:00:00+02:00", "never"] }, [10]],
      [{ ref: ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "x"] }, [10]],
      [{ mood: ["ok", "bad"] }, [10]],
      [{ tags: [["a", "b"]] }, [10]],
      [{ meta: [{ a: 1 }] }, [10]],
      [{ "a'b": ["true"] }, [10]],
      [{}, [9, 10, 11]],
      [{ "nope; --": [1] }, "ships has no column nope; --"],
    ];
    const queries = cases.map(([where]) => query(where));
    expect(await ask(queries)).toEqual(cases.map(([, ids]) => ids));
    await database.script("DELETE FROM ships");
    expect(await ask(queries)).toEqual(cases.map(([, ids]) => ids));
  });

  test("rows are as they were at each moment of a random history", async () => {
    const { ask, query, database } = await shop();
    const [id, customer] = [fc.integer({ min: 9, max: 14 }), fc.integer({ min: 7, max: 9 })];
    const write = fc
      .tuple(fc.nat(4), id, id, customer)
      .map(
        ([kind, id, other, customer]) =>
          [
            `INSERT INTO ships (id, customer, status) VALUES (${id}, ${customer}, '') ON CONFLICT DO NOTHING`,
            `UPDATE ships SET status = status || '+' WHERE id = ${id}`,
            `UPDATE ships SET customer = ${customer} WHERE id = ${id}`,
            `UPDATE ships SET id = ${other} WHERE id = ${id} AND NOT EXISTS (SELECT FROM ships WHERE id = ${other})`,
            `DELETE FROM ships WHERE id = ${id}`,
          ][kind],
      );
    const moments = [];
    for (const writes of fc.sample(fc.array(write, { minLength: 4, maxLength: 4 }), { seed: 1, numRuns: 15 })) {
      const rows = await database.query("SELECT id, customer, status FROM ships ORDER BY id");
      moments.push({ rows, startMs: await moment() });
      for (const sql of writes) await database.script(sql);
    }
    for (const [column, value] of [
      ["customer", 7],
      ["id", 12],
    ]) {
      const queries = moments.map(({ startMs }) => query({ [column]: [value] }, "start", { startMs }));
      expect(await ask(queries, ({ id, customer, status }) => ({ id, customer, status }))).toEqual(
        moments.map(({ rows }) => rows.filter((row) => row[column] === value)),
      );
    }
  });

  test("rows are as of the run's start or its last commit, whatever others did since", async () => {
    const { ask, query, database, call } = await shop();
    await database.script("UPDATE ships SET status = 'during' WHERE id = 9");
    const changes = await call(
      "UPDATE ships SET status = 'own' WHERE id = 10; INSERT INTO ships VALUES (12, 7, 'own')",
    );
    await database.script(`UPDATE ships SET customer = 8 WHERE id = 9; UPDATE ships SET customer = 7 WHERE id = 11;
      UPDATE ships SET id = 20 WHERE id = 10; DELETE FROM ships WHERE id = 12; INSERT INTO ships VALUES (10, 7, 'later');
      UPDATE ships SET status = 'later' WHERE id = 11`);
    const where = { customer: [7] };
    const late = await moment();
    const queries = [
      query(where, "start", { changes }),
      query(where, "end", { changes }),
      query(where, "start", { changes, startMs: late }),
      query(where, "end", { endMs: late }),
    ];
    expect(await ask(queries, ({ id, status }) => `${id} ${status}`)).toEqual([
      ["9 sent", "10 stuck"],
      ["9 during", "10 own", "12 own"],
      ["9 during", "10 stuck"],
      ["10 later", "11 later", "20 own"],
    ]);
  });

  test("thousands of lookups give the same rows while others keep writing", async () => {
    const { ask, query, database, call } = await shop();
    const changes = await call("INSERT INTO ships SELECT g, g, 'own' FROM generate_series(100, 2099) g");
    let writing = true;
    const writer = (async () => {
      for (let n = 0; writing; n++) {
        await database.script(
          `UPDATE ships SET customer = customer + 1, status = 'theirs' WHERE id % 200 = ${n % 200}`,
        );
      }
    })();
    const ids = Array.from({ length: 2000 }, (_, n) => 100 + n);
    const queries = ids.map((id) => query({ customer: [id] }, "end", { changes: changes.slice(-1) }));
    const rounds = [await ask(queries), await ask(queries), await ask(queries)];
    writing = false;
    await writer;
    expect(rounds).toEqual(Array(3).fill(ids.map((id) => [id])));
    expect(await ask([query({ status: ["own"] }, "end", { changes })])).toEqual(["it matches more than 1000 rows"]);
  });

  test("what cannot be known is an error, not an empty list", async () => {
    const tables = ["ships", "bare"];
    const { ask, query, database, changes } = await shop({ journalTables: () => tables });
    await database.script("INSERT INTO bare VALUES (1); INSERT INTO tickets VALUES (1); CREATE TABLE later (id int)");
    await changes();
    tables.push("tickets");
    expect(
      await ask([
        query({}, "end", {}, "nope"),
        query({}, "end", {}, "later"),
        query({}, "end", {}, "tickets"),
        query({}, "end", { endMs: await moment() }, "tickets"),
        query({}, "end", {}, "bare"),
        query({}, "start", { startMs: 1000 }),
        query({ status: ["redacted:abc"] }),
      ]),
    ).toEqual([
      "no source watches nope",
      "later is not watched: it is not set up",
      "the journal of tickets had not started at the time of the run",
      [1],
      "the table has no key, and has changed since",
      "capture of main has a gap since the time of the run",
      "a redacted value cannot be looked up",
    ]);
    await database.script("TRUNCATE ships");
    expect(await ask([query({})])).toEqual(["the table has been truncated since"]);
  });

  test("the journal is pruned, and a run from before that gets an error", async () => {
    const { ask, query, database, store, changes } = await shop({}, { journal: "200ms" });
    await database.script("DELETE FROM ships");
    await expect.poll(() => changes().then(() => store.query("SELECT FROM journal"))).toEqual([]);
    expect(await ask([query({})])).toEqual(["the journal of that time has expired"]);
  });

  test("rows come redacted, and a plain value finds them in the past too", async () => {
    const hide = (status) => `redacted:${status.length}`;
    const redactor = { row: (_table, row) => (row.status ? { ...row, status: hide(row.status) } : row) };
    const { ask, query, database } = await shop({ redactor });
    await database.script("UPDATE ships SET status = 'gone away' WHERE id = 10");
    const found = await ask([query({ status: ["stuck", "sent"] })], ({ status }) => status);
    expect(found).toEqual([["redacted:4", "redacted:5"]]);
  });
});
