import { z } from "zod";
import type { Intake } from "../../intake/intake.js";
import { SCOPE_HEADER } from "../../model/protocol.js";
import { VerifyReply, VerifyRequest } from "../../model/requests.js";
import type { Redactor } from "../../redaction/redact.js";
import type { RunsContext } from "../../runs/context.js";
import { rejudge } from "../../runs/rejudge.js";
import { verifyRun } from "../../runs/verify.js";
import { type Route, route } from "../route.js";

/** `storedRuns` is the context in which history is judged again. */
export const judgingRoutes = (
  runs: RunsContext,
  storedRuns: RunsContext,
  intake: Intake,
  redactor: Redactor,
): Route[] => [
  route({
    method: "post",
    path: "/api/v1/verify",
    summary: "Fence and judge a run as if it ended now. It is recorded in the audit trail, and never alerts",
    role: "ingest",
    body: VerifyRequest,
    reply: VerifyReply,
    handle: async ({ request, body }) =>
      verifyRun(
        runs,
        await intake.scopeOf(request.get(SCOPE_HEADER)),
        redactor.verifyRequest({ ...body, messages: intake.settings.messages ? body.messages : undefined }),
      ),
  }),
  route({
    method: "post",
    path: "/api/v1/rejudge",
    summary: "Judge one page of stored runs again by the rules now in force. It never alerts",
    role: "admin",
    body: z.object({ since: z.iso.datetime({ offset: true }), cursor: z.int().min(0).default(0) }),
    reply: z.object({ judged: z.number(), revised: z.number(), skipped: z.number(), next: z.number().nullable() }),
    handle: ({ principal, body }) => rejudge(storedRuns, principal.name, new Date(body.since), body.cursor),
  }),
];
