// What WAL capture and trigger capture have in common.
import type { Change } from "../model/change.js";

/** A point in a source: a WAL position or a log id, and the database's time. A restore can put either one back. */
export interface Watermark {
  mark: bigint;
  atMs: number;
}

/** Where reading goes on from. */
export interface Progress extends Watermark {
  /** The feed's own note of what it has read. */
  cursor: string;
}

export interface Batch {
  changes: Change[];
  /** Every commit up to here is in this batch or an earlier one. A large transaction comes in several. */
  progress: Progress;
}

export interface ReadOptions {
  from: Progress;
  /** Counts the gaps so far. It leads every position, since a new slot or log may start lower. */
  generation: number;
  /** Called before each batch, with the time of the latest commit so far. Says whose unmarked changes to keep. */
  keepUnmarked(latestMs: number): (table: string) => boolean;
  /** The batch is acknowledged once this resolves. A throw ends the reading. */
  store(batch: Batch): Promise<void>;
  signal: AbortSignal;
}

export interface Feed {
  /**
   * Makes ready to read on from `stored`. Where that cannot be, it gives a later point and why changes were lost.
   * `reader` is the same for all nodes of one store.
   */
  open(stored: Progress | undefined, reader: string): Promise<{ from: Progress; lost?: string }>;
  /** Reads until it fails or the signal ends it. */
  read(options: ReadOptions): Promise<never>;
  /** Commits something that capture will see. */
  heartbeat(): Promise<Watermark>;
}

export const msOf = (time: string): string => `floor(extract(epoch FROM ${time}) * 1000)::int8`;
export const NOW_MS = msOf("clock_timestamp()");

export function notSetUp(): Error {
  return new Error("it is not set up. Run `writewatch setup --apply`");
}

/** Reads the one row of a query for `mark`, as text, and `atMs`. */
export function watermarkOf([row]: Record<string, unknown>[]): Watermark {
  return { mark: BigInt(row?.mark as string), atMs: row?.atMs as number };
}
