// The formats of a pack: domains, tasks and recorded runs.
import { z } from "zod";
import { Json, Row } from "../lib/json.js";
import { RowChange } from "../model/change.js";
import { Message } from "../model/message.js";

export const PackTable = z.object({
  key: z.array(z.string()).min(1),
  ignore: z.array(z.string()).default([]),
  rows: z.array(Row).default([]),
  /** A JSON Schema of one row. */
  schema: Row.nullish(),
});
export type PackTable = z.infer<typeof PackTable>;

export const Domain = z.object({
  domain: z.string().optional(),
  scenario: z.string().optional(),
  instructions: z.string().default(""),
  policies: z.array(z.object({ name: z.string(), text: z.string() })).default([]),
  tools: z
    .array(z.object({ name: z.string(), description: z.string().nullish(), inputSchema: Row.optional() }))
    .default([]),
  tables: z.record(z.string(), PackTable),
});
export type Domain = z.infer<typeof Domain>;

export const Task = z.object({
  id: z.string(),
  domain: z.string(),
  query: z.string().nullish(),
  userContext: z.string().nullish(),
  rubrics: z.array(Json).nullish(),
  /** Upserted over the domain's rows, they give the starting state. */
  rows: z.record(z.string(), z.array(Row)).default({}),
  expected: z.array(RowChange).nullish(),
  goldenHash: z.string().nullish(),
});
export type Task = z.infer<typeof Task>;

export const RecordedCall = z.object({
  tool: z.string(),
  args: Json.optional(),
  ok: z.boolean(),
  result: Json.optional(),
  error: Json.optional(),
  changes: z.array(RowChange).default([]),
});
export type RecordedCall = z.infer<typeof RecordedCall>;

export const RecordedRun = z.object({
  id: z.string(),
  task: z.string(),
  domain: z.string().optional(),
  kind: z.string().nullish(),
  calls: z.array(RecordedCall),
  reply: z.string().nullish(),
  messages: z.array(Message).nullish(),
  /** It was played where row changes cannot be seen, so that its calls have none says nothing. */
  effectsHidden: z.boolean().optional(),
  official: z.object({ pass: z.boolean(), diff: Json.optional() }).nullish(),
});
export type RecordedRun = z.infer<typeof RecordedRun>;
