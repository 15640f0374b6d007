import { z } from "zod";
import { Silence } from "../../alerts/schemas.js";
import { NamePattern } from "../../alerts/settings.js";
import { endSilence, insertSilence, listSilences } from "../../alerts/sql/silences.js";
import { appendAudit } from "../../audit/entries.js";
import { HttpError } from "../../lib/errors.js";
import { Duration } from "../../lib/time.js";
import { PRODUCTION } from "../../model/scope.js";
import type { Db } from "../../store/db.js";
import { type Sql, storable } from "../../store/db.js";
import { IdPageQuery, idOf, pageOf, readPage } from "../paging.js";
import { type Route, route } from "../route.js";

const LONGEST_MS = 30 * 24 * 3600_000;

const Pattern = NamePattern.transform(storable).nullable().default(null);

const NewSilence = z
  .strictObject({
    agent: Pattern,
    rule: Pattern,
    reason: z.string().trim().min(1).max(2000).transform(storable),
    duration: Duration.refine((ms) => ms > 0 && ms <= LONGEST_MS, "expected a duration above zero, of at most 30d"),
  })
  .refine(({ agent, rule }) => agent !== null || rule !== null, 'name an agent or a rule; "*" silences them all');

async function audited(tx: Sql, actor: string, action: "created" | "expired", silence: Silence): Promise<Silence> {
  await appendAudit(tx, [{ kind: "silence", scope: PRODUCTION, actor, payload: { action, silence } }]);
  return silence;
}

export const silenceRoutes = (db: Db): Route[] => [
  route({
    method: "get",
    path: "/api/v1/silences",
    summary: "Silences, newest first",
    role: "viewer",
    query: IdPageQuery.extend({ state: z.enum(["active", "expired"]).optional() }),
    reply: pageOf(Silence),
    handle: ({ query }) => readPage(query, (page) => listSilences(db, page)),
  }),
  route({
    method: "post",
    path: "/api/v1/silences",
    summary: "Hold back the pages of an agent or a rule for a time",
    role: "reviewer",
    body: NewSilence,
    reply: Silence,
    handle: ({ principal: { name }, body }) =>
      db.transaction(async (tx) =>
        audited(tx, name, "created", await insertSilence(tx, { ...body, createdBy: name }, body.duration)),
      ),
  }),
  route({
    method: "post",
    path: "/api/v1/silences/:id/expire",
    summary: "End a silence now",
    role: "reviewer",
    reply: Silence,
    handle: ({ principal, params }) =>
      db.transaction(async (tx) => {
        const silence = await endSilence(tx, idOf(params.id, "silence"));
        if (!silence) throw new HttpError(404, "no such silence is active");
        return audited(tx, principal.name, "expired", silence);
      }),
  }),
];
