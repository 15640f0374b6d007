import { z } from "zod";
import { askApproval, decideApproval } from "../../approvals/approvals.js";
import type { ApprovalsContext } from "../../approvals/context.js";
import { ApprovalDecision, ApprovalDetail, ApprovalState, ApprovalSummary } from "../../approvals/schemas.js";
import { countWaiting, listApprovals } from "../../approvals/sql.js";
import { answerOf, awaitDecision, detailOf, requireApproval, summaryOf } from "../../approvals/views.js";
import { Approval, ApprovalRequest, GATE_ROUTE, MAX_APPROVAL_WAIT_MS } from "../../model/gate.js";
import { PRODUCTION } from "../../model/scope.js";
import { requireRun } from "../../runs/stored.js";
import { type AuthSettings, hasLogin } from "../access/settings.js";
import { cutPage, IdPageQuery, pageOf } from "../paging.js";
import { type Route, route } from "../route.js";

export const ApprovalsPage = pageOf(ApprovalSummary).extend({
  waiting: z.int().describe("How many are pending in all, whatever the filters"),
});
export type ApprovalsPage = z.infer<typeof ApprovalsPage>;

export const approvalRoutes = (approvals: ApprovalsContext, auth: AuthSettings): Route[] => {
  const { db } = approvals;
  return [
    route({
      method: "post",
      path: GATE_ROUTE.approvals,
      summary: "Ask a person to approve a call's dry run. The same request again gives the same approval",
      role: "ingest",
      body: ApprovalRequest,
      reply: Approval,
      handle: async ({ principal, body }) => answerOf(approvals, await askApproval(approvals, principal.name, body)),
    }),
    route({
      method: "get",
      path: `${GATE_ROUTE.approvals}/:id`,
      summary: "An approval's state, as soon as it is not pending or after `waitMs`",
      role: "ingest",
      query: z.object({ waitMs: z.coerce.number().min(0).default(0) }),
      reply: Approval,
      async handle({ params, query, request }) {
        const waitMs = Math.min(query.waitMs, MAX_APPROVAL_WAIT_MS);
        return answerOf(approvals, await awaitDecision(approvals, params.id, waitMs, () => !request.socket.destroyed));
      },
    }),
    route({
      method: "get",
      path: "/api/v1/approvals",
      summary: "Approvals, newest first",
      role: "viewer",
      query: IdPageQuery.extend({
        state: ApprovalState.optional(),
        agent: z.string().optional(),
        run: z.string().optional().describe("The id of a production run"),
      }),
      reply: ApprovalsPage,
      async handle({ query: { run, limit, ...filter } }) {
        const runPk = run === undefined ? undefined : (await requireRun(db, PRODUCTION, run)).pk;
        const { rows, next } = cutPage(await listApprovals(db, { ...filter, runPk, limit: limit + 1 }), limit);
        return { items: rows.map(summaryOf), next, waiting: (await countWaiting(db)).count };
      },
    }),
    route({
      method: "get",
      path: "/api/v1/approvals/:id",
      summary: "One approval, with the rows of its dry run",
      role: "viewer",
      reply: ApprovalDetail,
      handle: async ({ params }) => detailOf(db, await requireApproval(db, params.id)),
    }),
    route({
      method: "post",
      path: "/api/v1/approvals/:id/decision",
      summary: "Approve or decline. 409, naming the first decision, where there is one or the time is over",
      role: "approver",
      body: ApprovalDecision,
      reply: ApprovalDetail,
      async handle({ principal: { name }, params, body }) {
        const decider = { name, mayBeOwn: !hasLogin(auth) };
        return detailOf(db, await decideApproval(approvals, params.id ?? "", decider, body));
      },
    }),
  ];
};
