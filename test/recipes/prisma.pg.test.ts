// Real Prisma on its pg adapter, whose queue of queries mixes up async contexts.
import { InMemorySpanExporter } from "@opentelemetry/sdk-trace";
import { describe, expect, onTestFinished, test } from "vitest";
import { createWritewatch } from "../../src/sdk/index.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { needLibraries } from "./libraries.js";
import { meeting } from "./shop.js";

const TABLE =
  "CREATE TABLE notes (text text PRIMARY KEY, marker text DEFAULT current_setting('writewatch.marker', true))";

const require = await needLibraries("the Prisma recipe");

const WAYS = {
  batch: (db, data) => db.$transaction([db.notes.create({ data }), db.notes.count()]),
  "batch of one": (db, data) => db.$transaction([db.notes.create({ data })]),
  interactive: (db, data, meet) => db.$transaction((tx) => meet().then(() => tx.notes.create({ data }))),
  "after a batched read": (db, data) =>
    Promise.all([db.notes.findUnique({ where: data }).then(), db.$transaction([db.notes.create({ data })])]),
  "plain, in a transaction of its own": (db, data) => db.notes.upsert({ where: data, create: data, update: {} }),
  plain: (db, data) => db.notes.create({ data }),
};

async function start(wrapsClient) {
  const url = await freshDatabase();
  await sqlOnce(url, TABLE);
  const exporter = new InMemorySpanExporter();
  const watch = createWritewatch({ exporter });
  const pool = watch.pg(new (require("pg").Pool)({ connectionString: url }));
  onTestFinished(() => pool.end());
  const adapter = new (require("@prisma/adapter-pg").PrismaPg)(pool);
  const client = new (require("@prisma/client").PrismaClient)({ adapter }).$extends({});
  const db = wrapsClient ? watch.prisma(client) : client;

  /** Writes a note for each name at once, in a run of its own. Gives whose each is, and who reported a missed marker. */
  async function writeAtOnce(names, way, on = db) {
    exporter.reset();
    await sqlOnce(url, "DELETE FROM notes");
    const [first, second] = [meeting(names.length), meeting(names.length)];
    const nameOf = new Map();
    const note = async ({ text }) => {
      nameOf.set(watch.headers().traceparent, text);
      await first();
      await way(on, { text }, second);
    };
    const tool = watch.tool("note", note);
    await Promise.all(names.map((text) => (text === "outside" ? note({ text }) : watch.run({}, () => tool({ text })))));
    await watch.flush();
    const missed = exporter.getFinishedSpans().filter(({ attributes }) => attributes["writewatch.call.missed_marker"]);
    return {
      missed: missed.length,
      async owners() {
        const rows = await sqlOnce(url, "SELECT * FROM notes");
        return Object.fromEntries(rows.map(({ text, marker }) => [text, marker ? nameOf.get(marker) : "nobody"]));
      },
    };
  }
  return { db, writeAtOnce };
}

describe.skipIf(!require || !(await needPostgres("the Prisma recipe")))("Prisma, with several runs at once", () => {
  const names = ["a", "b", "outside", "c"];
  const eachItsOwn = { a: "a", b: "b", outside: "nobody", c: "c" };

  test("a wrapped client gives each write to its own call", async () => {
    const { db, writeAtOnce } = await start(true);
    for (const [name, way] of Object.entries(WAYS)) {
      const { owners, missed } = await writeAtOnce(names, way);
      expect([name, await owners(), missed]).toEqual([name, eachItsOwn, 0]);
    }
    const shared = await db.$transaction((tx) => writeAtOnce(["a", "b"], WAYS.plain, tx), { timeout: 60_000 });
    expect([await shared.owners(), shared.missed]).toEqual([{ a: "nobody", b: "nobody" }, 2]);
  });

  test("with only its pool wrapped, a write in doubt is nobody's, and the calls say so", async () => {
    const { writeAtOnce } = await start(false);
    const nobodys = Object.fromEntries(names.map((name) => [name, "nobody"]));
    for (const [name, way] of Object.entries(WAYS)) {
      const { owners, missed } = await writeAtOnce(names, way);
      expect([name, await owners(), missed]).toEqual(
        name.startsWith("plain") ? [name, eachItsOwn, 0] : [name, nobodys, 3],
      );
    }
    expect(await (await writeAtOnce(["a"], WAYS.batch)).owners()).toEqual({ a: "a" });
  });
});
