import { types } from "node:util";
import type { Attributes, SpanContext } from "@opentelemetry/api";
import { ATTRIBUTE, BAGGAGE_KEY } from "../model/protocol.js";
import { ambient, type CallState, openCalls, spanIdIn } from "./context.js";
import type { Runtime } from "./run.js";
import { errorCode, errorText, propertyOf, toContent } from "./serialize.js";

export interface ToolOptions<Params extends unknown[] = unknown[]> {
  /** The tool never writes, so any write of its is a finding. */
  readOnly?: boolean;
  /**
   * Whether its writes carry a marker, which makes a missing write a finding.
   * Default: true once a pool or client is wrapped. Say false where it writes by a way that is not marked.
   */
  marked?: boolean;
  /** What to record as its arguments. Default: the first parameter. */
  args?(...params: Params): unknown;
}

/** A lazy thenable, such as a query builder, comes back as a promise that has started. */
export type Watched<Result> = Result extends PromiseLike<infer Value> ? Promise<Value> : Result;

export interface OpenCall {
  marker: string;
  within<T>(body: () => T): T;
  succeed(result: unknown): void;
  fail(error: unknown): void;
}

export interface McpResult {
  _meta?: Record<string, unknown>;
}

interface CallStart extends Pick<ToolOptions, "readOnly" | "marked"> {
  tool: string;
  attributes: Attributes;
  remoteParent?: SpanContext;
}

const MAX_OPEN_CALLS = 10_000;

export function startCall(runtime: Runtime, { tool, attributes, remoteParent, readOnly, marked }: CallStart): OpenCall {
  const run = ambient.getStore()?.run;
  // The agent of a call from another process is the caller.
  const identity = run?.identity ?? (remoteParent ? {} : { [ATTRIBUTE.agentName]: runtime.agent });
  const span = runtime.startSpan(
    `execute_tool ${tool}`,
    { ...identity, "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, ...attributes },
    remoteParent,
  );
  const call: CallState = { traceId: span.traceId, spanId: span.spanId, snapshots: [] };
  const marker = `00-${span.traceId}-${span.spanId}-01`;
  run?.calls.set(span.spanId, false);
  openCalls.add(call);
  // A call that never ends, such as a generator that nobody reads, must not be kept for ever.
  const [oldest] = openCalls;
  if (oldest && openCalls.size > MAX_OPEN_CALLS) openCalls.delete(oldest);
  let ended = false;

  function end(result: string | undefined, error?: string, more?: Attributes): void {
    if (ended) return;
    ended = true;
    openCalls.delete(call);
    run?.calls.set(span.spanId, true);
    const outcome = {
      "gen_ai.tool.call.result": result,
      [ATTRIBUTE.callMarked]: (marked ?? runtime.marksWrites) && !call.missedMarker,
      [ATTRIBUTE.callMissedMarker]: call.missedMarker,
      [ATTRIBUTE.callReadOnly]: readOnly,
      [ATTRIBUTE.callSnapshots]: call.snapshots.length > 0 ? JSON.stringify(call.snapshots) : undefined,
    };
    span.end({ ...outcome, ...more }, error);
  }
  return {
    marker,
    within: (body) => span.within({ call, marker }, body),
    succeed(result) {
      // A wrapped MCP server names the span that its writes are marked with, so that the monitor waits for it too.
      const serverSpanId = spanIdIn(propertyOf(propertyOf(result, "_meta"), BAGGAGE_KEY), span.traceId);
      if (serverSpanId) run?.calls.set(serverSpanId, true);
      end(toContent(result));
    },
    fail(error) {
      // LangGraph throws to pause a tool, and to hand its Command to the parent graph.
      const name = propertyOf(error, "name");
      if (name === "GraphInterrupt" || name === "NodeInterrupt")
        end(undefined, undefined, { [ATTRIBUTE.callPaused]: true });
      else if (name === "ParentCommand") end(toContent(propertyOf(error, "command")));
      else end(undefined, errorText(error), { "error.type": errorCode(error) });
    },
  };
}

export function watchTool<Params extends unknown[], Result>(
  runtime: Runtime,
  tool: string,
  body: (...params: Params) => Result,
  options: ToolOptions<Params>,
): (...params: Params) => Watched<Result> {
  return function (this: unknown, ...params) {
    const { readOnly, marked } = options;
    const call = startCall(runtime, { tool, readOnly, marked, attributes: describe(params, options) });
    try {
      return call.within(() => follow(call, body.apply(this, params))) as Watched<Result>;
    } catch (error) {
      call.fail(error);
      throw error;
    }
  };
}

/** Where frameworks pass the model's id for a call: the Vercel AI SDK, LangChain, and OpenAI Agents. */
type FrameworkExtra = { toolCallId?: string; toolCall?: { id?: string; callId?: string } } | undefined;

function describe<Params extends unknown[]>(params: Params, { args }: ToolOptions<Params>): Attributes {
  try {
    const extras = params.slice(1) as FrameworkExtra[];
    const ids = extras.map((extra) => extra?.toolCallId ?? extra?.toolCall?.callId ?? extra?.toolCall?.id);
    return {
      "gen_ai.tool.call.id": ids.find((id) => typeof id === "string"),
      "gen_ai.tool.call.arguments": toContent(args ? args(...params) : (params[0] ?? {})),
    };
  } catch {
    // The call goes ahead, and its arguments count as not recorded.
    return {};
  }
}

/** Ends the call when its result is there. */
function follow(call: OpenCall, result: unknown): unknown {
  if (types.isGeneratorObject(result) && Symbol.asyncIterator in result) {
    return followStream(call, result as unknown as AsyncGenerator);
  }
  if (typeof propertyOf(result, "then") !== "function") {
    call.succeed(result);
    return result;
  }
  return new Promise((resolve, reject) => (result as PromiseLike<unknown>).then(resolve, reject)).then(
    (value) => {
      call.succeed(value);
      return value;
    },
    (error) => {
      call.fail(error);
      throw error;
    },
  );
}

/** A generator's body runs when it is asked for a value, in the asker's context. Its last value is the result. */
async function* followStream(call: OpenCall, stream: AsyncGenerator): AsyncGenerator {
  let last: unknown;
  let resume = (): Promise<IteratorResult<unknown>> => stream.next();
  try {
    for (;;) {
      const step = await call.within(resume);
      if (step.done) return step.value;
      last = step.value;
      try {
        const given = yield last;
        resume = () => stream.next(given);
      } catch (thrown) {
        resume = () => stream.throw(thrown);
      }
    }
  } catch (error) {
    call.fail(error);
    throw error;
  } finally {
    await call.within(() => stream.return(undefined)).finally(() => call.succeed(last));
  }
}
