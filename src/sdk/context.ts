// Which run and which call the code that is running belongs to. It is kept apart from OpenTelemetry's context,
// which exists only where the application has set one up.
import { AsyncLocalStorage } from "node:async_hooks";
import {
  type Attributes,
  type Context,
  context,
  defaultTextMapGetter,
  propagation,
  ROOT_CONTEXT,
  type SpanContext,
} from "@opentelemetry/api";
import { W3CBaggagePropagator } from "@opentelemetry/core";
import type { Message } from "../model/message.js";
import { BAGGAGE_KEY } from "../model/protocol.js";
import type { History } from "./gate/history.js";
import type { Router } from "./pg/routing.js";

export interface RunState {
  id: string;
  /** The application gave the id, so it is the same after a restart. */
  isNamed: boolean;
  agent: string;
  version?: string;
  schema?: string;
  /** Kept only where a tool is gated. */
  history?: History;
  messages(): Message[] | undefined;
  /** What ties a span to this run. */
  identity: Attributes;
  /** The span id of each call, and whether it has ended. */
  calls: Map<string, boolean>;
}

export interface CallState {
  traceId: string;
  spanId: string;
  /** Some of its writes went out with no marker. */
  missedMarker?: boolean;
  snapshots: string[];
}

export interface Ambient {
  run?: RunState;
  call?: CallState;
  /** The traceparent that writes are marked with. Empty text says that they are no call's. */
  marker?: string;
  /** The transaction of the gated call that this is part of. */
  gate?: Router & { afterCommit: (() => unknown)[] };
  /** A gated call is to stop after its dry run. */
  onlyAsk?: boolean;
  /** The span that new ones go under. */
  parent?: SpanContext;
  /** This state was carried through a shared queue on purpose, so it is known to be the right one. */
  restored?: boolean;
  /** The calls that the query being sent may belong to, where this state may be the wrong one. */
  possibleOwners?: CallState[];
}

export const ambient = new AsyncLocalStorage<Ambient>();

/** The calls of this process that have not ended. */
export const openCalls = new Set<CallState>();

export const OUTSIDE_ANY_CALL: Ambient = { marker: "" };

const TRACEPARENT = /^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/;

export function currentMarker(): string {
  return ambient.getStore()?.marker ?? markerIn(context.active());
}

/** Baggage comes from outside and a marker goes into SQL, so nothing but a traceparent is taken. */
function markerIn(carrier: Context): string {
  const value = propagation.getBaggage(carrier)?.getEntry(BAGGAGE_KEY)?.value ?? "";
  return TRACEPARENT.test(value) ? value : "";
}

/** The span id in a traceparent, if it is one of the given trace. */
export function spanIdIn(traceparent: unknown, traceId: string): string | undefined {
  if (typeof traceparent !== "string" || !TRACEPARENT.test(traceparent)) return undefined;
  const [, itsTraceId, spanId] = traceparent.split("-");
  return itsTraceId === traceId ? spanId : undefined;
}

function markerInHeaders(headers: object): string {
  return markerIn(new W3CBaggagePropagator().extract(ROOT_CONTEXT, headers, defaultTextMapGetter));
}

/** Runs `body` as the call that `headers` name, and as nobody's where they name none. */
export function resumeCall<T>(headers: object | null | undefined, body: () => T): T {
  return ambient.run({ marker: markerInHeaders(headers ?? {}) }, () => {
    const result = body();
    // A query builder starts only when it is awaited, which would be outside.
    return isThenable(result) ? (new Promise((resolve, reject) => result.then(resolve, reject)) as T) : result;
  });
}

const isThenable = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === "function";

export function callHeaders(): Record<string, string> {
  const marker = currentMarker();
  return marker ? { traceparent: marker, baggage: `${BAGGAGE_KEY}=${marker}` } : {};
}
