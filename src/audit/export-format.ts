// The lines of an export. Auditors keep these files for years.
import { createHash } from "node:crypto";
import { z } from "zod";
import { canonicalJson } from "../lib/json.js";
import { Checkpoint, Flaw, ListedEntry } from "./schemas.js";

const Header = z.strictObject({
  type: z.literal("export"),
  /** 2 where the file may hold learned sets. */
  format: z.literal([1, 2]),
  /** The entry that records this export. */
  entry: z.number(),
  actor: z.string(),
  run: z.string().optional(),
  /** The times asked for, or those of the run. */
  from: z.string(),
  to: z.string(),
});

/** Comes before the first verdict that names it. */
const Rules = z.strictObject({
  type: z.literal("rules"),
  version: z.string(),
  files: z.array(z.strictObject({ path: z.string(), text: z.string() })),
});

/** Comes before the first verdict that names it. */
const Learned = z.strictObject({ type: z.literal("learned"), version: z.string(), set: z.string().describe("JSON") });

/** Proves the entries that follow it. Of other entries it holds only ids and hashes. */
const BatchLine = z.strictObject({
  ...Checkpoint.shape,
  type: z.literal("batch"),
  previous: z.string(),
  entryIds: z.array(z.number()),
  leaves: z.string(),
});

const EntryLine = z.strictObject({
  ...ListedEntry.omit({ sealed: true, flaw: true }).shape,
  type: z.literal("entry"),
  runPk: z.number().nullable(),
  digest: z.string(),
  salt: z.string().nullable(),
  payload: z.string().nullable(),
  removedBy: z.number().nullable(),
});
export type EntryLine = z.infer<typeof EntryLine>;

/** What `audit verify` would reject. One that is about an entry of the file comes just before it. */
const FlawLine = z.strictObject({ ...Flaw.shape, type: z.literal("flaw") });

/** A time in which changes may have been lost. */
const Gap = z.strictObject({
  type: z.literal("gap"),
  source: z.string(),
  from: z.string(),
  to: z.string(),
  reason: z.string(),
});
export type Gap = z.infer<typeof Gap>;

const Coverage = z.strictObject({
  type: z.literal("coverage"),
  /** The runs that started in this time, by their verdict now. */
  runs: z.record(z.string(), z.number()),
  /** The entries of this file, by the state of their payload. */
  entries: z.record(z.string(), z.number()),
});

/** Signs every line before it, so that none can be left out. */
const End = z.strictObject({ type: z.literal("end"), key: z.string(), signature: z.string() });

export const ExportLine = z.discriminatedUnion("type", [
  Header,
  Rules,
  Learned,
  BatchLine,
  EntryLine,
  FlawLine,
  Gap,
  Coverage,
  End,
]);
export type ExportLine = z.infer<typeof ExportLine>;

/** Hashes lines by their values, so line endings and key order do not matter. */
export class LineDigest {
  private readonly hash = createHash("sha256");

  add(line: ExportLine): void {
    this.hash.update(`${canonicalJson(line)}\n`);
  }

  /** The text that the last line signs. */
  statement(): string {
    return JSON.stringify(["writewatch export 1", this.hash.digest("hex")]);
  }
}
