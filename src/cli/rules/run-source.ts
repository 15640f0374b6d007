// One way for every `rules` command to name its runs: a monitor, a store, or a pack with run files.
import type { Catalog } from "../../authoring/catalog.js";
import type { Answer } from "../../engine/judge/lookups.js";
import { InputError } from "../../lib/errors.js";
import type { ColumnTypes } from "../../model/column-type.js";
import type { Evidence, Lookup, LookupRequest } from "../../model/evidence.js";
import type { Verdict } from "../../model/verdict.js";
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

/** A run, with nothing that tells whether it was right. */
export interface SourcedRun {
  evidence: Evidence;
  /** Its stored verdict. A recorded run has none. */
  stored?: Verdict;
  /** Answers any lookup at once, where all the rows are at hand. */
  answer?: Answer;
}

export interface LookedUp {
  lookups: (Lookup & { approximate?: boolean })[];
  columns?: ColumnTypes;
}

export interface RunSource {
  pack?: Pack;
  /** The ended runs that the flags ask for. */
  runs(): AsyncIterable<SourcedRun>;
  run(id: string): Promise<SourcedRun>;
  /** Answers lookups that a run's evidence lacks. */
  lookUp(run: SourcedRun, requests: LookupRequest[]): Promise<LookedUp>;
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
