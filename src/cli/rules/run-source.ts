// One way for every `rules` command to name its runs: a monitor, a store, or a pack with run files.
import type { Catalog } from "../../authoring/catalog.js";
import type { RowSource, SourcedRun } from "../../authoring/try-rules.js";
import { InputError } from "../../lib/errors.js";
import type { SettingFlags } from "../../node/overrides.js";
import type { Pack } from "../../packs/pack.js";

/** How many stored runs are read without `--limit`. */
export const DEFAULT_LIMIT = "5000";

export interface SourceFlags extends SettingFlags {
  url?: string;
  pack?: string;
  runs?: string[];
  since?: string;
  agent?: string;
  limit?: string;
}

export interface RunSource extends RowSource {
  pack?: Pack;
  /** The ended runs that the flags ask for. */
  runs(): AsyncIterable<SourcedRun>;
  run(id: string): Promise<SourcedRun>;
  catalog(agent?: string): Promise<Catalog>;
  close(): Promise<void>;
}

export async function withRunSource<T>(flags: SourceFlags, work: (source: RunSource) => Promise<T>): Promise<T> {
  if (flags.runs && !flags.pack) throw new InputError("--runs needs --pack, which holds the runs' tables");
  const source = flags.pack
    ? await (await import("./pack-runs.js")).openPackRuns(flags.pack, flags)
    : await (await import("./stored-runs.js")).openStoredRuns(flags);
  try {
    return await work(source);
  } finally {
    await source.close();
  }
}
