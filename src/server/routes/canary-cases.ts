import { z } from "zod";
import { addCase, followReviews, removeCase } from "../../canary/cases/cases.js";
import { checkCase, checkCases } from "../../canary/cases/check.js";
import { CanaryCases } from "../../canary/cases/schema.js";
import { listCases } from "../../canary/cases/sql.js";
import type { CanaryContext } from "../../canary/context.js";
import { cronLineOf } from "../../canary/schedule/schedule.js";
import { storable } from "../../store/db.js";
import { type Route, route } from "../route.js";

const RunId = z.string().min(1).transform(storable);
const CaseId = z.coerce.number().int().positive();

export function canaryCaseRoutes(canary: CanaryContext): Route[] {
  const { db, runs } = canary;
  const reply = async (filter?: Parameters<typeof listCases>[1]): Promise<CanaryCases> => ({
    items: await listCases(db, filter),
    scheduled: cronLineOf(canary) !== false,
  });
  return [
    route({
      method: "get",
      path: "/api/v1/canary/cases",
      summary: "The reviewed runs that each nightly replay holds the rules to, with what the latest check found",
      role: "viewer",
      query: z.object({ run: RunId.optional() }),
      reply: CanaryCases,
      handle: ({ query }) => followReviews(db).then(() => reply({ runId: query.run })),
    }),
    route({
      method: "post",
      path: "/api/v1/canary/cases",
      summary: "Add a reviewed production run to the nightly replay, and check it now. The reply lists that one case",
      role: "reviewer",
      body: z.strictObject({ run: RunId }),
      reply: CanaryCases,
      async handle({ principal, body }) {
        const { id, runPk } = await addCase(db, principal.name, body.run);
        await followReviews(db);
        await checkCase(runs, id);
        return reply({ runPk });
      },
    }),
    route({
      method: "post",
      path: "/api/v1/canary/cases/check",
      summary: "Check every case against the rules in force. It never alerts",
      role: "reviewer",
      reply: CanaryCases,
      handle: () => checkCases(runs).then(() => reply()),
    }),
    route({
      method: "delete",
      path: "/api/v1/canary/cases/:id",
      summary: "Take a case out of the nightly replay, and delete its copy of the evidence. The reply lists the rest",
      role: "reviewer",
      reply: CanaryCases,
      handle: ({ principal, params }) =>
        removeCase(db, principal.name, CaseId.safeParse(params.id).data).then(() => reply()),
    }),
  ];
}
