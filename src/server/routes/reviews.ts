import { z } from "zod";
import { HttpError } from "../../lib/errors.js";
import { assign, release } from "../../reviews/assignments.js";
import { review } from "../../reviews/review.js";
import {
  Assignment,
  AssignmentReply,
  BulkReview,
  IncidentToReview,
  Release,
  ReviewsReply,
  Ruling,
  Seen,
  Withdrawal,
  WithdrawalReply,
} from "../../reviews/schemas.js";
import { runsOfIncident } from "../../reviews/sql.js";
import { undoOfRun } from "../../reviews/undo.js";
import { type WithdrawalContext, withdraw } from "../../reviews/withdraw.js";
import type { RunsContext } from "../../runs/context.js";
import { RunDetail } from "../../runs/replies.js";
import { requireRun } from "../../runs/stored.js";
import type { Db } from "../../store/db.js";
import { idOf, ScopeQuery } from "../paging.js";
import { type Route, route } from "../route.js";
import { detailOf } from "../run-detail.js";

export const UndoReply = z.object({ sql: z.string() });
export type UndoReply = z.infer<typeof UndoReply>;

export const reviewRoutes = (db: Db, runs: RunsContext, withdrawals: WithdrawalContext): Route[] => [
  route({
    method: "post",
    path: "/api/v1/runs/:id/reviews",
    summary: "Review a run. A later review takes its place, and both stay on record",
    role: "reviewer",
    query: ScopeQuery,
    body: Ruling.extend(Seen.shape),
    reply: RunDetail,
    async handle({ principal, params, query: { scope }, body: { revision, replaces, ...ruling } }) {
      const { id } = await requireRun(db, scope, params.id);
      const { skipped } = await review(db, scope, principal.name, { ...ruling, runs: [{ id, revision, replaces }] });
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
    method: "post",
    path: "/api/v1/reviews/withdrawals",
    summary: "Take decisions back. They stay on record, and their runs return to the queue and to their incidents",
    role: "reviewer",
    query: ScopeQuery,
    body: Withdrawal,
    reply: WithdrawalReply,
    handle: ({ principal, query, body }) => withdraw(withdrawals, query.scope, principal.name, body),
  }),
  route({
    method: "get",
    path: "/api/v1/incidents/:id/to-review",
    summary: "An incident's newest 5,000 open runs, with their revisions and what else a decision on each would settle",
    role: "viewer",
    reply: IncidentToReview,
    handle: async ({ params }) => ({ runs: await runsOfIncident(db, idOf(params.id, "incident")) }),
  }),
  route({
    method: "post",
    path: "/api/v1/assignments",
    summary: "Take waiting runs for 24 hours, or until they are decided. Those that somebody else has are left to them",
    role: "reviewer",
    query: ScopeQuery,
    body: Assignment,
    reply: AssignmentReply,
    handle: ({ principal, query, body }) => assign(db, query.scope, principal.name, body),
  }),
  route({
    method: "post",
    path: "/api/v1/assignments/releases",
    summary: "Give up runs that the caller has taken",
    role: "reviewer",
    query: ScopeQuery,
    body: Release,
    reply: z.object({ released: z.array(z.string()) }),
    handle: async ({ principal, query, body }) => ({ released: await release(db, query.scope, principal.name, body) }),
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
