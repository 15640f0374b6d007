// What the audit commands and routes take and give.
import { z } from "zod";
import { Json, Row } from "../lib/json.js";

export const AuditKind = z.enum([
  "verdict",
  "verify",
  "merge",
  "review",
  "approval",
  "silence",
  "rules",
  "check",
  "case",
  "token",
  "expiry",
  "erasure",
  "export",
]);
export type AuditKind = z.infer<typeof AuditKind>;

export const PublicKey = z.string().regex(/^ed25519:[\w-]{43}$/, 'expected a public key, as "audit key" prints it');

/** A signed statement of the whole trail up to one batch. */
export const Checkpoint = z.object({
  batch: z.int().positive(),
  /** How many entries were sealed up to here. */
  entries: z.int(),
  at: z.string(),
  hash: z.string(),
  key: z.string(),
  signature: z.string(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

const Text = z.string().regex(/^[^\0]+$/, "expected text, without NUL");
const EntryId = z.string().regex(/^\d{1,15}$/, "expected the `next` of an earlier page");

const Time = z.union([z.iso.date(), z.iso.datetime({ offset: true })], {
  error: "expected a date such as 2026-03-01, or a time such as 2026-03-01T09:00:00Z",
});

/** The last instant that a time or a date takes in. */
export const endOf = (to: string): Date => new Date(to.includes("T") ? to : `${to}T23:59:59.999Z`);

export const Flaw = z.object({
  kind: z.enum([
    "entry_altered",
    "entry_removed",
    "entry_reordered",
    "entry_inserted",
    "payload_altered",
    "payload_removed",
    "chain_altered",
    "tail_cut",
    "run_altered",
    "key_untrusted",
    "export_altered",
    "verdict_differs",
  ]),
  entry: z.number().nullable(),
  message: z.string(),
});
export type Flaw = z.infer<typeof Flaw>;

export const EntriesQuery = z.object({
  kind: AuditKind.optional(),
  /** The id of a production run. */
  run: Text.optional(),
  actor: Text.max(200).optional().describe("Part of the actor's name, in any case"),
  from: Time.optional().describe("Made at or after this time. A date is a whole day in UTC"),
  to: Time.optional().describe("Made at or before this time"),
  q: Text.max(500).optional().describe("Text in the payload, in any case. It needs the role reviewer"),
  cursor: EntryId.optional(),
  limit: z.coerce.number().int().min(1).max(200).default(50),
});
export type EntriesQuery = z.infer<typeof EntriesQuery>;

export const ListedEntry = z.object({
  id: z.number(),
  at: z.string(),
  kind: z.string(),
  scope: z.string(),
  runId: z.string().nullable(),
  actor: z.string(),
  sealed: z.boolean().describe("It has been signed, and is still as it was then"),
  flaw: Flaw.nullable().describe("Why `audit verify` would reject it"),
  payloadState: z.enum(["kept", "expired", "erased", "missing"]),
});
export type ListedEntry = z.infer<typeof ListedEntry>;

/** Newest first. */
export const EntriesPage = z.object({
  items: z.array(ListedEntry),
  next: z.string().nullable().describe("A search gives it until it has reached the start, also with no items"),
  searchedBackTo: z.string().nullable().describe("With `next`: the time of the oldest entry that was looked at"),
  removed: z.array(z.number()).describe("With no filter: entries that belong on this page, and are gone"),
});
export type EntriesPage = z.infer<typeof EntriesPage>;

export const RunFlaws = z.object({ items: z.array(Flaw) });
export type RunFlaws = z.infer<typeof RunFlaws>;

export const EntryDetail = ListedEntry.extend({ payload: Json.describe("As text, where it is no longer JSON") });
export type EntryDetail = z.infer<typeof EntryDetail>;

export const AuditStatus = z.object({
  checkpoint: Checkpoint.nullable(),
  unsealed: z.number(),
  /** The public key that this node signs with. */
  key: z.string(),
});
export type AuditStatus = z.infer<typeof AuditStatus>;

export const VerifyReport = z.object({
  ok: z.boolean(),
  /** The first thing wrong. The counts stop there. */
  flaw: Flaw.nullable(),
  sealed: z.number(),
  unsealed: z.number(),
  expired: z.number(),
  erased: z.number(),
  /** Checkpoints from outside that the trail was held against. With none, a cut tail cannot be seen. */
  checkpoints: z.number(),
});
export type VerifyReport = z.infer<typeof VerifyReport>;

export const VerifyTrailRequest = z.strictObject({ checkpoints: z.array(Checkpoint).max(1000).default([]) });

/** One production run, or the production entries made from `from` through `to`. A date is a whole day in UTC. */
export const ExportRequest = z
  .strictObject({
    run: Text.optional(),
    from: Time.optional(),
    to: Time.optional(),
    format: z.enum(["jsonl", "csv"]).default("jsonl"),
  })
  .refine(({ run, from, to }) => (run ? !from && !to : from), "give either a run, or a range that has a start");
export type ExportRequest = z.infer<typeof ExportRequest>;

export const EraseRequest = z
  .strictObject({
    run: Text.optional(),
    row: z.strictObject({ table: Text, key: Row }).optional(),
    /** Text that names the person, such as an email address. */
    value: Text.trim().min(4).max(500).optional(),
    /** Kept for ever, so it names a request and not the person. */
    reason: Text.max(500),
    dryRun: z.boolean().default(false),
  })
  .refine(({ run, row, value }) => [run, row, value].filter(Boolean).length === 1, "give one of run, row and value");
export type EraseRequest = z.infer<typeof EraseRequest>;

export const EraseReport = z.object({
  dryRun: z.boolean(),
  runs: z.number(),
  /** The first hundred of them. */
  runIds: z.array(z.string()),
  /** Rows deleted or blanked, by what they hold. */
  removed: z.record(z.string(), z.number()),
  /** The erasure's own entry. Null in a dry run. */
  entry: z.number().nullable(),
});
export type EraseReport = z.infer<typeof EraseReport>;
