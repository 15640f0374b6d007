import { z } from "zod";
import { ColumnTypes } from "../../model/column-type.js";
import { Lookup, LookupRequest } from "../../model/evidence.js";
import type { RunsContext } from "../../runs/context.js";
import { knownTools } from "../../runs/known-tools.js";
import { lookUpFor } from "../../runs/rejudge.js";
import { LATE_MS, PipelineStatus, readPipelineStatus, stallOf } from "../../runs/status.js";
import { requireJudgement, requireRun } from "../../runs/stored.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

export const PipelineReply = PipelineStatus.extend({
  stall: z.string().nullable().describe("What is wrong, where work is stuck or has waited for 30 seconds"),
});
export type PipelineReply = z.infer<typeof PipelineReply>;

export const pipelineRoutes = (runs: RunsContext): Route[] => [
  route({
    method: "get",
    path: "/api/v1/pipeline",
    summary: "How much evidence waits to be judged, for how long, and what is stuck",
    role: "viewer",
    reply: PipelineReply,
    async handle() {
      const status = await readPipelineStatus(runs.db);
      return { ...status, stall: stallOf(status, LATE_MS) ?? null };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/tools",
    summary: "The tools that production agents have called, each with every argument that it has had",
    role: "viewer",
    reply: z.object({ items: z.array(z.object({ tool: z.string(), arguments: z.array(z.string()) })) }),
    handle: async () => ({
      items: [...(await knownTools(runs.db))].map(([tool, names]) => ({ tool, arguments: names })),
    }),
  }),
  route({
    method: "post",
    path: "/api/v1/runs/:id/lookups",
    summary: "Read watched rows as of a stored run. Where the journal cannot tell, they are today's, and approximate",
    // It reads any row of a watched table, which no other route does.
    role: "admin",
    query: ScopeQuery,
    body: z.object({ requests: z.array(LookupRequest).max(2000) }),
    reply: z.object({
      lookups: z.array(Lookup.extend({ approximate: z.boolean().optional() })),
      columns: ColumnTypes.optional(),
    }),
    async handle({ params, query, body }) {
      const run = await requireRun(runs.db, query.scope, params.id);
      const { evidence } = await requireJudgement(runs.db, run);
      return lookUpFor(runs, run, evidence, body.requests);
    },
  }),
];
