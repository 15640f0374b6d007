// The gate's protocol: between an agent's process and its database, and between that process and the monitor.
//
// A gated call is one transaction on one connection:
//   1. BEGIN, then GATE_SQL.open.
//   2. The tool's statements. Each changed row arrives as an INFO notice with the SQLSTATE IMAGE_SQLSTATE.
//   3. GATE_SQL.settle, then the judging, with the lookups that it asks for.
//   4. GATE_SQL.commit, or ROLLBACK.
// Where a person must approve, step 4 is ROLLBACK. Once they have, the steps run again with GATE_SQL.claim before
// step 4, and the transaction commits only if its `digest` is the approved one.
import { z } from "zod";
import { Json } from "../lib/json.js";
import { Call } from "./call.js";
import { Op, RowChange, RunChange } from "./change.js";
import { ColumnTypes } from "./column-type.js";
import { LookupRequest } from "./evidence.js";
import { Finding } from "./finding.js";
import { Message } from "./message.js";
import { SpanId, TraceId } from "./requests.js";

/** Raised when the database's functions and an older SDK could no longer understand each other. */
export const GATE_PROTOCOL = 1;
/** One for a database, shared by its sources. No source's own schema has two underscores there. */
export const GATE_SCHEMA = "writewatch__gate";

/** Transaction-local settings, so that a savepoint's rollback takes them back and a pooler never passes them on. */
export const GATE_SETTING = {
  /** "on" in a gated transaction. The triggers do not fire without it. */
  on: "writewatch.gate",
  /** How many rows have changed. */
  count: "writewatch.gate_count",
  /** How many have been judged. */
  judged: "writewatch.gate_judged",
} as const;

export const IMAGE_SQLSTATE = "WW001";
/** Rows past this many are counted and not sent, and the call cannot be judged. */
export const MAX_GATED_ROWS = 50_000;
/** Postgres runs a WITH HOLD cursor last of all at COMMIT. This one raises unless the gate is on and all is judged. */
export const GUARD_CURSOR = "writewatch_guard";

/** `open`, `settle` and `commit` have several statements and no parameters: send each as one simple query. */
export const GATE_SQL = {
  /** Fails with SQLSTATE 3F000 or 42883 where the database is not set up for the gate. */
  open: `SET LOCAL ${GATE_SETTING.on} = 'on'; DECLARE ${GUARD_CURSOR} CURSOR WITH HOLD FOR SELECT ${GATE_SCHEMA}.guard()`,
  /** Fires deferred triggers, and gives one text: a Settled. A caller that keeps layouts by stamp may ask for none. */
  settle: (layouts: boolean): string => `SET CONSTRAINTS ALL IMMEDIATE; SELECT ${GATE_SCHEMA}.settle(${layouts})`,
  /** The cursor outlives the commit, and behind a pooler only this same message is sure to reach it. */
  commit: (count: number): string => `SET LOCAL ${GATE_SETTING.judged} = '${count}'; COMMIT; CLOSE ${GUARD_CURSOR}`,
  /** $1 is a JSON list of `{schema, name, where}`, and $2 whether to send layouts. Gives one text: a list of Found. */
  lookUp: `SELECT ${GATE_SCHEMA}.look_up($1::text, $2::boolean)`,
  /**
   * Inserts $1 under a unique key in the gated transaction itself, so it is used up exactly when the change commits.
   * Gives false if it has been used, after waiting for any open transaction that has claimed it. Claim the approval's
   * id, and also the call's `once` token where it has one.
   */
  claim: `SELECT ${GATE_SCHEMA}.claim($1::text)`,
  /** Whether $1 has been claimed by a transaction that committed. */
  isUsed: `SELECT ${GATE_SCHEMA}.is_used($1::text)`,
} as const;

/**
 * The message of an image's notice, as JSON. A rollback to a savepoint leaves stale ones, so only the latest of each
 * number counts, up to Settled's `count`.
 */
export const Image = z.object({
  n: z.int().min(1),
  /** The oid of the table or partition. */
  relation: z.int(),
  op: Op.exclude(["truncate"]),
  /** The row cast to text. Both are null where the role may not read the table, or the row is too large. */
  before: z.string().nullable(),
  after: z.string().nullable(),
});
export type Image = z.infer<typeof Image>;

/** How to read the rows of a table or partition. It comes from the gated transaction, so it is never out of date. */
export const Layout = z.object({
  key: z.array(z.string()).nullable(),
  partitionColumns: z.array(z.string()),
  columns: z.array(
    z.object({
      name: z.string(),
      /** Of its type with domains taken off; for an array, of its element. */
      oid: z.int(),
      array: z.boolean(),
      /** GENERATED ALWAYS AS an expression. Capture leaves such a column out, so the gate does too. */
      computed: z.boolean(),
      /** Its default is new each time: a sequence, a random value, or a time ahead. */
      minted: z.boolean(),
      /** The `[table, column]` of each foreign key that it is part of. */
      references: z.array(z.tuple([z.string(), z.string()])),
    }),
  ),
});
export type Layout = z.infer<typeof Layout>;

/** `stamp` changes whenever the relation's columns do. */
const Described = z.object({ stamp: z.string(), layout: Layout.nullish() });
export type Described = z.infer<typeof Described>;

export const Settled = z.object({
  protocol: z.int(),
  /** The gate is still on, and its cursor is still there. */
  intact: z.boolean(),
  count: z.int(),
  /** The transaction's start and the present, by the database's clock. */
  startMs: z.number(),
  nowMs: z.number(),
  /** Every relation that the transaction has locked for writing. So a table with no triggers is noticed too. */
  relations: z.array(
    Described.extend({
      oid: z.int(),
      /** As changes name it. */
      table: z.string(),
      /** `unwatched`: it lacks the gate's trigger. `altered`: it was truncated, altered, dropped or locked as if for that. */
      fault: z.enum(["unwatched", "altered"]).nullable(),
    }),
  ),
});
export type Settled = z.infer<typeof Settled>;

/** One lookup's rows, each cast to text, in key order. */
export const Found = z.union([Described.extend({ rows: z.array(z.string()) }), z.object({ error: z.string() })]);
export type Found = z.infer<typeof Found>;

/** Every route takes the role `ingest`. */
export const GATE_ROUTE = {
  rules: "/api/v1/gate/rules",
  earlier: "/api/v1/gate/earlier",
  judge: "/api/v1/gate/judge",
  classify: "/api/v1/gate/classify",
  approvals: "/api/v1/gate/approvals",
} as const;

/** GET rules?agent=. It has an ETag of its whole body, and answers 304 to If-None-Match. */
export const GateRules = z.object({
  version: z.string(),
  files: z.array(z.object({ path: z.string(), text: z.string() })),
  /** Of the tables of the agent's sources, named as changes name them. A name with two sets of types is left out. */
  columns: ColumnTypes,
  /** By tool, every argument that a call of this agent's has had. A tool with too many is left out. */
  arguments: z.record(z.string(), z.array(z.string())),
});
export type GateRules = z.infer<typeof GateRules>;
export type GateFacts = Pick<GateRules, "columns" | "arguments">;

/** GET earlier?agent=&run=: the span ids of the calls that the monitor has of a run. None for a run that it does not know. */
export const EarlierCalls = z.object({ calls: z.array(z.string()) });
export type EarlierCalls = z.infer<typeof EarlierCalls>;

/** POST judge, for an SDK that has no engine. The monitor keeps nothing of it. */
export const GateJudgeRequest = z.object({
  run: z.object({
    id: z.string(),
    agent: z.string(),
    agentVersion: z.string().optional(),
    schema: z.string().optional(),
    startMs: z.number(),
    /** It made calls in another process: `earlier` lacks some of its EarlierCalls. */
    resumed: z.boolean().optional(),
  }),
  /** The run's calls that have ended, in start order. `marked` is true only of gated ones, whose changes are here. */
  earlier: z.object({ calls: z.array(Call), changes: z.array(RunChange) }),
  /** As one that succeeded, with its result as the tool gave it. */
  call: Call,
  messages: z.array(Message).optional(),
  /** The message of each image's notice, in the order of arrival. */
  images: z.array(z.string()),
  /** What `GATE_SQL.settle(true)` gave. */
  settled: z.string(),
  /** Each earlier round's `lookup.requests`, with the text that its SQL gave. */
  lookups: z.array(z.object({ requests: z.array(LookupRequest), answer: z.string() })).default([]),
  /** More columns whose values differ from one try to the next, as `table.column`. */
  generated: z.array(z.string()).default([]),
});
export type GateJudgeRequest = z.infer<typeof GateJudgeRequest>;

/** A rule's request for consent. That of a tool has the rule `tool`. */
export const ApprovalReason = z.object({ rule: z.string().max(500), message: z.string().max(5000) });
export type ApprovalReason = z.infer<typeof ApprovalReason>;

export const GateJudgeReply = z.object({
  outcome: z.enum(["allow", "block", "inconclusive"]),
  /** The result says that the call failed or paused. Roll back and hand the result on, whatever else is here. */
  failed: z.boolean().optional(),
  /** If this is there, the rest is not final. Run it on the gated connection, add it to `lookups`, and ask again. */
  lookup: z.object({ requests: z.array(LookupRequest), sql: z.string(), params: z.array(Json) }).optional(),
  findings: z.array(Finding),
  /** What rules on trial would have blocked it for, each with `shadow: true`. They go on an allowed call's span. */
  wouldBlock: z.array(Finding),
  /** Unless this is empty, the call must not commit without consent, even where the tool fails open. */
  approvals: z.array(ApprovalReason),
  reasons: z.array(z.string()),
  /** Worded for a model. Empty where the call is allowed. */
  message: z.string(),
  /** The call's own. After its commit, add them to `earlier`. */
  changes: z.array(RunChange),
  /** Whether `changes` are all that it did. If not, nobody can approve it. */
  complete: z.boolean(),
  /** Of the changes with generated values masked: equal for two tries that make the same change. */
  digest: z.string(),
  /** For GATE_SQL.commit. */
  count: z.int(),
});
export type GateJudgeReply = z.infer<typeof GateJudgeReply>;

/** POST classify. The reply is `{class, by, advice}`, or null for a call that met no error. */
export const ClassifyRequest = z.object({ agent: z.string(), call: Call });

export const MAX_APPROVAL_ROWS = 1000;

/**
 * POST approvals answers with the newest Approval of this agent and key, whatever its state. It makes one only where
 * there is none, or where the newest is the one that `replaces` names. So any number of tries ask a person once.
 */
export const ApprovalRequest = z.object({
  /** A SHA-256 of what makes the call the same one after a restart, together with its changes' digest. */
  key: z.string().regex(/^[0-9a-f]{64}$/, "expected 64 hex digits"),
  /** An approval that is used up or over. */
  replaces: z.string().max(100).optional(),
  agent: z.string().min(1).max(200),
  runId: z.string().max(1000).optional(),
  traceId: TraceId,
  spanId: SpanId,
  tool: z.string().min(1).max(200),
  args: Json.optional(),
  reasons: z.array(ApprovalReason).min(1).max(100),
  /** From the dry run, not yet redacted. */
  changes: z.array(RowChange).max(MAX_APPROVAL_ROWS),
  /** The monitor's own limit holds if it is shorter. */
  expiresInMs: z.int().min(1).optional(),
});
export type ApprovalRequest = z.infer<typeof ApprovalRequest>;

export const MAX_APPROVAL_WAIT_MS = 25_000;

/** GET approvals/:id?waitMs= answers as soon as it is not pending, or after that long. */
export const Approval = z.object({
  id: z.string(),
  /** Past `expiresAtMs`, one that was pending or approved is `expired`. */
  state: z.enum(["pending", "approved", "declined", "expired"]),
  expiresAtMs: z.number(),
  /** Its page in the console. */
  url: z.string().optional(),
  /** Who decided, and what they wrote. */
  by: z.string().optional(),
  note: z.string().optional(),
});
export type Approval = z.infer<typeof Approval>;
