import { z } from "zod";
import { HttpError } from "../../lib/errors.js";
import { BulkReview, ReviewsReply, Ruling, review, Seen } from "../../reviews/review.js";
import { undoOfRun } from "../../reviews/undo.js";
import type { RunsContext } from "../../runs/context.js";
import { RunDetail } from "../../runs/replies.js";
import { requireRun } from "../../runs/stored.js";
import type { Db } from "../../store/db.js";
import { ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";
import { detailOf } from "../run-detail.js";

export const UndoReply = z.object({ sql: z.string() });
export type UndoReply = z.infer<typeof UndoReply>;

export const reviewRoutes = (db: Db, runs: RunsContext): Route[] => [
  route({
    method: "post",
    path: "/api/v1/runs/:id/reviews",
    summary: "Review a run. A later review takes its place, and both stay on record",
    role: "reviewer",
    query: ScopeQuery,
    body: Ruling.extend({ revision: Seen }),
    reply: RunDetail,
    async handle({ principal, params, query: { scope }, body: { revision, ...ruling } }) {
      const { id } = await requireRun(db, scope, params.id);
      const { skipped } = await review(db, scope, principal.name, { ...ruling, runs: [{ id, revision }] });
      if (skipped[0]) throw new HttpError(409, skipped[0].reason);
      return detailOf(runs, await requireRun(db, scope, id));
    },
  }),
  route({
    method: "post",
    path: "/api/v1/reviews",
    summary: "Give many runs one decision. Those that cannot be reviewed are listed with the reason",
    role: "reviewer",
    query: ScopeQuery,
    body: BulkReview,
    reply: ReviewsReply,
    handle: ({ principal, query, body }) => review(db, query.scope, principal.name, body),
  }),
  route({
    method: "get",
    path: "/api/v1/runs/:id/undo",
    summary: "Draft the SQL that undoes a run. 409 until a reviewer has confirmed it, 400 where it cannot be undone",
    role: "reviewer",
    query: ScopeQuery.extend({
      rows: z.enum(["all", "findings"]).default("all").describe("`findings`: only the rows that failing findings name"),
    }),
    reply: UndoReply,
    handle: async ({ params, query }) => ({
      sql: await undoOfRun(db, query.scope, params.id ?? "", query.rows === "findings"),
    }),
  }),
];
