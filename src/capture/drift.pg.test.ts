// A migration after set-up: what it hides is reported for its table and its time, and no longer.
import { describe, expect, test } from "vitest";
import { watchedDatabase } from "../../test/support/capture.js";
import { needPostgres } from "../../test/support/postgres.js";
import { checkSource } from "./check-source.js";
import { SourceSettings } from "./settings.js";
import { setUpSource } from "./setup.js";

const SHOP = `CREATE TYPE mood AS ENUM ('ok');
  CREATE TABLE orders (id int PRIMARY KEY, amount numeric(8, 2), mood mood); INSERT INTO orders VALUES (1, 5);
  CREATE TABLE calm (id int PRIMARY KEY);
  CREATE SCHEMA acme; CREATE TABLE acme.parts (id int PRIMARY KEY) PARTITION BY RANGE (id);
  CREATE TABLE acme.low PARTITION OF acme.parts FOR VALUES FROM (0) TO (9);
  CREATE SCHEMA private;`;
const WRITE = "UPDATE orders SET amount = amount + 1";

const OUT_AND_BACK = {
  wal: [
    ["ALTER PUBLICATION writewatch_main DROP TABLE orders", "ALTER PUBLICATION writewatch_main ADD TABLE orders"],
    [
      "ALTER PUBLICATION writewatch_main SET TABLE calm, acme.low, orders WHERE (id > 5)",
      "ALTER PUBLICATION writewatch_main SET TABLE calm, acme.low, orders",
    ],
    ["ALTER TABLE orders REPLICA IDENTITY DEFAULT", "ALTER TABLE orders REPLICA IDENTITY FULL"],
  ],
  triggers: [
    [
      "ALTER TABLE orders DISABLE TRIGGER _writewatch_main_rows",
      "ALTER TABLE orders ENABLE ALWAYS TRIGGER _writewatch_main_rows",
    ],
    [
      "DROP TRIGGER _writewatch_main_rows ON orders",
      `CREATE TRIGGER _writewatch_main_rows AFTER INSERT OR UPDATE OR DELETE ON orders FOR EACH ROW
         EXECUTE FUNCTION writewatch_main.capture(); ALTER TABLE orders ENABLE ALWAYS TRIGGER _writewatch_main_rows`,
    ],
  ],
};

describe.skipIf(!(await needPostgres("drift"))).each(["wal", "triggers"])("after a migration, %s", (mode) => {
  async function shop(source = {}) {
    const watched = await watchedDatabase(SHOP, { source: { mode, schemas: ["public", "acme"], ...source } });
    return Object.assign(watched, {
      migrate: (sql) => watched.database.script(sql),
      setUp: () => setUpSource(watched.settings),
      health: async () => (await watched.sources.health())[0],
      /** Runs SQL as a call, and gives the tables of its changes, and those that were unwatched meanwhile. */
      async run(sql) {
        await watched.database.script("SELECT pg_sleep(0.003)");
        const startMs = Date.now();
        const changes = await watched.call(sql);
        return { changed: changes.map(({ table }) => table), unwatched: await this.unwatched(startMs, Date.now()) };
      },
      async unwatched(startMs, endMs) {
        const { unwatched } = await watched.sources.view("main");
        const during = unwatched.filter(({ fromMs, toMs = Infinity }) => fromMs <= endMs && toMs >= startMs);
        return [...new Set(during.map(({ table }) => table))].sort();
      },
    });
  }

  test("a table that was taken out and put back has a gap of its own, even within one transaction", async () => {
    const source = await shop();
    const { serverVersion } = await source.sources.databases()[0].catalog();
    // Row filters came with Postgres 15.
    for (const [out, back] of OUT_AND_BACK[mode].filter(
      ([out]) => serverVersion >= 150_000 || !out.includes("WHERE"),
    )) {
      const earlier = (await source.health()).lastGap;
      expect((await source.run(`${out}; ${WRITE}; ${back}`)).unwatched, out).toEqual(["orders"]);
      const { lastGap, unwatched } = await source.health();
      expect(lastGap).not.toEqual(earlier);
      expect([lastGap.reason, unwatched]).toEqual([expect.stringContaining("orders"), []]);
      expect(await source.run(WRITE)).toEqual({ changed: ["orders"], unwatched: [] });
    }
    expect((await source.sources.view("main")).gaps).toHaveLength(1);
  });

  test("that is found also when no monitor ran, and every node knows", async () => {
    const source = await shop();
    await source.sources.stop();
    const startMs = Date.now();
    for (const step of [OUT_AND_BACK[mode][0][0], WRITE, OUT_AND_BACK[mode][0][1]]) await source.migrate(step);
    const endMs = Date.now();
    await source.start();
    source.sources = await source.start();
    expect(await source.unwatched(startMs, endMs)).toEqual(["orders"]);
    expect(await source.unwatched(0, startMs - 60_000)).toEqual([]);
  });

  test("a change that touches every table is a gap of each", async () => {
    const source = await shop();
    const publish = (what) => `ALTER PUBLICATION writewatch_main SET (publish = '${what}')`;
    const sql =
      mode === "wal"
        ? `${publish("insert")}; ${WRITE}; ${publish("insert, update, delete, truncate")}`
        : "TRUNCATE writewatch_main.log";
    expect((await source.run(sql)).unwatched).toEqual(["acme.parts", "calm", "orders"]);
  });

  test("a new table, a new partition and a rebuilt table are unwatched until set-up, also in hindsight", async () => {
    const source = await shop();
    await source.migrate(`CREATE TABLE fresh (id int); CREATE TABLE private.own (id int);
      CREATE TABLE acme.high PARTITION OF acme.parts FOR VALUES FROM (9) TO (99);
      CREATE TABLE copy (LIKE orders INCLUDING ALL); INSERT INTO copy TABLE orders;
      DROP TABLE orders; ALTER TABLE copy RENAME TO orders`);
    const all = ["acme.parts", "fresh", "orders"];
    const writes = `INSERT INTO acme.parts SELECT 10 + count(*) FROM fresh; INSERT INTO fresh VALUES (1); ${WRITE}`;
    const startMs = Date.now();
    expect(await source.run(writes)).toEqual({ changed: [], unwatched: all });
    const endMs = Date.now();
    expect((await source.health()).unwatchedTables).toEqual(
      all.map((table) => ({ table, problem: expect.stringMatching(/is not set up.*setup --apply/) })),
    );
    await source.setUp();
    expect(await source.run(writes)).toEqual({ changed: all, unwatched: [] });
    expect(await source.unwatched(startMs, endMs)).toEqual(all);
  });

  test("a table that was made, written and set up between two looks was unwatched, and pages nobody", async () => {
    const source = await shop();
    await source.sources.stop();
    await source.migrate("CREATE TABLE fresh AS SELECT 1 AS id");
    const atMs = Date.now();
    await source.setUp();
    source.sources = await source.start();
    expect(await source.unwatched(atMs, atMs)).toEqual(["fresh"]);
    expect(await source.health()).toMatchObject({ unwatched: [], lastGap: undefined });
  });

  test("the old name of a table or a schema is unwatched until set-up, and changes have the new one", async () => {
    const source = await shop({ schemas: ["public", "acme", "ajax"] });
    await source.run("INSERT INTO acme.parts VALUES (1)");
    await source.migrate("ALTER TABLE orders RENAME TO sales; ALTER SCHEMA acme RENAME TO ajax");
    expect(await source.run("DELETE FROM sales")).toEqual({ changed: ["sales"], unwatched: ["acme.parts", "orders"] });
    expect((await source.health()).unwatchedTables).toContainEqual({
      table: "orders",
      problem: expect.stringMatching(/renamed to sales.*rules.*setup --apply/),
    });
    const checks = [];
    for await (const check of checkSource(SourceSettings.parse(source.settings), false)) checks.push(check);
    expect(JSON.stringify(checks.filter(({ status }) => status === "fail"))).toContain("renamed to sales");
    await source.migrate("ALTER TABLE ajax.parts RENAME TO pieces");
    await source.setUp();
    expect(await source.run("DELETE FROM ajax.pieces")).toMatchObject({ changed: ["ajax.pieces"] });
    expect(await source.run("INSERT INTO sales VALUES (1)")).toEqual({ changed: ["sales"], unwatched: [] });
    await source.migrate("CREATE TABLE orders ()");
    expect((await source.sources.view("main")).lostTables).toContain("acme.parts");
    expect((await source.sources.view("main")).lostTables).not.toContain("orders");
  });

  test("a dropped table is told of once, unless the settings name it", async () => {
    const source = await shop({ tables: ["calm"] });
    await source.migrate("DROP TABLE orders, calm");
    expect(await source.health()).toMatchObject({
      unwatched: ["calm"],
      lastGap: { reason: expect.stringMatching(/orders.*dropped/) },
    });
    expect((await source.run("SELECT")).unwatched).toEqual(["calm"]);
    await source.migrate("CREATE TABLE other ()");
    expect((await source.sources.view("main")).lostTables.sort()).toEqual(["calm", "orders"]);
  });

  test("columns that are lost are remembered, and types are followed", async () => {
    const source = await shop();
    const view = () => source.sources.view("main");
    await source.migrate("ALTER TABLE orders RENAME amount TO total");
    expect((await view()).lostColumns).toEqual({ orders: ["amount"] });
    await source.migrate("ALTER TABLE orders ALTER total TYPE numeric(8, 3)");
    expect((await view()).columns.orders.total).toEqual({ name: "numeric", scale: 3 });
    await source.migrate("ALTER TYPE mood ADD VALUE 'bad' BEFORE 'ok'");
    expect((await view()).columns.orders.mood.labels).toEqual(["bad", "ok"]);
    await source.migrate("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'");
    expect((await view()).columns.orders.mood.labels).toEqual(["bad", "fine"]);
    await source.migrate("ALTER TABLE orders DROP mood, ALTER total TYPE int");
    expect((await source.call("UPDATE orders SET total = 7"))[0].after).toEqual({ id: 1, total: 7 });
    await source.sources.stop();
    source.sources = await source.start();
    expect(await view()).toMatchObject({ lostColumns: { orders: ["amount", "mood"] }, unwatched: [] });
    await source.migrate("ALTER TABLE orders RENAME total TO amount");
    expect((await view()).lostColumns).toEqual({ orders: ["mood", "total"] });
  });
});
