// The shape of a *.test.yaml file.

import { z } from "zod";
import { Json, Row } from "../lib/json.js";
import { ColumnType } from "../model/column-type.js";
import { Evidence } from "../model/evidence.js";
import { Expectation } from "../model/expectation.js";
import { Message } from "../model/message.js";
import { Finding, Outcome } from "../model/verdict.js";

const CaseWrite = z
  .strictObject({
    insert: z.string(),
    update: z.string(),
    delete: z.string(),
    row: Row.describe("The inserted row."),
    key: Row.describe("The row to update or delete."),
    set: Row.describe("The columns that an update changes."),
  })
  .partial();
export type CaseWrite = z.infer<typeof CaseWrite>;

const CaseCall = z.strictObject({
  tool: z.string(),
  args: Json.default({}),
  result: Json.default({}),
  error: z.string().optional().describe("Makes it a failed call."),
  writes: z.array(CaseWrite).default([]).describe("What the database committed."),
});

const CaseType = z.union([
  z.string().describe("As `pg_type` names it, such as uuid, numeric or int4[]."),
  z.array(z.string()).describe("An enum's values, in their order."),
  ColumnType,
]);
export type CaseType = z.infer<typeof CaseType>;

const Setting = z
  .strictObject({
    agent: z.string(),
    now: z.iso.datetime({ offset: true }).describe("When the run took place."),
    rows: z.record(z.string(), z.array(Row)).describe("Each table's rows at the run's start."),
    keys: z.record(z.string(), z.array(z.string()).min(1)).describe("Each table's key columns. The default is id."),
    columns: z.record(z.string(), z.record(z.string(), CaseType)).describe("Types, by table and column."),
  })
  .partial();

const Case = Setting.extend({
  name: z.string(),
  calls: z.array(CaseCall).default([]),
  messages: z
    .array(z.strictObject({ ...Message.shape, afterCalls: Message.shape.afterCalls.default(0) }))
    .optional()
    .describe("The conversation. `afterCalls` is the number of calls that came before a message."),
  reply: z.string().optional(),
  expectation: Expectation.optional(),
  evidence: Evidence.optional().describe("A stored run, in place of `calls`."),
  verdict: z
    .union([Outcome, z.array(Outcome).min(1)])
    .optional()
    .describe("The verdict, or a list of those that are right. A case with `findings` may leave it out."),
  only: z.array(z.string()).min(1).optional().describe("The rules that `findings` speaks of. The default is all."),
  findings: z
    .array(z.union([z.string(), Finding.partial().strict()]))
    .optional()
    .describe("Every finding: its rule's id, or some of its fields."),
}).refine(({ verdict, findings }) => verdict !== undefined || findings !== undefined, {
  message: "a case needs `verdict` or `findings`",
});
export type Case = z.infer<typeof Case>;

export const CaseDocument = Setting.extend({
  rules: z.string().optional().describe("The rule file or folder to test, relative to this file."),
  cases: z.array(Case).min(1),
});
export type CaseDocument = z.infer<typeof CaseDocument>;
