import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { judgeRequest } from "../../engine/gate/uncommitted-call.js";
import { classifyError } from "../../engine/judge/gate.js";
import { InputError } from "../../lib/errors.js";
import {
  ClassifyRequest,
  EarlierCalls,
  GATE_ROUTE,
  type GateFacts,
  GateJudgeReply,
  GateJudgeRequest,
  type GateRules,
} from "../../model/gate.js";
import type { RunsContext } from "../../runs/context.js";
import { earlierCalls, gateFacts } from "../../runs/gate-facts.js";
import { type Route, route } from "../route.js";

/** A call holds its rows' locks while it is judged, so the store is not asked each time. */
const FACTS = { max: 200, ttl: 2000 };

const AgentQuery = z.object({ agent: z.string().min(1) });

const ErrorClass = z.object({
  class: z.enum(["recoverable", "final", "unknown"]),
  by: z.string().nullable(),
  advice: z.string(),
});

export const gateRoutes = (runs: RunsContext): Route[] => {
  const facts = new LRUCache<string, GateFacts>({
    ...FACTS,
    ignoreFetchAbort: true,
    fetchMethod: (agent) => gateFacts(runs, agent),
  });
  return [
    route({
      method: "get",
      path: GATE_ROUTE.rules,
      summary: "The rule files in force, with column types and known arguments. 304 where If-None-Match has its ETag",
      role: "ingest",
      query: AgentQuery,
      async handle({ query, request, response }) {
        const known = await gateFacts(runs, query.agent);
        const { version, files } = runs.rules.current;
        const body = JSON.stringify({ version, files, ...known } satisfies GateRules);
        const tag = `"${hash("sha256", body, "base64url")}"`;
        response.set("ETag", tag);
        // Express would ignore the tag, since `fetch` sends `Cache-Control: no-cache` with it.
        if (request.get("if-none-match")?.includes(tag)) response.status(304).end();
        else response.type("json").send(body);
      },
    }),
    route({
      method: "get",
      path: GATE_ROUTE.earlier,
      summary: "The span ids of the calls that have arrived of a run, which tell that it began in another process",
      role: "ingest",
      query: AgentQuery.extend({ run: z.string().min(1) }),
      reply: EarlierCalls,
      handle: async ({ query }) => ({ calls: await earlierCalls(runs, query.agent, query.run) }),
    }),
    route({
      method: "post",
      path: GATE_ROUTE.judge,
      summary: "Judge a call's uncommitted rows, for an SDK that has no engine. Nothing of it is kept",
      role: "ingest",
      body: GateJudgeRequest,
      reply: GateJudgeReply,
      async handle({ body }) {
        const known = await facts.forceFetch(body.run.agent);
        try {
          return judgeRequest(body, runs.rules.current, known);
        } catch (cause) {
          if (!(cause instanceof SyntaxError || cause instanceof z.ZodError)) throw cause;
          throw new InputError("body.images, body.settled or body.lookups holds text that the gate's SQL did not give");
        }
      },
    }),
    route({
      method: "post",
      path: GATE_ROUTE.classify,
      summary: "Whether a call's error is recoverable or final. Null for a call that met none",
      role: "ingest",
      body: ClassifyRequest,
      reply: ErrorClass.nullable(),
      handle: async ({ body }) => classifyError(body.call, runs.rules.current, body.agent) ?? null,
    }),
  ];
};
