// What WAL capture and trigger capture have in common.
import type { Change } from "../model/change.js";
import type { Db } from "../store/db.js";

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

/** A time in which changes of one table may have been missed. */
export interface TableGap {
  /** As changes name it, or EVERY_TABLE. */
  table: string;
  fromMs: number;
  toMs: number;
  reason: string;
  /** Capture was in place and failed, so someone must be told. Set-up that comes after a new table is routine. */
  lost: boolean;
}

export const EVERY_TABLE = "*";

export interface Batch {
  changes: Change[];
  /** Writes of the batch that could not be read in full. */
  gaps: TableGap[];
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

export interface Opening {
  from: Progress;
  /** Why changes were lost. */
  lost?: string;
  /** Where the database itself has lost commits that are stored already: the time of the last one that it kept. */
  lostSinceMs?: number;
}

export interface Feed {
  /**
   * Makes ready to read on from `stored`. Where that cannot be, it gives a later point and why changes were lost.
   * `reader` is the same for all nodes of one store.
   */
  open(stored: Progress | undefined, reader: string): Promise<Opening>;
  /** Reads until it fails or the signal ends it. */
  read(options: ReadOptions): Promise<never>;
  /** Commits something that capture will see. */
  heartbeat(): Promise<Watermark>;
  /** Clears away in the source what reading leaves behind. */
  tidy?(): Promise<void>;
}

export const msOf = (time: string): string => `floor(extract(epoch FROM ${time}) * 1000)::int8`;
export const NOW_MS = msOf("clock_timestamp()");

/**
 * For statements on the log. Where the database's default is SERIALIZABLE, they would conflict with the application's
 * transactions, which write to it, and make some of those fail.
 */
export function readCommitted<T>(database: Db, text: string, values?: unknown[]): Promise<T[]> {
  return database.transaction(async (tx) => {
    await tx.script("SET TRANSACTION ISOLATION LEVEL READ COMMITTED");
    return tx.query<T>(text, values);
  });
}

export function notSetUp(): Error {
  return new Error("it is not set up. Run `writewatch setup --apply`");
}

/** Reads the one row of a query for `mark`, as text, and `atMs`. */
export function watermarkOf([row]: Record<string, unknown>[]): Watermark {
  return { mark: BigInt(row?.mark as string), atMs: row?.atMs as number };
}
