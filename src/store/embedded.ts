import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { PGlite, type Transaction, types } from "@electric-sql/pglite";
import { lock } from "proper-lockfile";
import { InputError, messageOf } from "../lib/errors.js";
import type { Db, Sql } from "./db.js";
import { throwWithoutValues } from "./db.js";

/** The holder renews its lock while it lives. After a kill, the next start waits this long. */
const LOCK_STALE_MS = 10_000;

/** Opens PGlite in `<dataDir>/store`. PGlite would let a second process in, so the folder is locked. */
export async function openEmbedded(dataDir: string): Promise<Db> {
  const dir = join(dataDir, "store");
  const unlock = await lockFolder(dir);
  const db = await openPglite(dir);
  return { ...db, close: () => db.close().finally(unlock) };
}

/** A database that lasts as long as it is open. */
export function openInMemory(): Promise<Db> {
  return openPglite("memory://");
}

async function openPglite(dir: string): Promise<Db> {
  return dbOn(await PGlite.create(dir, PGLITE_OPTIONS));
}

export const PGLITE_OPTIONS = { parsers: { [types.INT8]: Number } };

export function dbOn(lite: PGlite): Db {
  return {
    ...sqlOn(lite),
    embedded: true,
    transaction: (work) => lite.transaction((tx) => work(sqlOn(tx))),
    close: () => lite.close(),
  };
}

async function lockFolder(dir: string): Promise<() => Promise<void>> {
  try {
    mkdirSync(dir, { recursive: true });
    const retries = { retries: LOCK_STALE_MS / 500 + 4, factor: 1, minTimeout: 500 };
    return await lock(dir, { stale: LOCK_STALE_MS, update: 1000, retries });
  } catch (cause) {
    const locked = (cause as { code?: string }).code === "ELOCKED";
    const why = locked
      ? "another writewatch process has it open. Stop that one, or ask it through --url where the command has that"
      : messageOf(cause);
    throw new InputError(`cannot open the store in ${dir}: ${why}`, { cause });
  }
}

function sqlOn(lite: PGlite | Transaction): Sql {
  return {
    query: async <T>(text: string, values?: unknown[]) =>
      (await lite.query<T>(text, values).catch(throwWithoutValues)).rows,
    script: async (text) => void (await lite.exec(text).catch(throwWithoutValues)),
  };
}
