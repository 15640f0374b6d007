import { z } from "zod";
import { CanaryKind, CanaryResult, CanaryRun, Grid, TrendPoint } from "../../canary/history/schema.js";
import { prepareScope } from "../../canary/replay/scope.js";
import { InputError } from "../../model/errors.js";
import { canaryGrid, listCanaryResults, listCanaryRuns } from "../../store/canary-history.js";
import type { Sql } from "../../store/db.js";
import { Limit, pageOf } from "../paging.js";
import { HttpError, type Route, route } from "../route.js";

const Position = z.coerce
  .number()
  .int()
  .min(0)
  .max(2 ** 31 - 1);
const Text = z.string().regex(/^[^\0]*$/, "expected text");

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

function trendPoint({ id, dueAt, status, summary }: CanaryRun): TrendPoint {
  const rate = ({ total = 0, passed = 0, errors = 0 }): number | null =>
    total > errors ? passed / (total - errors) : null;
  const domains = Object.entries(summary?.domains ?? {}).map(([domain, tally]) => [domain, rate(tally)]);
  return { id, dueAt, status, passRate: rate(summary ?? {}), domains: Object.fromEntries(domains) };
}

export const routes: Route[] = [
  route({
    method: "get",
    path: "/api/v1/canary/runs",
    summary: "The canary's history, newest first",
    role: "viewer",
    query: z.object({ kind: CanaryKind.optional(), cursor: Position.optional(), limit: Limit }),
    reply: pageOf(CanaryRun),
    async handle({ monitor, query }) {
      const filter = { kind: query.kind, beforeId: query.cursor, limit: query.limit + 1 };
      return page(await listCanaryRuns(monitor.db, filter), query.limit, (run) => run.id);
    },
  }),
  route({
    method: "get",
    path: "/api/v1/canary/runs/:id",
    summary: "One canary run",
    role: "viewer",
    reply: CanaryRun,
    handle: ({ monitor, params }) => canaryRun(monitor.db, params.id),
  }),
  route({
    method: "get",
    path: "/api/v1/canary/runs/:id/results",
    summary: "What became of each run or attempt of a canary run",
    role: "viewer",
    query: z.object({
      outcome: CanaryResult.shape.outcome.optional(),
      task: Text.optional(),
      cursor: Position.optional(),
      limit: Limit,
    }),
    reply: pageOf(CanaryResult),
    async handle({ monitor, params, query }) {
      const { id } = await canaryRun(monitor.db, params.id);
      const rows = await listCanaryResults(monitor.db, id, { ...query, after: query.cursor, limit: query.limit + 1 });
      const { items, next } = page(rows, query.limit, (row) => row.position);
      return { items: items.map(({ position, ...result }) => result), next };
    },
  }),
  route({
    method: "get",
    path: "/api/v1/canary/trend",
    summary: "The pass rate of each finished canary run, overall and by domain, newest first",
    role: "viewer",
    query: z.object({ kind: CanaryKind.default("replay"), cursor: Position.optional(), limit: Limit }),
    reply: pageOf(TrendPoint),
    async handle({ monitor, query }) {
      const filter = { kind: query.kind, beforeId: query.cursor, finished: true, limit: query.limit + 1 };
      return page((await listCanaryRuns(monitor.db, filter)).map(trendPoint), query.limit, (point) => point.id);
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
      domain: Text.optional(),
      failing: z.stringbool().default(false),
      cursor: Text.optional(),
      limit: Limit,
    }),
    reply: Grid,
    async handle({ monitor, query }) {
      const runs = await listCanaryRuns(monitor.db, { kind: query.kind, finished: true, limit: query.nights });
      const nights = runs.reverse().map(({ summary, ...night }) => night);
      const ids = nights.map((night) => night.id);
      const rows = await canaryGrid(monitor.db, ids, { ...query, after: query.cursor, limit: query.limit + 1 });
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
    handle({ monitor, body }) {
      if (monitor.settings.sources.some(({ canary }) => canary)) return prepareScope(monitor, body.rules);
      throw new InputError("this monitor has no scratch database: list one in its `sources`, with `canary: true`");
    },
  }),
];
