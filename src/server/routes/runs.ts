import { z } from "zod";
import { Time } from "../../lib/time.js";
import { Judgement, Outcome } from "../../model/verdict.js";
import type { RunsContext } from "../../runs/context.js";
import { Decision, RunDetail, RunSummary, RunsPage } from "../../runs/replies.js";
import { listCallers } from "../../runs/rollups/called.js";
import { namesInUse } from "../../runs/sql/lists.js";
import { requireJudgement, requireRun, summarise } from "../../runs/stored.js";
import { searchValue } from "../../runs/value-search.js";
import type { Db } from "../../store/db.js";
import { cutPage, Limit, ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";
import { detailOf } from "../run-detail.js";

const When = Time.transform((text) => new Date(text)).optional();

const RunsQuery = ScopeQuery.extend({
  verdict: z
    .enum([...Outcome.options, "judged", "unjudged"])
    .optional()
    .describe("`judged` is all but pending, and `unjudged` is inconclusive or unchecked"),
  silent: z.stringbool().optional(),
  suspect: z.stringbool().optional().describe("It has a finding of a stock or learned check"),
  spotCheck: z.stringbool().optional().describe("It was drawn for a spot check. With `review=open`: those that wait"),
  review: z
    .enum(["open", "any", "wrong", "standing", ...Decision.options])
    .optional()
    .describe(
      "`open` is the review queue: failed, inconclusive or suspect, and not reviewed. `any` is every reviewed run, `wrong` is confirmed or fixed, and `standing` is all but false alarms",
    ),
  agent: z.string().optional(),
  rule: z.string().optional().describe("A finding names this rule"),
  ruleVersion: z.string().optional().describe("That rule had this version"),
  tool: z.string().optional().describe("A finding names this tool"),
  failing: z.stringbool().optional().describe("`rule` and `tool` match only findings that fail the run"),
  called: z.string().optional().describe("It called this tool"),
  incident: z.coerce.number().int().min(1).optional().describe("It is or was in this incident"),
  assigned: z.enum(["me", "nobody"]).optional(),
  calls: z
    .enum(["blocked", "would_block", "recoverable", "unrecovered"])
    .optional()
    .describe(
      "It has a call that the gate blocked or would have, a recoverable error, or one that stayed an error. `tool` then names that call's",
    ),
  from: When.describe("Started at or after this time"),
  to: When.describe("Started before this time"),
  q: z
    .string()
    .trim()
    .max(500)
    .optional()
    .describe("The start of a run's id, a trace id, or part of the name of its agent or of a finding's rule or tool"),
  value: z
    .string()
    .trim()
    .max(500)
    .optional()
    .describe("A value in its arguments or rows. A page may be short or empty, and still have a `next`"),
  limit: Limit,
  cursor: z
    .string()
    .regex(/^-?\d{1,18}_\d{1,18}$/, "expected the `next` of an earlier page")
    .optional(),
});

const RevisionQuery = ScopeQuery.extend({
  revision: z.coerce.number().int().min(1).optional().describe("The latest by default"),
});

export const runRoutes = (db: Db, runs: RunsContext): Route[] => [
  route({
    method: "get",
    path: "/api/v1/runs",
    summary: "List runs, newest first",
    role: "viewer",
    query: RunsQuery,
    reply: RunsPage,
    async handle({ principal, query: { value, limit, assigned, ...given } }) {
      const filter = { ...given, assignee: assigned && (assigned === "me" ? principal.name : null) };
      if (!value) {
        const { rows, next } = cutPage(await listCallers(db, filter, limit + 1), limit);
        return { items: await summarise(db, rows), next };
      }
      const { found, through, runsRead, more } = await searchValue(db, filter, value, limit);
      const summaries = await summarise(
        db,
        found.map(({ run }) => run),
      );
      return {
        items: summaries.map((summary, index) => ({ ...summary, foundIn: found[index]?.foundIn })),
        next: (more && through?.cursor) || null,
        searched: { runs: runsRead, backTo: through?.startedAt.toISOString() ?? null },
      };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/runs/:id/summary",
    summary: "A run as lists have it, which is cheap to ask for however large the run is",
    role: "viewer",
    query: ScopeQuery,
    reply: RunSummary,
    handle: async ({ params, query }) =>
      (await summarise(db, [await requireRun(db, query.scope, params.id)]))[0] as RunSummary,
  }),
  route({
    method: "get",
    path: "/api/v1/runs/:id",
    summary: "A run: its calls, changes, findings, revisions and reviews. A merged run gives the one it became",
    role: "viewer",
    query: RevisionQuery,
    reply: RunDetail,
    handle: async ({ params, query }) => detailOf(runs, await requireRun(db, query.scope, params.id), query.revision),
  }),
  route({
    method: "get",
    path: "/api/v1/runs/:id/evidence",
    summary: "A verdict with all the evidence that it rests on. 410 once that has expired or was erased",
    role: "viewer",
    query: RevisionQuery,
    reply: Judgement,
    handle: async ({ params, query }) =>
      requireJudgement(db, await requireRun(db, query.scope, params.id), query.revision),
  }),
  route({
    method: "get",
    path: "/api/v1/run-filters",
    summary: "The agents, rules and tools that runs can be filtered by",
    role: "viewer",
    query: ScopeQuery,
    reply: z.object({ agents: z.array(z.string()), rules: z.array(z.string()), tools: z.array(z.string()) }),
    handle: ({ query }) => namesInUse(db, query.scope),
  }),
];
