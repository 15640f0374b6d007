import { readdirSync, readFileSync } from "node:fs";
import { InputError, messageOf } from "../lib/errors.js";
import type { Db } from "./db.js";
import { connectStore } from "./db.js";

export interface StoreLocation {
  storeUrl?: string;
  dataDir: string;
}

/** Opens the store and brings it up to date: Postgres where there is a URL, else PGlite in the data folder. */
export async function openStore({ storeUrl, dataDir }: StoreLocation): Promise<Db> {
  const db = storeUrl ? connectStore(storeUrl) : await (await import("./embedded.js")).openEmbedded(dataDir);
  try {
    await migrate(db);
    return db;
  } catch (cause) {
    await db.close();
    throw new Error(`cannot open the store: ${messageOf(cause)}`, { cause });
  }
}

const MIGRATIONS = new URL("./migrations/", import.meta.url);

/**
 * Applies the numbered migrations that the store lacks, in one transaction. Nodes may race to do so.
 * Older nodes keep running during an upgrade, so a migration that they cannot work with starts with `-- breaking`.
 */
export async function migrate(db: Db): Promise<void> {
  const files = readdirSync(MIGRATIONS).filter((file) => file.endsWith(".sql"));
  await db.transaction(async (tx) => {
    // The timeout keeps a migration that waits for a table from holding up all that queues behind it.
    await tx.script(`
      SELECT pg_advisory_xact_lock(hashtext('writewatch migrations'));
      SET LOCAL lock_timeout = '10s';
      CREATE TABLE IF NOT EXISTS writewatch_migrations (
        name text PRIMARY KEY, breaking boolean NOT NULL, applied_at timestamptz NOT NULL DEFAULT now())`);
    const applied = await tx.query<{ name: string; breaking: boolean }>(
      "SELECT name, breaking FROM writewatch_migrations",
    );
    const tooNew = applied.find(({ name, breaking }) => breaking && !files.includes(name));
    if (tooNew) throw new InputError(`it was migrated by a newer Writewatch (${tooNew.name}). Upgrade this one`);
    for (const file of files.sort().filter((file) => !applied.some(({ name }) => name === file))) {
      const text = readFileSync(new URL(file, MIGRATIONS), "utf8");
      await tx.script(text);
      await tx.query("INSERT INTO writewatch_migrations VALUES ($1, $2)", [file, text.startsWith("-- breaking")]);
    }
  });
}
