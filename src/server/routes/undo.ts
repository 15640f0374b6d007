import { z } from "zod";
import { undoOfRun } from "../../capture/undo-run.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";

export const UndoReply = z.object({ sql: z.string() });
export type UndoReply = z.infer<typeof UndoReply>;

export const routes: Route[] = [
  route({
    method: "get",
    path: "/api/v1/runs/:id/undo",
    summary: "Draft the SQL that undoes a run. 409 until a reviewer has confirmed it, 400 where it cannot be undone",
    role: "reviewer",
    query: ScopeQuery.extend({
      rows: z.enum(["all", "findings"]).default("all").describe("`findings`: only the rows that failing findings name"),
    }),
    reply: UndoReply,
    handle: async ({ monitor, params, query }) => ({
      sql: await undoOfRun(monitor.db, query.scope, params.id ?? "", query.rows === "findings"),
    }),
  }),
];
