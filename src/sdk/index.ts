// `writewatch-sdk`, which is also `writewatch/sdk`: what an agent's process imports.
import type { NodeSDK } from "@opentelemetry/sdk-node";
import type { SpanProcessor } from "@opentelemetry/sdk-trace";
import type { Approval } from "../model/gate.js";
import { ambient, callHeaders, currentMarker, resumeCall } from "./context.js";
import { createDelivery } from "./delivery.js";
import { type McpOptions, type McpServerLike, watchMcp } from "./mcp.js";
import type { WritewatchOptions } from "./options.js";
import { requirePeer } from "./peers.js";
import { type KnexLike, markKnex, markSequelize, type SequelizeLike } from "./pg/library-pools.js";
import { guardedMarkerStatement } from "./pg/marker.js";
import { markPg, type PgLike } from "./pg/pool.js";
import { markPrisma, type PrismaLike } from "./pg/prisma.js";
import type { Database } from "./pg/routing.js";
import { markPostgres, type PostgresLike } from "./postgres-js/sql.js";
import { joiningProcessor, sendingProcessor } from "./processors.js";
import { type Run, type RunOptions, type Runtime, watchRun } from "./run.js";
import { type SnapshotOptions, withSnapshot } from "./snapshot.js";
import { createSpans } from "./spans.js";
import { gateOf, type ToolOptions, type Watched, watchTool } from "./tool.js";

export type { Expectation } from "../model/expectation.js";
export type { VerifyReply } from "../model/requests.js";
export type { Finding } from "../model/verdict.js";
export { WriteBlocked, WriteDeclined, WritePending, WriteRepeated } from "./gate/errors.js";
export type { Preview } from "./gate/options.js";
export type { Approval, McpOptions, Run, RunOptions, SnapshotOptions, ToolOptions, WritewatchOptions };

export interface Writewatch {
  /** Runs an agent's task, and tells the monitor when it is over and which calls it made. */
  run<T>(options: RunOptions, body: (run: Run) => T): Promise<Awaited<T>>;
  /** Wraps a tool's function. It returns and throws what `body` does. */
  tool<Params extends unknown[], Result>(
    name: string,
    body: (...params: Params) => Result,
    options?: ToolOptions<Params>,
  ): (...params: Params) => Watched<Result>;
  /** Makes a `pg` Pool or Client mark the writes of tool calls, and returns it. */
  pg<Target extends PgLike>(target: Target): Target;
  /** The same for a Knex instance on `pg`. */
  knex<Instance extends KnexLike>(instance: Instance): Instance;
  /** The same for a Sequelize instance on `pg`. */
  sequelize<Instance extends SequelizeLike>(instance: Instance): Instance;
  /** Gives a postgres.js `sql` that marks the writes of tool calls. The one that it is given stays as it was. */
  postgres<Sql extends PostgresLike>(sql: Sql): Sql;
  /** Inside a gated tool: runs `hook` once the call has committed, and never otherwise. Elsewhere it runs at once. */
  afterCommit(hook: () => unknown): Promise<void>;
  /**
   * Makes only the dry run of the gated call in `call`, and asks the monitor's approver if the tool or a rule says so.
   * Gives that approval in whatever state it is, and nothing for a call that needs none or would be refused anyway.
   */
  requestApproval(call: () => unknown): Promise<Approval | undefined>;
  /** Gives an approval once it has been decided or has expired. */
  waitForApproval(
    approval: Pick<Approval, "id" | "expiresAtMs">,
    options?: { signal?: AbortSignal },
  ): Promise<Approval>;
  /** Keeps each query of a PrismaClient in its own call, and returns the client. Its pool needs `pg` too. */
  prisma<Client extends PrismaLike>(client: Client): Client;
  /** For other drivers: a statement that marks the rest of its transaction as the current call's. */
  markerSql(): string;
  /** Inside a tool: reads a record of another system before and after `write`, and posts both to the monitor. */
  snapshot<Result, Key extends Record<string, string | number>>(
    options: SnapshotOptions<Result, Key>,
    write: () => PromiseLike<Result>,
  ): Promise<Result>;
  /** Makes an MCP server report its tool calls, and returns it. Call it before `connect`. */
  mcp<Server extends McpServerLike>(server: Server, options?: McpOptions): Server;
  /** Inside a tool: the HTTP headers, or the MCP `_meta`, that pass the call on to another service. */
  headers(): Record<string, string>;
  /** In that service, as Express or Connect middleware: marks the request's writes as the call's. */
  middleware(request: { headers: object }, response: unknown, next: () => void): void;
  /** In a queue's worker: runs `body`, whose writes are marked as those of the call that `headers` came from. */
  resume<Result>(headers: object | null | undefined, body: () => Result): Watched<Result>;
  /** For the application's own OpenTelemetry set-up: sends the spans that start inside a run to the monitor too. */
  readonly spanProcessor: SpanProcessor;
  /** Sends what is waiting. False if some of it could not be sent. */
  flush(): Promise<boolean>;
  /** Sends what is waiting, for at most 5 seconds, and stops. */
  shutdown(): Promise<void>;
}

export function createWritewatch(options: WritewatchOptions = {}): Writewatch {
  const agent = options.agent || process.env.OTEL_SERVICE_NAME || "agent";
  const { version } = options;
  const delivery = createDelivery(options);
  const sending = sendingProcessor(delivery);
  const spanProcessor = joiningProcessor(sending);
  const startSpan = createSpans({ "service.name": agent, "service.version": version }, sending);
  const runtime: Runtime = {
    agent,
    version,
    delivery,
    startSpan,
    marksWrites: false,
    verifyingAgents: new Set(),
    tools: new Set(),
    explainErrors: options.explainErrors ?? false,
  };
  if (options.startOpenTelemetry) startOpenTelemetry(agent, spanProcessor);
  function marked<Target>(target: Target, database: Database): Target {
    runtime.database ??= database;
    runtime.marksWrites = true;
    return target;
  }
  return {
    run: (runOptions, body) => watchRun(runtime, runOptions, body),
    tool: (name, body, toolOptions = {}) => watchTool(runtime, name, body, toolOptions),
    pg: (target) => marked(target, markPg(target)),
    knex: (instance) => marked(instance, markKnex(instance)),
    sequelize: (instance) => marked(instance, markSequelize(instance)),
    postgres(sql) {
      const wrapped = markPostgres(sql) as typeof sql;
      runtime.marksWrites = true;
      return wrapped;
    },
    async afterCommit(hook) {
      const hooks = ambient.getStore()?.gate?.afterCommit;
      if (hooks) hooks.push(hook);
      else await hook();
    },
    requestApproval: (call) =>
      ambient.run({ ...ambient.getStore(), onlyAsk: true }, async () => (await call()) as Approval | undefined),
    waitForApproval: async (approval, { signal } = {}) => (await gateOf(runtime)).monitor.wait(approval, signal),
    prisma(client) {
      markPrisma(client);
      return client;
    },
    markerSql: () => guardedMarkerStatement(`'${currentMarker()}'`),
    snapshot: (snapshotOptions, write) => withSnapshot(delivery, snapshotOptions, write),
    mcp(server, mcpOptions = {}) {
      watchMcp(runtime, server, mcpOptions);
      return server;
    },
    headers: callHeaders,
    middleware: (request, _response, next) => resumeCall(request.headers, next),
    resume: <Result>(headers: object | null | undefined, body: () => Result) =>
      resumeCall(headers, body) as Watched<Result>,
    spanProcessor,
    flush: delivery.flush,
    shutdown: delivery.shutdown,
  };
}

/** Loaded only here, since it brings every exporter with it. */
function startOpenTelemetry(serviceName: string, processor: SpanProcessor): void {
  const sdk = requirePeer<{ NodeSDK: typeof NodeSDK }>("startOpenTelemetry");
  const tracesOnly = { metricReaders: [], logRecordProcessors: [], autoDetectResources: false };
  new sdk.NodeSDK({ serviceName, spanProcessors: [processor], ...tracesOnly }).start();
}
