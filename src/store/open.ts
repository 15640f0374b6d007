import { messageOf } from "../model/errors.js";
import { connectStore, type Db } from "./db.js";
import { migrate } from "./migrate.js";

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
