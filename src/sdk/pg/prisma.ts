// Prisma holds back the queries of its transactions until the next tick, and then sends everyone's in the async
// context of whoever came first. So that context does not say whose a write is.
import { AsyncResource } from "node:async_hooks";
import { type Ambient, ambient, type CallState, currentMarker, OUTSIDE_ANY_CALL, openCalls } from "../context.js";

/** A PrismaClient, extended or not. */
export interface PrismaLike {
  $connect: unknown;
}

interface Request {
  action?: string;
}

interface Loader {
  request(request: Request): Promise<unknown>;
  options: {
    singleLoader(request: Request): Promise<unknown>;
    batchLoader(batch: Request[]): Promise<unknown>;
  };
}

interface Origin {
  scope: AsyncResource;
  marker: string;
  call?: CallState;
}

const MAX_FRAMES = 100;

const wrapped = new WeakSet<Loader>();
let warned = false;

/** Makes each query leave Prisma's queue in the context that it came from. */
export function markPrisma(client: PrismaLike): void {
  const loader = (client as { _requestHandler?: { dataloader?: Loader } })._requestHandler?.dataloader;
  if (typeof loader?.options?.batchLoader !== "function") {
    throw new TypeError("writewatch: expected a PrismaClient of a version whose query queue is known, such as 7.");
  }
  if (wrapped.has(loader)) return;
  wrapped.add(loader);
  const { request, options } = loader;
  const { singleLoader, batchLoader } = options;
  const origins = new WeakMap<Request, Origin>();

  function fromOrigin<T>(batch: Request[], send: () => T): T {
    const all = batch.map((one) => origins.get(one));
    const [first] = all;
    const restored = (state?: Ambient): T => ambient.run({ ...state, restored: true }, send);
    if (first && all.every((origin) => origin?.marker === first.marker)) {
      return first.scope.runInAsyncScope(() => restored(ambient.getStore()));
    }
    // Calls that share one interactive transaction can share a batch, whose statements cannot be told apart.
    for (const [index, origin] of all.entries()) {
      if (origin?.call && !batch[index]?.action?.startsWith("find")) origin.call.missedMarker = true;
    }
    return restored(OUTSIDE_ANY_CALL);
  }

  loader.request = (one) => {
    const scope = new AsyncResource("writewatch.prisma");
    origins.set(one, { scope, marker: currentMarker(), call: ambient.getStore()?.call });
    return request.call(loader, one);
  };
  options.singleLoader = (one) => fromOrigin([one], () => singleLoader.call(options, one));
  options.batchLoader = (batch) => fromOrigin(batch, () => batchLoader.call(options, batch));
}

/**
 * Prisma's adapter alone sends BEGIN as it does any query: asking for rows as arrays, with parsers of its own.
 * The transaction that it makes for one nested write does not count, since that never waits in the queue.
 */
export function beginsQueuedTransaction(config: object): boolean {
  const { text, rowMode, types } = config as { text?: string; rowMode?: string; types?: object };
  return text === "BEGIN" && rowMode === "array" && types !== undefined && !skippedQueue(asyncStack());
}

/** What Prisma's adapter hands to `pool.query`. Drizzle's is alike, but has its values apart. */
export function isPrismaQuery(config: unknown): boolean {
  const { rowMode, types, values } = (config ?? {}) as { rowMode?: string; types?: object; values?: unknown[] };
  return rowMode === "array" && types !== undefined && values !== undefined;
}

/** The calls that the query which Prisma is sending may belong to, where the running code's context is not proof. */
export function possibleOwners(): CallState[] {
  const { call, restored } = ambient.getStore() ?? {};
  if (restored || openCalls.size === (call && openCalls.has(call) ? 1 : 0)) return [];
  const callers = asyncStack();
  return callers.includes("performIO") && !skippedQueue(callers) ? [...openCalls] : [];
}

/** A query that did not wait in the queue is awaited by its caller, beyond the loader. */
function skippedQueue(callers: (string | null)[]): boolean {
  return callers.slice(0, -1).includes("singleLoader");
}

/** The names of the functions that called or await this one. Those of methods survive minifying. */
function asyncStack(): (string | null)[] {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder: { stack?: NodeJS.CallSite[] } = {};
  try {
    Error.stackTraceLimit = MAX_FRAMES;
    Error.prepareStackTrace = (_error, frames) => frames;
    Error.captureStackTrace(holder);
    return (holder.stack ?? []).map((frame) => frame.getFunctionName());
  } catch {
    // Under --frozen-intrinsics.
    return [];
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit);
    Reflect.set(Error, "prepareStackTrace", prepareStackTrace);
  }
}

export function leaveUnmarked(owners: CallState[]): void {
  for (const call of owners) call.missedMarker = true;
  if (warned) return;
  warned = true;
  const advice = "A Prisma transaction's writes could not be tied to their call. Wrap the client in watch.prisma().";
  process.emitWarning(advice, "WritewatchWarning");
}
