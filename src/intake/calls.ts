// One call is often reported more than once: by the framework, by a wrapper, by an MCP client and by its server.

import { canonicalJson } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { Span } from "../model/span.js";
import { WRAPPER_LAYER } from "./dialects/writewatch.js";
import { CLOCK_SLACK_MS, encloses, groupKnown, MAX_CANDIDATES, type Tree } from "./tree.js";

export type ToolSpan = Span & { call: NonNullable<Span["call"]> };

/** LangChain starts its spans from a queue in the background, so one may begin after its tool has answered. */
const BACKGROUND_LAG_MS = 5000;
/** No name holds this character. */
const ANY_RUN = "\0";

export function isWrapper(span: Span): boolean {
  return span.layer?.startsWith(WRAPPER_LAYER) === true;
}

/** For every tool span, all the spans of its call. Those of one call share one list. */
export function groupCalls(tree: Tree): Map<Span, ToolSpan[]> {
  const tools = tree.spans.filter((span): span is ToolSpan => span.call !== undefined);
  const groups = new Map<Span, ToolSpan[]>(tools.map((span) => [span, [span]]));
  if (new Set(tools.map((span) => span.layer)).size < 2) return groups;
  const runIds = tree.inherit((span) => span.runId);
  const differ = (a?: string, b?: string): boolean => a !== undefined && b !== undefined && a !== b;
  // An MCP server may wrap its tool as its client does, which is how it gates it.
  const served = tree.inherit((span) => span.layer?.endsWith("mcp-server") || undefined);
  const clash = (a: ToolSpan, b: ToolSpan): boolean =>
    (a.layer === b.layer && served.get(a) === served.get(b)) || differ(runIds.get(a), runIds.get(b));

  function join(a: Span, b: Span): boolean {
    const [ours = [], theirs = []] = [groups.get(a), groups.get(b)];
    if (ours.some((one) => theirs.some((other) => clash(one, other)))) return false;
    for (const span of theirs) groups.set(span, ours);
    ours.push(...theirs);
    return true;
  }

  const above = tree.inherit((span) => span.call && span);
  for (const span of tools) {
    const parent = tree.parentOf(span);
    const outer = parent && above.get(parent);
    if (outer?.call && isSameTool(outer.call.tool, span.call.tool)) join(outer, span);
  }

  // Some frameworks never make their tool span active, so a wrapper's span stands beside it. Parallel calls
  // overlap in time, so the surest sign is tried first.
  const byId = groupKnown(tools, ({ call }) => call.toolCallId && `${bareName(call.tool)} ${call.toolCallId}`);
  const byArgs = groupKnown(tools, ({ call }) => `${bareName(call.tool)} ${canonicalJson(call.args)}`);
  const byName = groupKnown(tools, ({ call }) => bareName(call.tool));
  const passes = [
    { sign: byId, lateMs: 0 },
    { sign: byArgs, lateMs: 0 },
    { sign: byId, lateMs: BACKGROUND_LAG_MS },
    { sign: byArgs, lateMs: BACKGROUND_LAG_MS },
    { sign: byName, lateMs: 0 },
  ];

  /** Joins each span, in start order, to earlier ones whose calls lack a span of its layer. */
  function joinAlike(alike: ToolSpan[], lateMs: number): void {
    const layers = [...new Set(alike.map((span) => span.layer))];
    const has = (span: Span, layer?: string): boolean => groups.get(span)?.some((it) => it.layer === layer) === true;
    const isWhole = (span: Span): boolean => layers.every((layer) => has(span, layer));
    // By the layer that they lack, and by their run: a named one, none, or all runs together.
    const waiting = new Map<string, Set<ToolSpan>>();
    const keyOf = (layer?: string, runId = ""): string => `${layer} ${runId}`;
    for (const span of alike) {
      const runId = runIds.get(span);
      for (const key of runId ? [keyOf(span.layer, runId), keyOf(span.layer)] : [keyOf(span.layer, ANY_RUN)]) {
        const others = waiting.get(key) ?? new Set();
        let tried = 0;
        for (const other of others) {
          if (isWhole(span) || tried > MAX_CANDIDATES) break;
          if (has(other, span.layer) || other.endMs + CLOCK_SLACK_MS + lateMs < span.startMs) others.delete(other);
          else if (!((lateMs > 0 || encloses(other, span) || encloses(span, other)) && join(other, span))) tried++;
        }
      }
      for (const layer of layers.filter((each) => !has(span, each))) {
        for (const key of [keyOf(layer, runId), keyOf(layer, ANY_RUN)]) {
          waiting.set(key, (waiting.get(key) ?? new Set()).add(span));
        }
      }
    }
  }
  for (const { sign, lateMs } of passes) {
    for (const alike of sign.values()) if (alike.length > 1) joinAlike(alike, lateMs);
  }
  return groups;
}

/** The Claude Agent SDK names a tool `mcp__{server}__{tool}`. */
function bareName(tool: string): string {
  return tool.replace(/^mcp__.+?__/, "");
}

/** A client may put the MCP server's name in front of the tool's. */
export function isSameTool(outer: string, inner: string): boolean {
  return outer === inner || (outer.endsWith(inner) && /[_./:-]$/.test(outer.slice(0, -inner.length)));
}

/** The call that some spans report. A wrapper saw exactly what the tool saw, so its word comes first. */
export function callOfGroup(group: ToolSpan[], answerId?: string): Call {
  const spans = group.toSorted((a, b) => Number(isWrapper(b)) - Number(isWrapper(a)));
  const [lead] = spans as [ToolSpan];
  const first = <Key extends keyof ToolSpan["call"]>(key: Key): ToolSpan["call"][Key] | undefined =>
    spans.find(({ call }) => call[key] !== undefined)?.call[key];
  const ok = spans.every(({ call }) => call.ok);
  // A layer that does not know a pause for what it is reports an error.
  const paused = first("paused");
  const keyed = spans.find((span) => span.lacks !== "key" && span.call.args !== undefined);
  const args = keyed?.call.args;
  const result = ok ? first("result") : undefined;
  const why = (key: "args" | "result"): string | undefined => spans.map(({ call }) => call.hidden?.[key]).find(Boolean);
  const hidden = withoutUndefined({
    args: keyed ? undefined : (why("args") ?? "the span gives a lone argument without its name"),
    result: ok && result === undefined ? why("result") : undefined,
  });
  return withoutUndefined({
    id: lead.spanId,
    traceId: lead.traceId,
    tool: lead.call.tool,
    args,
    ok,
    result,
    error: paused ? undefined : first("error"),
    errorCode: paused ? undefined : first("errorCode"),
    paused,
    toolCallId: first("toolCallId"),
    answerId,
    startMs: Math.min(...spans.map((span) => span.startMs)),
    endMs: Math.max(...spans.map((span) => span.endMs)),
    hidden: hidden.args || hidden.result ? hidden : undefined,
    marked: first("marked"),
    missedMarker: first("missedMarker"),
    readOnly: first("readOnly"),
    snapshots: first("snapshots"),
    gate: first("gate"),
  });
}

function withoutUndefined<T extends object>(fields: T): T {
  const kept: Partial<T> = {};
  for (const key in fields) if (fields[key] !== undefined) kept[key] = fields[key];
  return kept as T;
}
