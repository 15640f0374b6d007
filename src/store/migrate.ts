import { readdirSync, readFileSync } from "node:fs";
import { InputError } from "../model/errors.js";
import type { Db } from "./db.js";

const MIGRATIONS = new URL("./migrations/", import.meta.url);

/** Applies the numbered migrations that the store lacks, in one transaction. Nodes may race to do so. */
export async function migrate(db: Db): Promise<void> {
  const files = readdirSync(MIGRATIONS).filter((file) => file.endsWith(".sql"));
  await db.transaction(async (tx) => {
    await tx.script(`
      SELECT pg_advisory_xact_lock(hashtext('writewatch migrations'));
      CREATE TABLE IF NOT EXISTS writewatch_migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`);
    const applied = (await tx.query<{ name: string }>("SELECT name FROM writewatch_migrations")).map((row) => row.name);
    const unknown = applied.find((name) => !files.includes(name));
    if (unknown) throw new InputError(`the store was migrated by a newer Writewatch (${unknown}). Upgrade this one`);
    for (const file of files.sort().filter((name) => !applied.includes(name))) {
      await tx.script(readFileSync(new URL(file, MIGRATIONS), "utf8"));
      await tx.query("INSERT INTO writewatch_migrations (name) VALUES ($1)", [file]);
    }
  });
}
