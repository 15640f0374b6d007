import { z } from "zod";
import type { AlertsContext } from "../../alerts/context.js";
import { NOTICE_RULES } from "../../alerts/record.js";
import { Silence, SilenceReach, SilenceView } from "../../alerts/schemas.js";
import { NamePattern } from "../../alerts/settings.js";
import { reachOf, type Silenceable } from "../../alerts/silence-reach.js";
import { openIncidents } from "../../alerts/sql/incidents.js";
import { endSilence, insertSilence, listSilences } from "../../alerts/sql/silences.js";
import { appendAudit } from "../../audit/entries.js";
import type { LiveRules } from "../../authoring/live-rules.js";
import { STOCK_CHECKS } from "../../engine/stock/suspicions.js";
import { HttpError } from "../../lib/errors.js";
import { Duration } from "../../lib/time.js";
import { PRODUCTION } from "../../model/scope.js";
import { TOO_LARGE_RULE } from "../../model/verdict.js";
import { namesInUse } from "../../runs/sql/lists.js";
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
  .refine(({ agent, rule }) => agent !== null || rule !== null, {
    error: 'name an agent or a rule; "*" silences them all',
    path: ["rule"],
  });

async function audited(tx: Sql, actor: string, action: "created" | "expired", silence: Silence): Promise<Silence> {
  await appendAudit(tx, [{ kind: "silence", scope: PRODUCTION, actor, payload: { action, silence } }]);
  return silence;
}

async function silenceable({ db, settings }: AlertsContext, rules: LiveRules): Promise<Silenceable> {
  const used = await namesInUse(db, PRODUCTION);
  const inForce = [...rules.current.summaries, ...STOCK_CHECKS].map(({ id }) => id);
  return {
    agents: [...used.agents, ...Object.keys(settings.quietAfter)],
    rules: [...used.rules, ...inForce, ...NOTICE_RULES, TOO_LARGE_RULE],
    open: await openIncidents(db),
  };
}

export const silenceRoutes = (alerts: AlertsContext, rules: LiveRules, onSilence: () => void): Route[] => [
  route({
    method: "get",
    path: "/api/v1/silences",
    summary: "Silences, newest first",
    role: "viewer",
    query: IdPageQuery.extend({ state: z.enum(["active", "expired"]).optional() }),
    reply: pageOf(SilenceView),
    async handle({ query }) {
      const { items, next } = await readPage(query, (page) => listSilences(alerts.db, page));
      const known = await silenceable(alerts, rules);
      return { items: items.map((silence) => ({ ...silence, ...reachOf(silence, known) })), next };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/silences/reach",
    summary: "What a silence of this agent and rule would hold back",
    role: "viewer",
    query: z.object({ agent: Pattern, rule: Pattern }),
    reply: SilenceReach,
    handle: async ({ query }) => reachOf(query, await silenceable(alerts, rules)),
  }),
  route({
    method: "post",
    path: "/api/v1/silences",
    summary: "Hold back the pages of an agent or a rule for a time. A name that fits nothing is under `unmatched`",
    role: "reviewer",
    body: NewSilence,
    reply: SilenceView,
    async handle({ principal: { name }, body }) {
      const reach = reachOf(body, await silenceable(alerts, rules));
      const silence = await alerts.db.transaction(async (tx) =>
        audited(tx, name, "created", await insertSilence(tx, { ...body, createdBy: name }, body.duration)),
      );
      onSilence();
      return { ...silence, ...reach };
    },
  }),
  route({
    method: "post",
    path: "/api/v1/silences/:id/expire",
    summary: "End a silence now",
    role: "reviewer",
    reply: Silence,
    async handle({ principal, params }) {
      const ended = await alerts.db.transaction(async (tx) => {
        const silence = await endSilence(tx, idOf(params.id, "silence"));
        if (!silence) throw new HttpError(404, "no such silence is active");
        return audited(tx, principal.name, "expired", silence);
      });
      onSilence();
      return ended;
    },
  }),
];
