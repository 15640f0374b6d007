import { existsSync } from "node:fs";
import { join } from "node:path";
import { InputError, messageOf } from "../model/errors.js";
import { hasTrail } from "../store/audit-reads.js";
import { connectStore, type Db } from "../store/db.js";
import type { StoreLocation } from "../store/open.js";

/** Lends a store that exists. It is never created or migrated: an empty trail made by mistake would verify. */
export async function withTrail<T>({ storeUrl, dataDir }: StoreLocation, work: (db: Db) => Promise<T>): Promise<T> {
  if (!storeUrl && !existsSync(join(dataDir, "store", "PG_VERSION"))) {
    throw new InputError(`there is no store in ${dataDir}. Give the monitor's --data-dir, --store-url or --url`);
  }
  const db = storeUrl ? connectStore(storeUrl) : await (await import("../store/embedded.js")).openEmbedded(dataDir);
  try {
    const found = await hasTrail(db).catch((cause) => {
      throw new InputError(`cannot open the store: ${messageOf(cause)}`, { cause });
    });
    if (!found) throw new InputError("that database is not a Writewatch store");
    return await work(db);
  } finally {
    await db.close();
  }
}
