import type { Span, TalkingSpan, TracePart } from "../model/span.js";
import { withAnnouncements, withOutcomes } from "./announcements.js";
import { answersBefore } from "./answers.js";
import { callOfGroup, groupCalls, isWrapper, type ToolSpan } from "./calls.js";
import { withLoggedTalks, withLoggedValues } from "./logged.js";
import { byStart, CLOCK_SLACK_MS, countLeading, encloses, groupKnown, type Tree, treeOf } from "./tree.js";

type Naming = Pick<TracePart, "name" | "namedBy">;

interface Trace {
  tree: Tree;
  groups: Map<Span, ToolSpan[]>;
  /** The spans of the call that each span is, or lies under. */
  enclosingCall: Map<Span, ToolSpan[] | undefined>;
  /** Graphs in other traces, by the id of the last call of their turn. */
  graphs: Map<string, Span[]>;
}

/**
 * Parts one trace's spans by run, in start order. A trace with no sign of an agent has no parts.
 * `linked` are spans of other traces that share a `link` with one of these.
 */
export function splitTrace(spans: Span[], linked: Span[] = []): TracePart[] {
  if (!spans.some(showsAgent)) return [];
  const distinct = [...new Map(spans.map((span) => [span.spanId, span])).values()];
  const tree = treeOf(withOutcomes(withAnnouncements(distinct, linked)));
  const groups = groupCalls(tree);
  const graphs = groupKnown(linked, (span) => (span.reply ? (span.announces?.[0]?.toolCallId ?? "") : undefined));
  const trace: Trace = { tree, groups, enclosingCall: tree.inherit((span) => groups.get(span)), graphs };
  const parts: TracePart[] = [];
  let rest = tree.spans;
  for (const [namedBy, key] of [
    ["run", "runId"],
    ["conversation", "conversationId"],
  ] as const) {
    const names = namesOf(trace, rest, key);
    for (const [name, members] of groupKnown(rest, (span) => names.get(span))) {
      if (members.some(showsAgent)) parts.push(partOf(trace, members, { name, namedBy }));
    }
    rest = rest.filter((span) => names.get(span) === undefined);
  }
  // What is left around named runs is the job that started them, unless it made calls itself.
  if (rest.some(parts.length > 0 ? (span) => span.call : showsAgent)) {
    parts.push(partOf(trace, rest, { name: (rest[0] as Span).traceId, namedBy: "trace" }));
  }
  return parts.sort((a, b) => a.startMs - b.startMs);
}

function showsAgent(span: Span): boolean {
  return Boolean(span.call || span.isAgent || span.expectation);
}

/** The run or conversation of each span: its own, an ancestor's, its call's, or the only one that it can be of. */
function namesOf(trace: Trace, spans: Span[], key: "runId" | "conversationId"): Map<Span, string | undefined> {
  const { tree, groups, enclosingCall } = trace;
  const all = new Set(spans.flatMap((span) => span[key] ?? []));
  if (all.size === 0) return new Map();
  const inherited = tree.inherit((span) => span[key]);
  const ends = groupKnown(spans, (span) => (span.end ? inherited.get(span) : undefined));
  const stillOpen = [...all].filter((name) => !ends.has(name));
  const runsAround = enclosingRuns(ends);
  // Children arrive before their parents, and the children of a missing parent belong together.
  const missingParent = tree.inherit((span) => (tree.parentOf(span) ? undefined : span.parentId));
  const kin = groupKnown(spans, (span) => (inherited.get(span) === undefined ? undefined : missingParent.get(span)));
  const namesOfKin = new Map(
    [...kin].map(([id, members]) => [id, new Set(members.map((span) => inherited.get(span)))]),
  );

  function nameOf(span: Span): string | undefined {
    const call = groups.get(span) ?? (inherited.get(span) ? undefined : enclosingCall.get(span));
    const known = (call ?? [span]).map((member) => inherited.get(member)).find(Boolean);
    if (known) return known;
    const subject = call?.[0] ?? span;
    if (all.size === 1 && !call) return [...all][0];
    const possible = new Set([...stillOpen.slice(0, 2), ...runsAround(subject)]);
    const likely = possible.size > 1 ? namesOfKin.get(missingParent.get(subject) ?? "") : possible;
    return likely?.size === 1 ? [...likely][0] : undefined;
  }
  return new Map(spans.map((span) => [span, nameOf(span)]));
}

/** Finds the ended runs within whose time a span lies: all of them, or two where there are more. */
function enclosingRuns(ends: Map<string, Span[]>): (span: Span) => string[] {
  const runs = [...ends].flatMap(([name, spans]) => spans.map((span) => ({ name, span })));
  runs.sort((a, b) => byStart(a.span, b.span));
  // For each run, the two names that end last among it and those that started before it.
  let lastTwo: typeof runs = [];
  const longest = runs.map((run) => {
    const byEnd = [...lastTwo, run].sort((a, b) => b.span.endMs - a.span.endMs);
    lastTwo = byEnd.filter(({ name }, at) => at === 0 || name !== byEnd[0]?.name).slice(0, 2);
    return lastTwo;
  });
  return (inner) => {
    const started = countLeading(runs, ({ span }) => span.startMs - CLOCK_SLACK_MS <= inner.startMs);
    return (longest[started - 1] ?? []).filter(({ span }) => encloses(span, inner)).map(({ name }) => name);
  };
}

function partOf(trace: Trace, spans: Span[], naming: Naming): TracePart {
  const { tree, groups, enclosingCall } = trace;
  const answerBefore = answersBefore(spans, (span) =>
    enclosingCall.get(span.call ? (tree.parentOf(span) as Span) : span),
  );
  const groupsHere = new Set(spans.flatMap((span) => (span.call ? [groups.get(span) as ToolSpan[]] : [])));
  const calls = new Map([...groupsHere].map((group) => [group, callOfGroup(group, answerBefore(group))]));
  const callOfSpan = new Map<string, string | null>();
  for (const span of spans) {
    const group = enclosingCall.get(span);
    const id = (group && calls.get(group)?.id) ?? null;
    callOfSpan.set(span.spanId, id);
    if (span.standInId) callOfSpan.set(span.standInId, id);
  }

  // An agent that a tool starts speaks to that tool, and its end is not the run's.
  const byEnd = spans.filter((span) => !callOfSpan.get(span.spanId)).sort((a, b) => a.endMs - b.endMs);
  const agents = byEnd.filter((span) => span.isAgent);
  const signals = spans.filter((span) => span.end);
  const last = agents.findLast((span) => span.end) ?? agents.at(-1);
  const tools = spans.filter((span) => span.call);
  // A wrapped run may go on after the framework's turn, and will say when it is over.
  const awaitsSignal = signals.length === 0 && tools.some((span) => isWrapper(span) && span.runId);
  const graphs = [...new Set(tools.flatMap((tool) => graphsEndingWith(trace, tool)))].sort(byStart);
  const replies = [...graphs, ...byEnd, ...agents, ...signals].filter((span) => span.reply !== undefined);

  // Spans of the application around the agent arrive last, and must not change who the agent is or when it ran.
  const own = spans.filter(showsAgent);
  const named = spans.find((span) => span.agent) ?? tools[0] ?? (own[0] as Span);
  const offers = new Set(spans.flatMap((span) => span.offers ?? []));
  const gaps = spans.flatMap((span) => span.gaps ?? []);
  return {
    traceId: named.traceId,
    ...naming,
    agent: named.agent ?? named.service ?? "unknown",
    agentVersion: named.agentVersion ?? own.find((span) => span.agentVersion)?.agentVersion,
    schema: spans.find((span) => span.schema)?.schema,
    startMs: own.reduce((earliest, span) => Math.min(earliest, span.startMs), Number.POSITIVE_INFINITY),
    endMs: own.reduce((latest, span) => Math.max(latest, span.endMs), 0),
    calls: withLoggedValues([...calls.values()], spans, callOfSpan),
    callOfSpan,
    agentEnded: last !== undefined && !awaitsSignal && tools.every((span) => span.startMs <= last.endMs),
    end: signals.length > 0 ? { calls: signals.flatMap((span) => span.end?.calls ?? []) } : undefined,
    verifies: spans.some((span) => span.verifies) || undefined,
    failed: last?.failed === true,
    reply: replies.at(-1)?.reply,
    talks: talksAmong([...graphs, ...withLoggedTalks(byEnd)]),
    offers: offers.size > 0 ? [...offers] : undefined,
    expectation: spans.findLast((span) => span.expectation)?.expectation,
    gaps: gaps.length > 0 ? gaps : undefined,
  };
}

/** The graphs in other traces that name this call as the last of their turn. */
function graphsEndingWith({ graphs }: Trace, tool: Span): Span[] {
  return graphs.get(tool.call?.toolCallId ?? "")?.filter((graph) => encloses(graph, tool)) ?? [];
}

/** Layers repeat each other, so only the best one counts: the application's word, else the model's, else the agent's. */
function talksAmong(spans: Span[]): TalkingSpan[] | undefined {
  const talking = spans.flatMap(({ traceId, startMs, endMs, isModel, talk }) =>
    talk ? [{ traceId, startMs, endMs, isModel, talk }] : [],
  );
  const models = talking.filter(({ isModel }) => isModel);
  const modelsShowText = models.some(({ talk }) => talk.input.length + talk.output.length > 0);
  const layers = [talking.filter(({ talk }) => talk.stated), modelsShowText ? models : [], talking];
  return layers.find((layer) => layer.length > 0);
}
