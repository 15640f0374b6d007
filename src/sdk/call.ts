// One call's span, from its start to its end.
import type { Attributes, SpanContext } from "@opentelemetry/api";
import type { GateOutcome } from "../model/call.js";
import type { RunChange } from "../model/change.js";
import { ATTRIBUTE, BAGGAGE_KEY } from "../model/protocol.js";
import { ambient, type CallState, openCalls, spanIdIn } from "./context.js";
import { stoppedBy } from "./gate/errors.js";
import type { CallRecord } from "./gate/history.js";
import type { Runtime } from "./run.js";
import { errorCode, errorText, propertyOf, toContent, toJson } from "./serialize.js";
import { nowMs } from "./spans.js";

export interface OpenCall {
  marker: string;
  /** As at its start. */
  record: CallRecord;
  within<T>(body: () => T): T;
  succeed(result: unknown): void;
  fail(error: unknown): void;
  /** The gate has let it commit. `changes` are all that it made, where those are known. */
  passGate(outcome: GateOutcome, changes?: RunChange[]): void;
  /** Ends a call that made only a dry run. With no approval to wait for, the monitor hears nothing of it. */
  endDryRun(approval: string | undefined): void;
}

export interface McpResult {
  _meta?: Record<string, unknown>;
}

interface CallStart {
  tool: string;
  readOnly?: boolean;
  marked?: boolean;
  /** Only of a gated tool. */
  gate?: Pick<GateOutcome, "shadow">;
  attributes: Attributes;
  remoteParent?: SpanContext;
}

const MAX_OPEN_CALLS = 10_000;

export function startCall(runtime: Runtime, start: CallStart): OpenCall {
  const { tool, attributes, remoteParent, readOnly, marked } = start;
  const { run, gate: outerGate } = ambient.getStore() ?? {};
  // The agent of a call from another process is the caller.
  const identity = run?.identity ?? (remoteParent ? {} : { [ATTRIBUTE.agentName]: runtime.agent });
  const span = runtime.startSpan(
    `execute_tool ${tool}`,
    { ...identity, "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, ...attributes },
    remoteParent,
  );
  const call: CallState = { traceId: span.traceId, spanId: span.spanId, snapshots: [] };
  // Its writes commit after it has ended, or never.
  if (outerGate && !readOnly) call.missedMarker = true;
  const record: CallRecord = {
    id: span.spanId,
    traceId: span.traceId,
    tool,
    argsText: attributes["gen_ai.tool.call.arguments"] as string | undefined,
    toolCallId: attributes["gen_ai.tool.call.id"] as string | undefined,
    ok: true,
    readOnly,
    startMs: nowMs(),
    endMs: 0,
  };
  let gate: GateOutcome | undefined;
  let changes: RunChange[] | undefined;
  run?.history?.started.add(span.spanId);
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
      [ATTRIBUTE.callGate]: gate && toJson({ ...start.gate, ...gate }),
    };
    span.end({ ...outcome, ...more }, error);
    const paused = more?.[ATTRIBUTE.callPaused] === true;
    const ok = error === undefined && !paused;
    // The gate commits nothing of a call that fails.
    const isSeen = changes !== undefined || (!ok && start.gate !== undefined && !start.gate.shadow);
    const ending = { ok, paused, error, resultText: result, gate, marked: isSeen, endMs: nowMs() };
    run?.history?.add({ ...record, ...ending }, changes);
  }
  return {
    marker,
    record,
    passGate(outcome, made) {
      [gate, changes] = [outcome, made];
    },
    endDryRun(approval) {
      gate = { outcome: "waiting", approval };
      if (approval) return end(undefined, undefined, { [ATTRIBUTE.callPaused]: true });
      ended = true;
      openCalls.delete(call);
      run?.calls.delete(span.spanId);
    },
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
      // Another tool may pass the gate's error on, and its own writes stand.
      if (start.gate) gate = stoppedBy(error) ?? gate;
      if (name === "GraphInterrupt" || name === "NodeInterrupt" || name === "WritePending")
        end(undefined, undefined, { [ATTRIBUTE.callPaused]: true });
      else if (name === "ParentCommand") end(toContent(propertyOf(error, "command")));
      else end(undefined, errorText(error), { "error.type": errorCode(error) });
    },
  };
}
