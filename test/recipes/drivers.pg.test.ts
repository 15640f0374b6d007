// Runs the recipes of docs/drivers.md as they are written, against one monitor and one database.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { setUpSource } from "../../src/capture/setup.js";
import { createWritewatch } from "../../src/sdk/index.js";
import { dropSlots } from "../support/capture.js";
import { folderWith } from "../support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { startNode } from "../support/service.js";
import { runLike } from "../support/story.js";
import { ROOT } from "../support/tools.js";
import { needLibraries } from "./libraries.js";
import { meeting } from "./shop.js";

const load = (await needPostgres("the drivers' recipes")) && (await needLibraries("the drivers' recipes"));
const MANUAL = readFileSync(join(ROOT, "docs/drivers.md"), "utf8");
const TABLE = "CREATE TABLE refunds (id serial PRIMARY KEY, order_id text UNIQUE, amount int)";
const RULES = `
contracts:
  refund:
    writes:
      - { insert: refunds, where: { id: result.id }, copy: args }`;
const RUNS = 20;

const blockOf = (heading, language) =>
  new RegExp(`^## ${heading}$.*?^\`\`\`${language}\\n(.*?)^\`\`\``, "ms").exec(MANUAL)[1];

/** Runs a recipe with pools of two, and gives its constants. `modules` stand in for the packages of their names. */
function follow(heading, scope, modules = {}) {
  const code = blockOf(heading, "ts")
    .replace(/^import (\w+) from (".*");/gm, "const $1 = load($2).default ?? load($2);")
    .replace(/^import (.*) from (".*");/gm, "const $1 = load($2);")
    .replace(/(max|poolSize): 10/, "$1: 2");
  const names = [...code.matchAll(/^const (\w+) =/gm)].map(([, name]) => name);
  const given = { ...scope, load: (name) => modules[name] ?? load(name) };
  return new Function(...Object.keys(given), `return (async () => { ${code}; return { ${names} }; })()`)(
    ...Object.values(given),
  );
}

/** A savepoint that writes the row, and is rolled back. */
const undone = (nested, write) => nested((inner) => write(inner).then(() => Promise.reject("undo"))).catch(() => {});

async function postgresJs(scope, version) {
  const { sql } = await follow("postgres.js", scope, { postgres: load(version) });
  const insert = async (on, row) => (await on`INSERT INTO refunds ${sql(row)} RETURNING id`)[0];
  return {
    end: () => sql.end(),
    ways: [
      (row) => insert(sql, row),
      (row) => sql.begin("isolation level repeatable read", (tx) => insert(tx, row)),
      (row) => sql.begin((tx) => undone(tx.savepoint, (inner) => insert(inner, row)).then(() => insert(tx, row))),
      async (row) => {
        const reserved = await sql.reserve();
        return insert(reserved, row).finally(() => reserved.release());
      },
    ],
  };
}

/** Each gives its ways to insert a row, which answer with its id. The first is a single statement. */
const RECIPES = {
  async Drizzle(scope) {
    const own = createRequire(import.meta.url);
    const { db } = await follow("Drizzle", scope, { "drizzle-orm/node-postgres": own("drizzle-orm/node-postgres") });
    const { pgTable, serial, text, integer } = own("drizzle-orm/pg-core");
    const refunds = pgTable("refunds", { id: serial(), order_id: text(), amount: integer() });
    const query = (on, row) => on.insert(refunds).values(row).returning();
    const insert = async (on, row) => (await query(on, row))[0];
    return {
      end: () => db.$client.end(),
      ways: [
        (row) => insert(db, row),
        async (row) => (await query(db, row).prepare("refund").execute())[0],
        (row) =>
          db.transaction(
            (tx) => undone(tx.transaction.bind(tx), (inner) => insert(inner, row)).then(() => insert(tx, row)),
            {
              isolationLevel: "repeatable read",
            },
          ),
      ],
    };
  },
  async Prisma(scope) {
    const { db, adapter } = await follow("Prisma", scope);
    const patient = { maxWait: 60_000, timeout: 60_000 };
    return {
      end: async () => (await adapter.connect()).underlyingDriver().end(),
      ways: [
        (data) => db.refunds.create({ data }),
        async (data) => (await db.$transaction([db.refunds.count(), db.refunds.create({ data })], patient))[1],
        (data) => db.$transaction((tx) => tx.refunds.count().then(() => tx.refunds.create({ data })), patient),
      ],
    };
  },
  async Knex(scope) {
    const { db } = await follow("Knex", scope);
    const insert = async (on, row) => (await on("refunds").insert(row, ["id"]))[0];
    return {
      end: () => db.destroy(),
      ways: [
        (row) => insert(db, row),
        (row) => db.transaction((tx) => insert(tx, row), { isolationLevel: "repeatable read" }),
        (row) =>
          db.transaction((tx) =>
            undone(
              (body) => tx.transaction(body),
              (inner) => insert(inner, row),
            ).then(() => insert(tx, row)),
          ),
      ],
    };
  },
  async Kysely(scope) {
    const { db } = await follow("Kysely", scope);
    const insert = (on, row) => on.insertInto("refunds").values(row).returning("id").executeTakeFirstOrThrow();
    return {
      end: () => db.destroy(),
      ways: [
        (row) => insert(db, row),
        (row) =>
          db
            .transaction()
            .setIsolationLevel("repeatable read")
            .execute((tx) => insert(tx, row)),
        (row) => db.connection().execute((connection) => insert(connection, row)),
      ],
    };
  },
  async Sequelize(scope) {
    const { db } = await follow("Sequelize", scope);
    db.options.logging = false;
    const Refund = db.define("refunds", { order_id: "TEXT", amount: "INTEGER" }, { timestamps: false });
    return {
      end: () => db.close(),
      ways: [
        (row) => Refund.create(row),
        (row) =>
          db.transaction({ isolationLevel: "REPEATABLE READ" }, (transaction) => Refund.create(row, { transaction })),
        // It writes through a temporary function.
        async (where) => (await Refund.findOrCreate({ where }))[0],
      ],
    };
  },
  async TypeORM(scope) {
    const columns = {
      id: { type: "int", primary: true, generated: true },
      order_id: { type: "text" },
      amount: { type: "int" },
    };
    const Refund = new (load("typeorm").EntitySchema)({ name: "refunds", columns });
    const { db } = await follow("TypeORM", { ...scope, entities: [Refund] });
    const save = (manager, row) => manager.save(Refund, { ...row });
    return {
      end: () => db.destroy(),
      ways: [
        async (row) => (await db.manager.insert(Refund, { ...row })).identifiers[0],
        (row) => save(db.manager, row),
        (row) =>
          db.transaction("REPEATABLE READ", (tx) =>
            undone(
              (body) => tx.transaction(body),
              (inner) => save(inner, row),
            ).then(() => save(tx, row)),
          ),
      ],
    };
  },
  "postgres.js 3": (scope) => postgresJs(scope, "postgres3"),
  "postgres.js 4": (scope) => postgresJs(scope, "postgres"),
};

describe.skipIf(!load)("twenty right runs at once pass, and a wrong write is tied to its call", () => {
  const shop = {};
  beforeAll(async () => {
    shop.url = await freshDatabase();
    await sqlOnce(shop.url, TABLE);
    const source = { name: "shop", url: shop.url, gate: true };
    await setUpSource(source);
    const rules = folderWith({ "tools.yaml": RULES, "jobs.yaml": blockOf("A job queue", "yaml").replace("30s", "3s") });
    shop.node = await startNode({ sources: [source], rules });
    expect(await shop.node.sources.fence("shop", 60_000)).toBe(true);
  });
  afterAll(() => shop.node.stop().then(() => dropSlots(shop.url)));

  function newScope() {
    const watch = createWritewatch({ agent: "support", url: shop.node.url });
    onTestFinished(() => watch.shutdown());
    return { watch, url: shop.url };
  }

  /** Each run has the id of its order. The last has two calls, of which the one for "planted" goes wrong. */
  async function playAndJudge(name, watch, refund, meanwhile) {
    const rights = Array.from({ length: RUNS }, (_, n) => ({ order_id: `${name} ${n}`, amount: n }));
    const pair = ["beside", "planted"].map((what) => ({ order_id: `${name} ${what}`, amount: 7 }));
    await Promise.all([
      ...rights.map((row) => watch.run({ id: row.order_id }, () => refund(row))),
      watch.run({ id: name }, () => Promise.all(pair.map((row) => refund(row)))),
      meanwhile?.(),
    ]);
    for (const row of rights) {
      const run = await runLike(shop.node, row.order_id, { verdict: "pass", findings: [], reasons: [] });
      expect(run.changes).toMatchObject([{ call: run.calls[0].id, after: row }]);
    }
    const finding = { kind: "wrong_value", column: "amount", expected: 7, actual: 700 };
    const { calls, findings, changes } = await runLike(shop.node, name, { verdict: "fail", findings: [finding] });
    const asked = (id) => calls.find((call) => call.id === id).args.order_id;
    expect(asked(findings[0].call)).toBe(`${name} planted`);
    expect(changes.map(({ call, after }) => asked(call) === after.order_id)).toEqual([true, true]);
  }

  test.each(Object.keys(RECIPES))("%s", async (name) => {
    const scope = newScope();
    const { ways, end } = await RECIPES[name](scope);
    onTestFinished(end);
    const meet = meeting(RUNS + 3);
    const write = (row) => ways[row.amount % ways.length](row);
    const refund = scope.watch.tool("refund", async (row) => {
      await meet();
      return { id: (await write(row.order_id.endsWith("planted") ? { ...row, amount: 700 } : row)).id };
    });
    // Other code of the application, on the same connections.
    const others = () =>
      meet().then(() => Promise.all(ways.map((_, amount) => write({ order_id: `${name} other ${amount}`, amount }))));
    await playAndJudge(name, scope.watch, refund, others);

    const again = async () => ways[0]({ order_id: `${name} 0`, amount: 0 });
    const messageOf = ({ name, message, code }) => ({ name, message, code });
    expect(await scope.watch.tool("again", again)().catch(messageOf)).toEqual(await again().catch(messageOf));
  });

  const BUILT_ON_PG = Object.keys(RECIPES).filter((name) => !name.startsWith("postgres.js"));

  test.each(BUILT_ON_PG)("%s under the gate commits only what is right and approved", async (name) => {
    const scope = newScope();
    const { ways, end } = await RECIPES[name](scope);
    onTestFinished(end);
    const outcomes = { right: "committed", planted: "WriteBlocked", approved: "committed", declined: "WriteDeclined" };
    const cases = ways.flatMap((write, way) =>
      Object.keys(outcomes).map((kind) => ({ write, kind, order_id: `gated ${name} ${way} ${kind}` })),
    );
    const play = ({ write, kind, order_id }) => {
      const approve = kind === "approved" || kind === "declined" ? () => kind === "approved" : undefined;
      async function body(row) {
        const { id } = await write(kind === "planted" ? { ...row, amount: 700 } : row);
        // One more checkout, while other calls wait for the pool. Its error spoils nothing.
        await expect(ways[0](row)).rejects.toThrow();
        return { id };
      }
      const refund = scope.watch.tool("refund", body, { gate: true, approve });
      return scope.watch.run({ id: order_id }, () =>
        refund({ order_id, amount: 7 }).then(
          () => "committed",
          (error) => (error.findings?.length === 0 ? error.message : error.name),
        ),
      );
    };

    expect(await Promise.all(cases.map(play))).toEqual(cases.map(({ kind }) => outcomes[kind]));
    const stored = await sqlOnce(shop.url, "SELECT order_id FROM refunds WHERE order_id ^@ $1", [`gated ${name} `]);
    const due = cases.filter(({ kind }) => outcomes[kind] === "committed").map(({ order_id }) => order_id);
    expect(stored.map(({ order_id }) => order_id).sort()).toEqual(due.sort());
    for (const id of due) await runLike(shop.node, id, { verdict: "pass", findings: [] });
  });

  test.each(BUILT_ON_PG)("%s goes on after gated calls have lost all its connections", async (name) => {
    const scope = newScope();
    const { ways, end } = await RECIPES[name](scope);
    onTestFinished(end);
    const cut = "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE relation = 'refunds'::regclass AND granted";
    async function body(row) {
      const { id } = await ways[0](row);
      if (row.amount > 0)
        await sqlOnce(shop.url, `${cut} AND pid IN (SELECT pid FROM pg_stat_activity WHERE state ^@ 'idle in')`);
      return { id };
    }
    const refund = scope.watch.tool("refund", body, { gate: true });
    for (const amount of [3, 2, 1]) await expect(refund({ order_id: `cut ${name}`, amount })).rejects.toThrow();
    await refund({ order_id: `cut ${name}`, amount: 0 });
    const stored = await sqlOnce(shop.url, "SELECT amount FROM refunds WHERE order_id = $1", [`cut ${name}`]);
    expect(stored).toEqual([{ amount: 0 }]);
  });

  test("a wrapper refuses what is not its library", () => {
    const { watch } = newScope();
    expect(() => watch.knex(load("knex")({ client: "pg" }))).toThrow("an instance of Knex that uses the driver pg");
    expect(() => watch.sequelize({})).toThrow("an instance of Sequelize that uses the driver pg");
  });

  test("pg-boss, whose worker writes after the call has answered", async () => {
    const scope = newScope();
    await sqlOnce(
      shop.url,
      `CREATE FUNCTION cents() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.amount := 100 * NEW.amount; RETURN NEW; END';
       CREATE TRIGGER cents BEFORE INSERT ON refunds FOR EACH ROW WHEN (NEW.order_id = 'job planted') EXECUTE FUNCTION cents()`,
    );
    const { boss, pool, createRefund } = await follow("A job queue", scope);
    onTestFinished(() => boss.stop({ graceful: false }).then(() => pool.end()));
    const unasked = () => boss.send("refunds", { refund: { order_id: "job of nobody", amount: 1 } });
    await playAndJudge("job", scope.watch, createRefund, unasked);
    await expect.poll(() => sqlOnce(shop.url, "SELECT FROM refunds WHERE order_id = 'job of nobody'")).toHaveLength(1);
  });
});
