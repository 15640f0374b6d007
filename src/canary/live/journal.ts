// What a live run has paid for. It is written before it is used, so that a run can go on after a crash.
import { appendFileSync, existsSync, mkdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { z } from "zod";
import { InputError, messageOf } from "../../lib/errors.js";
import { readAllJsonLines } from "../../lib/files.js";
import { Attempt, Usage } from "./attempt.js";

export const Entry = z.discriminatedUnion("type", [
  /** What is being measured. A run is resumed only with the same. */
  z.object({ type: z.literal("setup"), setup: z.record(z.string(), z.string()) }),
  /** One paid reply. With a key, which is a digest of the request, it is given again in place of a new one. */
  z.object({
    type: z.literal("reply"),
    attempt: z.string(),
    key: z.string().optional(),
    value: z.unknown().optional(),
    usage: z.array(Usage),
  }),
  /** A later entry for the same attempt replaces an earlier one. */
  z.object({ type: z.literal("attempt"), attempt: Attempt }),
]);
export type Entry = z.infer<typeof Entry>;

export interface Journal {
  /** The entries from before it was opened. */
  entries: Entry[];
  append(entry: Entry): Promise<void>;
}

export const JOURNAL_FILE = "journal.jsonl";
const LOCK_STALE_MS = 10_000;

export function attemptsIn(entries: Entry[]): Map<string, Attempt> {
  return new Map(entries.flatMap((entry) => (entry.type === "attempt" ? [[entry.attempt.id, entry.attempt]] : [])));
}

/** Lends the journal in a folder to one process at a time. */
export async function withFolderJournal<T>(dir: string, work: (journal: Journal) => Promise<T>): Promise<T> {
  const path = join(dir, JOURNAL_FILE);
  const unlock = await lockFile(dir, path);
  try {
    // A crash may have cut the last line short.
    if (existsSync(path)) truncateSync(path, readFileSync(path).lastIndexOf("\n") + 1);
    const entries = existsSync(path) ? await readAllJsonLines(path, Entry) : [];
    return await work({ entries, append: async (entry) => appendFileSync(path, `${JSON.stringify(entry)}\n`) });
  } finally {
    await unlock();
  }
}

async function lockFile(dir: string, path: string): Promise<() => Promise<void>> {
  try {
    mkdirSync(dir, { recursive: true });
    const retries = { retries: LOCK_STALE_MS / 500 + 4, factor: 1, minTimeout: 500 };
    return await lock(path, { realpath: false, stale: LOCK_STALE_MS, update: 1000, retries });
  } catch (cause) {
    const why = (cause as { code?: string }).code === "ELOCKED" ? "another live run is using it" : messageOf(cause);
    throw new InputError(`cannot write to ${dir}: ${why}`, { cause });
  }
}
