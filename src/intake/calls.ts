// One call is often reported more than once: by the framework, by a wrapper, by an MCP client and by its server.

import { canonicalJson } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { Span } from "../model/span.js";
import { WRAPPER_LAYER } from "./dialects/writewatch.js";
import { CLOCK_SLACK_MS, encloses, groupKnown, type Tree } from "./tree.js";

export type ToolSpan = Span & { call: NonNullable<Span["call"]> };

/** LangChain starts its spans from a queue in the background, so one may begin after its tool has answered. */
const BACKGROUND_LAG_MS = 5000;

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
  const clash = (a: ToolSpan, b: ToolSpan): boolean => a.layer === b.layer || differ(runIds.get(a), runIds.get(b));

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
  const byId = groupKnown(tools, ({ call }) => call.toolCallId && `${call.tool} ${call.toolCallId}`);
  const byArgs = groupKnown(tools, ({ call }) => `${call.tool} ${canonicalJson(call.args)}`);
  const byName = groupKnown(tools, ({ call }) => call.tool);
  const passes = [
    { sign: byId, lateMs: 0 },
    { sign: byArgs, lateMs: 0 },
    { sign: byId, lateMs: BACKGROUND_LAG_MS },
    { sign: byArgs, lateMs: BACKGROUND_LAG_MS },
    { sign: byName, lateMs: 0 },
  ];
  for (const { sign, lateMs } of passes) {
    const meet = (a: Span, b: Span): boolean => lateMs > 0 || encloses(a, b) || encloses(b, a);
    for (const alike of sign.values()) {
      const open = new Map<string | undefined, Set<ToolSpan>>();
      for (const span of alike) {
        for (const [layer, others] of open) {
          if (groups.get(span)?.some((member) => member.layer === layer)) continue;
          for (const other of others) {
            if (other.endMs + CLOCK_SLACK_MS + lateMs < span.startMs) others.delete(other);
            else if (meet(other, span) && join(other, span)) break;
          }
        }
        open.set(span.layer, (open.get(span.layer) ?? new Set()).add(span));
      }
    }
  }
  return groups;
}

/** A client may put the MCP server's name in front of the tool's. */
function isSameTool(outer: string, inner: string): boolean {
  return outer === inner || (outer.endsWith(inner) && /[_./:-]$/.test(outer.slice(0, -inner.length)));
}

/** The call that some spans report. A wrapper saw exactly what the tool saw, so its word comes first. */
export function callOfGroup(group: ToolSpan[]): Call {
  const spans = group.toSorted((a, b) => Number(isWrapper(b)) - Number(isWrapper(a)));
  const [lead] = spans as [ToolSpan];
  const first = <Key extends keyof ToolSpan["call"]>(key: Key): ToolSpan["call"][Key] | undefined =>
    spans.find(({ call }) => call[key] !== undefined)?.call[key];
  const ok = spans.every(({ call }) => call.ok);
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
    error: first("error"),
    toolCallId: first("toolCallId"),
    startMs: Math.min(...spans.map((span) => span.startMs)),
    endMs: Math.max(...spans.map((span) => span.endMs)),
    hidden: hidden.args || hidden.result ? hidden : undefined,
    marked: first("marked"),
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
