import { z } from "zod";
import { Json, Row } from "../lib/json.js";
import { Call } from "./call.js";
import { Op, RunChange } from "./change.js";
import { ColumnTypes } from "./column-type.js";
import { Expectation } from "./expectation.js";
import { Message } from "./message.js";
import { StockRecord } from "./suspect.js";

/** Asks for the rows in which every named column equals one of its listed values. */
export const LookupRequest = z.object({
  table: z.string(),
  where: z.record(z.string(), z.array(Json)),
  /** `end` is the run's last commit. `latest` is that or its last span, whichever came later. */
  at: z.enum(["start", "end", "latest"]),
});
export type LookupRequest = z.infer<typeof LookupRequest>;

/** A request with its rows in key order, or with the reason why they cannot be known. */
export const Lookup = LookupRequest.extend({ rows: z.array(Row).optional(), error: z.string().optional() });
export type Lookup = z.infer<typeof Lookup>;

/** What capture could have seen of a run. Outside of it, absence proves nothing. */
export const Coverage = z.object({
  /** Tables whose every marked write is seen. A recorded run has "all". */
  tables: z.union([z.literal("all"), z.array(z.string())]),
  /** Every commit before this time has been seen: the time of the fence. */
  seenThroughMs: z.number(),
  /** Tools of this run that have been seen with a marker at some time. */
  markedTools: z.array(z.string()),
  /** Why changes may be missing: a capture gap, a snapshot that never came. Each is a sentence. */
  gaps: z.array(z.string()),
  /** Tables that should have been watched during the run and were not, such as new ones. */
  unwatched: z.array(z.string()).optional(),
  /** By tool, every argument that a call of it has ever had, as a dotted path that passes through lists. */
  arguments: z.record(z.string(), z.array(z.string())).optional(),
});
export type Coverage = z.infer<typeof Coverage>;

export const RunFacts = z.object({
  id: z.string(),
  agent: z.string(),
  agentVersion: z.string().optional(),
  /** The schema that its tables live in, where that is not `public`. They are named without it. */
  schema: z.string().optional(),
  startMs: z.number(),
  endMs: z.number(),
  /** `signalled`: the agent said that it was done. `assumed`: it went quiet. */
  ending: z.enum(["open", "signalled", "assumed"]),
  /** The run itself ended with an error. */
  failed: z.boolean(),
  /** What the agent said last. */
  reply: z.string().optional(),
  /** Each time that `verify()` found writes missing: how many calls had been made, and whose writes those were. */
  toldOfMissing: z.array(z.object({ afterCalls: z.number(), calls: z.array(z.string()) })).optional(),
  /** Calls that the end signal lists and whose spans never came. */
  missingCalls: z.array(z.string()).optional(),
});
export type RunFacts = z.infer<typeof RunFacts>;

/** How many rows of one table one call wrote. */
export const ChangeCount = z.object({ call: z.string().nullable(), table: z.string(), op: Op, rows: z.number() });
export type ChangeCount = z.infer<typeof ChangeCount>;

/** All that a verdict rests on. With the same rules it gives the same verdict, at any time. */
export const Evidence = z.object({
  run: RunFacts,
  /** In start order. */
  calls: z.array(Call),
  /** In commit order. */
  changes: z.array(RunChange),
  lookups: z.array(Lookup),
  expectation: Expectation.optional(),
  coverage: Coverage,
  /** The types of the tables that the run changed or looked up. Without them, values compare by their looks. */
  columns: ColumnTypes.optional(),
  /** What the watched database once had and has no more, since it was renamed or dropped. */
  lost: z.object({ tables: z.array(z.string()), columns: z.record(z.string(), z.array(z.string())) }).optional(),
  /** The conversation, where it is kept. */
  messages: z.array(Message).optional(),
  /** Some of the conversation was over a limit, and is missing. */
  messagesCut: z.boolean().optional(),
  /** In place of `changes`, where the run has too many to judge. */
  changeCounts: z.array(ChangeCount).optional(),
  stock: StockRecord.optional(),
});
export type Evidence = z.infer<typeof Evidence>;
