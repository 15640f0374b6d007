import { types } from "node:util";
import type { Attributes } from "@opentelemetry/api";
import type { Approval } from "../model/gate.js";
import { type OpenCall, startCall } from "./call.js";
import { ambient } from "./context.js";
import type { Gate } from "./gate/gate.js";
import { Histories } from "./gate/history.js";
import { checkGateOptions, type GateOptions } from "./gate/options.js";
import type { Runtime } from "./run.js";
import { propertyOf, toContent } from "./serialize.js";

export interface ToolOptions<Params extends unknown[] = unknown[]> extends GateOptions<Params> {
  /** The tool never writes, so any write of its is a finding. */
  readOnly?: boolean;
  /**
   * Whether its writes carry a marker, which makes a missing write a finding.
   * Default: true once a pool or client is wrapped. Say false where it writes by a way that is not marked.
   */
  marked?: boolean;
  /** What to record as its arguments. Default: the first parameter. */
  args?(...params: Params): unknown;
  /** Adds to its errors' messages whether they are worth another try. Default: as for the SDK, and true if gated. */
  explainErrors?: boolean;
}

/** A lazy thenable, such as a query builder, comes back as a promise that has started. */
export type Watched<Result> = Result extends PromiseLike<infer Value> ? Promise<Value> : Result;

export function watchTool<Params extends unknown[], Result>(
  runtime: Runtime,
  tool: string,
  body: (...params: Params) => Result,
  options: ToolOptions<Params>,
): (...params: Params) => Watched<Result> {
  const isGated = checkGateOptions(tool, options, body);
  const { readOnly, marked, explainErrors = isGated || runtime.explainErrors } = options;
  runtime.tools.add(tool);
  if (isGated) keepHistories(runtime);
  if (isGated || explainErrors) void gateOf(runtime).catch(runtime.delivery.report);
  const gate = isGated ? { shadow: options.gate === "shadow" || undefined } : undefined;

  async function explain(error: unknown): Promise<never> {
    await gateOf(runtime).then((loaded) => loaded.explain(tool, error), runtime.delivery.report);
    throw error;
  }

  function runGated(call: OpenCall, work: () => Result, params: Params, onlyAsk: boolean): Promise<unknown> {
    const signal = extrasOf(params)
      .map((extra) => extra?.abortSignal ?? extra?.signal)
      .find((found) => found instanceof AbortSignal);
    return gateOf(runtime).then((loaded) => {
      const callKey = options.key?.(...params) ?? call.record.toolCallId;
      return loaded.run({ ...options, call, body: work, callKey, signal, onlyAsk });
    });
  }

  return function (this: unknown, ...params) {
    const { onlyAsk = false, gate: outerGate } = ambient.getStore() ?? {};
    // An ungated tool has no dry run.
    if (onlyAsk && !isGated && !outerGate) return Promise.resolve(undefined) as Watched<Result>;
    const call = startCall(runtime, { tool, readOnly, marked, gate, attributes: describe(params, options) });
    const plain = (): Result => body.apply(this, params);
    const work: () => unknown = isGated ? () => runGated(call, plain, params, onlyAsk) : plain;
    if (onlyAsk && isGated && !outerGate)
      return endDryRun(call, call.within(work) as Promise<Approval | undefined>) as Watched<Result>;
    try {
      const result = call.within(() => follow(call, work()));
      return (explainErrors && result instanceof Promise ? result.catch(explain) : result) as Watched<Result>;
    } catch (error) {
      call.fail(error);
      if (explainErrors) runtime.loadedGate?.explain(tool, error);
      throw error;
    }
  };
}

/** A tool may be defined inside the run that calls it. */
function keepHistories(runtime: Runtime): void {
  runtime.histories ??= new Histories();
  const run = ambient.getStore()?.run;
  if (run?.calls.size === 0) run.history ??= runtime.histories.of(run.agent, run.id, Date.now());
}

/** Loaded only here, since it brings the engine with it. */
export function gateOf(runtime: Runtime): Promise<Gate> {
  runtime.gate ??= import("./gate/gate.js").then(({ Gate }) => {
    runtime.loadedGate = new Gate(runtime);
    return runtime.loadedGate;
  });
  return runtime.gate;
}

/** What would stop the call is left for the call itself to meet, where the model hears of it. */
async function endDryRun(call: OpenCall, asking: Promise<Approval | undefined>): Promise<Approval | undefined> {
  const approval = await asking.catch(() => undefined);
  call.endDryRun(approval?.state === "pending" ? approval.id : undefined);
  return approval;
}

/** Where frameworks pass the model's id for a call, and its cancellation: the Vercel AI SDK, LangChain, and OpenAI Agents. */
interface FrameworkExtra {
  toolCallId?: string;
  toolCall?: { id?: string; callId?: string };
  abortSignal?: unknown;
  signal?: unknown;
}

const extrasOf = (params: unknown[]) => params.slice(1) as (FrameworkExtra | undefined)[];

function describe<Params extends unknown[]>(params: Params, { args }: ToolOptions<Params>): Attributes {
  try {
    const ids = extrasOf(params).map((extra) => extra?.toolCallId ?? extra?.toolCall?.callId ?? extra?.toolCall?.id);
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
