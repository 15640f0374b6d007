// What the API says of a run.
import { z } from "zod";
import { Time } from "../lib/time.js";
import { Call } from "../model/call.js";
import { RunChange } from "../model/change.js";
import { Decision } from "../model/decision.js";
import { Lookup, RunFacts } from "../model/evidence.js";
import { Message } from "../model/message.js";
import { Finding, Outcome, Verdict } from "../model/verdict.js";

export { Decision };

export const RunSummary = z.object({
  id: z.string(),
  scope: z.string(),
  agent: z.string(),
  agentVersion: z.string().nullable(),
  startedAt: Time,
  endedAt: Time,
  verdict: Outcome,
  silent: z.boolean(),
  revision: z.number().describe("0 until the run is first judged"),
  review: Decision.nullable().describe("The decision that stands"),
  reviewId: z.number().nullable().describe("Its id, which is that of its audit entry"),
  assignee: z.string().nullable().describe("The reviewer who is working on it"),
  cursor: z.string().describe("Lists the runs that come after this one"),
  suspect: z.boolean().describe("It has a finding of a stock or learned check"),
  spotCheck: z.boolean().describe("Nothing flagged it, and it was drawn at random for a review"),
  tools: z.array(z.string()),
  callCount: z.number(),
  changeCount: z.number(),
  rules: z.array(z.string()).describe("The rules that its findings name"),
  headline: z.string().nullable().describe("The first finding or reason, where the evidence is at hand"),
});
export type RunSummary = z.infer<typeof RunSummary>;

export const ListedSummary = RunSummary.extend({
  foundIn: z.string().optional().describe("Where it holds the value that was searched for"),
});
export type ListedSummary = z.infer<typeof ListedSummary>;

export const RunsPage = z.object({
  items: z.array(ListedSummary),
  next: z.string().nullable().describe("The `cursor` of the next page, or null on the last"),
  searched: z
    .object({ runs: z.number(), backTo: Time.nullable() })
    .optional()
    .describe("In a search for a value: how many runs this request read, and when the oldest of them started"),
});
export type RunsPage = z.infer<typeof RunsPage>;

export const Review = z.object({
  id: z.number(),
  at: Time,
  reviewer: z.string(),
  decision: Decision,
  revision: z.number(),
  note: z.string().nullable(),
  withdrawn: z
    .object({ at: Time, by: z.string(), note: z.string().nullable() })
    .nullable()
    .describe("Set once the decision was taken back"),
});
export type Review = z.infer<typeof Review>;

/** `verdict` is null once the entry's payload has expired or was erased. */
const Step = z.object({
  at: Time,
  verdict: Outcome.nullable(),
  findings: z.array(Finding),
  reasons: z.array(z.string()),
});
export type Step = z.infer<typeof Step>;

export const RunDetail = z.object({
  ...RunSummary.shape,
  ...Verdict.pick({ findings: true, reasons: true, notes: true, uncheckedCalls: true, brokenRules: true }).shape,
  rulesVersion: z.string().nullable(),
  evidence: z
    .enum(["judged", "live", "gone"])
    .describe("`live`: the calls and changes so far. `gone`: the evidence has expired or was erased"),
  ending: RunFacts.shape.ending.nullable(),
  schema: z.string().nullable().describe("The schema that its tables live in, where that is not `public`"),
  reply: z.string().nullable(),
  messages: z.array(Message).describe("The conversation, where it is kept"),
  messagesCut: z.boolean().describe("Some of the conversation was over a limit, and is missing"),
  traceIds: z.array(z.string()),
  calls: z.array(Call),
  changes: z.array(RunChange),
  lookups: z.array(Lookup),
  revisions: z.array(Step.extend({ revision: z.number(), rulesVersion: z.string().nullable() })),
  reviews: z.array(Review),
  verifySteps: z.array(Step),
});
export type RunDetail = z.infer<typeof RunDetail>;
