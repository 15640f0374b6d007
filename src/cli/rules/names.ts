// The names that exist, from whatever the flags and the settings point at.
import { type Catalog, connectAndReadTables } from "../../authoring/catalog.js";
import { InputError, messageOf } from "../../lib/errors.js";
import { loadSettings } from "../../node/load-settings.js";
import type { RunSource, SourceFlags } from "./run-source.js";

/** A pack and a monitor know their tables. A store does not, so there the settings' databases are asked. */
export async function readNames(source: RunSource | undefined, flags: SourceFlags, agent?: string): Promise<Catalog> {
  const known = (await source?.catalog(agent)) ?? {};
  if (flags.databaseUrl === undefined && (flags.pack || flags.url)) return known;
  try {
    const watched = loadSettings(flags).sources.filter(({ canary }) => !canary);
    const tables = await connectAndReadTables(watched);
    return { ...known, tables, complete: flags.databaseUrl !== undefined && !source };
  } catch (cause) {
    if (flags.databaseUrl !== undefined)
      throw new InputError(`--database-url: the tables cannot be read: ${messageOf(cause)}`, { cause });
    // Rules are also checked where the settings' secrets and databases are out of reach, as in CI.
    console.error(`writewatch: the tables of the settings' database cannot be read: ${messageOf(cause)}`);
    return known;
  }
}
