// Real Prisma on its pg adapter. It is large, so it is installed under .tools/ and not from package.json.
import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { promisify } from "node:util";
import { InMemorySpanExporter } from "@opentelemetry/sdk-trace";
import { describe, expect, onTestFinished, test } from "vitest";
import { createWritewatch } from "../../src/sdk/index.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { installOnce, need, TOOLS } from "../support/tools.js";
import { meeting } from "./shop.js";

const exec = promisify(execFile);
const HOME = join(TOOLS, "prisma");
const MODEL = `
generator client {
  provider = "prisma-client-js"
  output   = "client"
}
datasource db {
  provider = "postgresql"
}
model notes {
  text String @id
}`;
const TABLE =
  "CREATE TABLE notes (text text PRIMARY KEY, marker text DEFAULT current_setting('writewatch.marker', true))";

const installed = await need("the Prisma recipe", () =>
  installOnce(join(HOME, "client/index.js"), async () => {
    mkdirSync(HOME, { recursive: true });
    writeFileSync(join(HOME, "package.json"), "{}");
    writeFileSync(join(HOME, "schema.prisma"), MODEL);
    const packages = ["prisma@7", "@prisma/client@7", "@prisma/adapter-pg@7"];
    await exec("npm", ["install", "--no-audit", "--ignore-scripts", ...packages], { cwd: HOME });
    // Generating needs no schema engine, but would download one unless a program is named.
    const env = { ...process.env, CHECKPOINT_DISABLE: "1", PRISMA_SCHEMA_ENGINE_BINARY: process.execPath };
    await exec(join(HOME, "node_modules/.bin/prisma"), ["generate"], { cwd: HOME, env });
  }),
);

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
  const require = createRequire(installed);
  const url = await freshDatabase();
  await sqlOnce(url, TABLE);
  const exporter = new InMemorySpanExporter();
  const watch = createWritewatch({ exporter });
  const pool = watch.pg(new (require("pg").Pool)({ connectionString: url }));
  onTestFinished(() => pool.end());
  const adapter = new (require("@prisma/adapter-pg").PrismaPg)(pool);
  const client = new (require(installed).PrismaClient)({ adapter }).$extends({});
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

describe.skipIf(!installed || !(await needPostgres("the Prisma recipe")))("Prisma, with several runs at once", () => {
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
