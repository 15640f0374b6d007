import { pino } from "pino";
import { describe, expect, onTestFinished, test } from "vitest";
import { freshDatabase, needPostgres } from "../../test/support/postgres.js";
import { connectPostgres } from "./db.js";

describe.skipIf(!(await needPostgres("database errors")))("an error of Postgres", () => {
  test("keeps its cause, and shows no value when it is logged", async () => {
    const database = connectPostgres(await freshDatabase());
    onTestFinished(() => database.close());
    await database.script("CREATE TABLE t (a text CHECK (a <> 'secret'), b text UNIQUE DEFERRABLE INITIALLY DEFERRED)");
    const lines = [];
    const log = pino({}, { write: (line) => lines.push(line) });
    for (const work of [
      () => database.query("INSERT INTO t VALUES ($1)", ["secret"]),
      () => database.query("SELECT $1::int", ['a "secret"\nsecret']),
      () => database.query("SELECT $1::text::json", ['{"secret": secret}']),
      () => database.transaction((tx) => tx.script("INSERT INTO t (b) VALUES ('secret'), ('secret')")),
    ]) {
      await work().catch((err) => log.error({ err }, "failed"));
    }
    expect(lines.map((line) => JSON.parse(line).err.code)).toEqual(["23514", "22P02", "22P02", "23505"]);
    expect(lines[1]).toContain("invalid input syntax for type integer");
    expect(lines.join()).not.toContain("secret");
  });
});
