import { z } from "zod";
import type { CanaryContext } from "../../canary/context.js";
import { CanaryKind, CanaryResult, CanaryRun, Grid, TrendPoint } from "../../canary/history/schema.js";
import { canaryGrid, listCanaryResults, listCanaryRuns } from "../../canary/history/sql.js";
import { trendPoint } from "../../canary/history/trend.js";
import { prepareScope } from "../../canary/replay/own-target.js";
import { HttpError, InputError } from "../../lib/errors.js";
import type { Db, Sql } from "../../store/db.js";
import { Limit, pageOf } from "../paging.js";
import { type Route, route } from "../route.js";

const Position = z.coerce
  .number()
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const Text = z.string().regex(/^[^\0]*$/, "expected text");
const Running = z.stringbool().default(false).describe("Also the run that is under way");

/** Makes a page of rows that were read with one to spare. */
function page<T>(rows: T[], size: number, cursorOf: (row: T) => string | number): { items: T[]; next: string | null } {
  const items = rows.slice(0, size);
  return { items, next: rows.length > size ? String(cursorOf(items.at(-1) as T)) : null };
}

async function canaryRun(db: Sql, text: string | undefined): Promise<CanaryRun> {
  const id = Position.safeParse(text).data;
  const [run] = id === undefined ? [] : await listCanaryRuns(db, { id, limit: 1 });
  if (!run) throw new HttpError(404, "there is no such canary run");
  return run;
}

export const canaryRoutes = (db: Db, canary: CanaryContext): Route[] => [
  route({
    method: "get",
    path: "/api/v1/canary/runs",
    summary: "The canary's history, newest first",
    role: "viewer",
    query: z.object({ kind: CanaryKind.optional(), cursor: Position.optional(), limit: Limit }),
    reply: pageOf(CanaryRun),
    async handle({ query }) {
      const filter = { kind: query.kind, beforeId: query.cursor, limit: query.limit + 1 };
      return page(await listCanaryRuns(db, filter), query.limit, (run) => run.id);
    },
  }),
  route({
    method: "get",
    path: "/api/v1/canary/runs/:id",
    summary: "One canary run",
    role: "viewer",
    reply: CanaryRun,
    handle: ({ params }) => canaryRun(db, params.id),
  }),
  route({
    method: "get",
    path: "/api/v1/canary/runs/:id/results",
    summary: "What became of each run or attempt of a canary run",
    role: "viewer",
    query: z.object({
      outcome: CanaryResult.shape.outcome.optional(),
      task: Text.optional(),
      domain: Text.optional(),
      cursor: Position.optional(),
      limit: Limit,
    }),
    reply: pageOf(CanaryResult),
    async handle({ params, query }) {
      const { id } = await canaryRun(db, params.id);
      const rows = await listCanaryResults(db, id, { ...query, after: query.cursor, limit: query.limit + 1 });
      const { items, next } = page(rows, query.limit, (row) => row.position);
      return { items: items.map(({ position, ...result }) => result), next };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/canary/trend",
    summary: "The pass rate of each finished canary run, overall and by domain, newest first",
    role: "viewer",
    query: z.object({
      kind: CanaryKind.default("replay"),
      running: Running,
      cursor: Position.optional(),
      limit: Limit,
    }),
    reply: pageOf(TrendPoint),
    async handle({ query }) {
      const filter = { kind: query.kind, beforeId: query.cursor, finished: !query.running, limit: query.limit + 1 };
      return page((await listCanaryRuns(db, filter)).map(trendPoint), query.limit, (point) => point.id);
    },
  }),
  route({
    method: "get",
    path: "/api/v1/canary/grid",
    summary: "Tasks by night. A cell opens as /api/v1/runs/:runId, with its night's scope",
    role: "viewer",
    query: z.object({
      kind: CanaryKind.default("replay"),
      nights: z.coerce.number().int().min(1).max(60).default(14),
      running: Running,
      domain: Text.optional(),
      failing: z.stringbool().default(false),
      cursor: Text.optional(),
      limit: Limit,
    }),
    reply: Grid,
    async handle({ query }) {
      const runs = await listCanaryRuns(db, { kind: query.kind, finished: !query.running, limit: query.nights });
      const nights = runs.reverse().map(({ summary, ...night }) => night);
      const ids = nights.map((night) => night.id);
      const rows = await canaryGrid(db, ids, { ...query, after: query.cursor, limit: query.limit + 1 });
      return { nights, ...page(rows, query.limit, (row) => row.task) };
    },
  }),
  route({
    method: "post",
    path: "/api/v1/canary/scopes",
    summary: "Opens a scope for a replay, once capture has taken up the scratch database's new tables",
    role: "admin",
    body: z.strictObject({
      rules: z
        .record(Text, z.array(z.strictObject({ path: z.string(), text: z.string() })))
        .describe("Rule files, by the name of the agent that they judge"),
    }),
    reply: z.object({ scope: z.string(), secret: z.string().describe("For the writewatch-scope header of spans") }),
    handle({ body }) {
      if (canary.sourceSettings.some((source) => source.canary)) return prepareScope(canary, body.rules);
      throw new InputError("this monitor has no scratch database: list one in its `sources`, with `canary: true`");
    },
  }),
];
