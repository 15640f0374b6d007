import { z } from "zod";
import { SCOPE_HEADER } from "../../model/protocol.js";
import { VerifyReply, VerifyRequest } from "../../model/requests.js";
import { rejudge } from "../../runs/rejudge.js";
import { verifyRun } from "../../runs/verify.js";
import { type Route, route } from "../route.js";

export const routes: Route[] = [
  route({
    method: "post",
    path: "/api/v1/verify",
    summary: "Fence and judge a run as if it ended now. It is recorded in the audit trail, and never alerts",
    role: "ingest",
    body: VerifyRequest,
    reply: VerifyReply,
    handle: async ({ monitor, request, body }) =>
      verifyRun(monitor, await monitor.scopeOf(request.get(SCOPE_HEADER)), body),
  }),
  route({
    method: "post",
    path: "/api/v1/rejudge",
    summary: "Judge one page of stored runs again by the rules now in force. It never alerts",
    role: "admin",
    body: z.object({ since: z.iso.datetime({ offset: true }), cursor: z.int().min(0).default(0) }),
    reply: z.object({ judged: z.number(), revised: z.number(), skipped: z.number(), next: z.number().nullable() }),
    handle: ({ monitor, principal, body }) => rejudge(monitor, principal.name, new Date(body.since), body.cursor),
  }),
];
