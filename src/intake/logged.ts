// Gives calls and model spans what they lack, from GenAI log events of their run. Those may come before or after them.
import type { Call } from "../model/call.js";
import type { SpanMessage, Talk } from "../model/message.js";
import type { Logged, LoggedUse, Span } from "../model/span.js";
import { COUNTED_ID } from "./answers.js";
import { isSameTool } from "./calls.js";
import { hasWords } from "./talk.js";
import { countLeading, groupKnown } from "./tree.js";

type LogSpan = Span & { logged: Logged };

/** `under` is the span that its record was emitted under: most often one request to a model. */
type Use = LoggedUse & { under: string | undefined };

function logsAmong(spans: Span[]): LogSpan[] {
  const logs = spans.filter((span): span is LogSpan => span.logged !== undefined);
  return logs.sort((a, b) => a.startMs - b.startMs || a.logged.receivedMs - b.logged.receivedMs);
}

/** What a call's own span says always stands. A value that could be another call's is not taken. */
export function withLoggedValues(calls: Call[], spans: Span[], callOfSpan: Map<string, string | null>): Call[] {
  const uses = logsAmong(spans).flatMap(({ logged, parentId }) =>
    logged.uses.map((use) => ({ ...use, under: parentId })),
  );
  if (uses.length === 0) return calls;
  uses.sort((a, b) => a.atMs - b.atMs);
  const ofSide = (wanted: Use["side"]): Use[] => uses.filter(({ side }) => side === wanted);
  const [args, results] = [finder(calls, ofSide("args")), finder(calls, ofSide("result"))];
  // An event under the call's own span needs neither an id nor a name.
  const underCall = groupKnown(ofSide("result"), ({ under, toolCallId }) =>
    under && !toolCallId && callOfSpan.get(under) === under ? under : undefined,
  );
  return calls.map((call) => {
    const given = call.args === undefined ? args(call)?.args : undefined;
    const lacksResult = call.ok && call.result === undefined;
    const { result, error } = (lacksResult && (results(call) ?? underCall.get(call.id)?.at(-1))) || {};
    if (given === undefined && result === undefined && error === undefined) return call;
    const { hidden: { args: whyArgs, result: whyResult } = {}, ...known } = call;
    const hidden = {
      ...(given === undefined && whyArgs && { args: whyArgs }),
      ...(result === undefined && error === undefined && whyResult && { result: whyResult }),
    };
    return {
      ...known,
      ...(given !== undefined && { args: given }),
      ...(result !== undefined && { result }),
      ...(error !== undefined && { ok: false, error }),
      ...(Object.keys(hidden).length > 0 && { hidden }),
    };
  });
}

/** Finds a call's use by its id or, where one of the two has none, by its tool. Both lists are in time order. */
function finder(calls: Call[], uses: Use[]): (call: Call) => Use | undefined {
  const callsById = groupKnown(calls, ({ toolCallId }) => toolCallId);
  const callsByTool = groupKnown(calls, ({ tool }) => tool);
  const byId = groupKnown(uses, ({ toolCallId }) => toolCallId);
  const byTool = groupKnown(uses, ({ tool }) => tool);
  const idless = groupKnown(uses, ({ tool, toolCallId }) => (toolCallId ? undefined : tool));
  return (call) => {
    const { toolCallId: id, tool } = call;
    const same = byId.get(id ?? "");
    if (id && same) {
      const use = COUNTED_ID.test(id) ? byTime(call, callsById.get(id) ?? [], same) : same.at(-1);
      return use?.tool === undefined || isSameTool(use.tool, tool) ? use : undefined;
    }
    return byTime(call, callsByTool.get(tool) ?? [], (id ? idless : byTool).get(tool) ?? []);
  };
}

/**
 * Among calls that look alike, a call's use is in the last answer before it, or last in the first history after it.
 * Calls with no record between them cannot be told apart.
 */
function byTime(call: Call, alike: Call[], uses: Use[]): Use | undefined {
  // Some SDKs time their log records to the whole millisecond.
  const before = (ms: number): number => countLeading(uses, ({ atMs }) => atMs < Math.floor(ms));
  const place = countLeading(alike, ({ startMs }) => startMs < call.startMs);
  const [previous, next] = [alike[place - 1], alike[place + 1]];
  if (alike[place] !== call) return undefined;
  const [since, start] = [previous ? before(previous.endMs) : 0, before(previous ? call.endMs : call.startMs)];
  const after = uses.slice(start, next ? before(next.startMs) : undefined);
  const isAlone = (!previous || since < start) && (!next || after.length > 0);
  if (!isAlone) return undefined;
  const history = after.filter(({ asked }) => !asked);
  const told = history.findLast(({ under }) => under === history[0]?.under);
  const answers = uses.slice(since, start).filter(({ asked }) => asked);
  const lastAnswer = answers.filter(({ under }) => under === answers.at(-1)?.under);
  return lastAnswer.length > 1 ? undefined : (told ?? lastAnswer[0]);
}

/** Puts the messages of each span's log events together, and gives them to that span unless it has its own. */
export function withLoggedTalks(spans: Span[]): Span[] {
  const logs = logsAmong(spans);
  if (logs.length === 0) return spans;
  const others = spans.filter((span) => !span.logged);
  const byId = new Map(others.map((span) => [span.spanId, span]));
  const talking = [...groupKnown(logs, (log) => log.talk && (log.parentId ?? log.spanId))].flatMap(([id, pieces]) => {
    const parent = byId.get(id);
    const talk = joined(pieces);
    if (parent?.talk || !hasWords(talk)) return [];
    const own = { ...(pieces[0] as Span), endMs: (pieces.at(-1) as Span).endMs, isModel: true };
    return [{ ...(parent?.isModel || parent?.isAgent ? parent : own), talk }];
  });
  return [...others, ...talking];
}

function joined(pieces: LogSpan[]): Talk {
  const talk: Talk & { skipped: number } = { input: [], output: [], skipped: 0 };
  const followedBy = (messages: SpanMessage[], calls: number): SpanMessage[] =>
    calls === 0 ? messages : messages.map((message) => ({ ...message, callsAfter: (message.callsAfter ?? 0) + calls }));
  for (const piece of pieces) {
    const { input, output, skipped = 0, cut } = piece.talk as Talk;
    // A history has no hole, so what came before the messages that were left out goes with them.
    if (skipped > 0) talk.skipped += talk.input.splice(0).length + skipped;
    talk.input = [...followedBy(talk.input, piece.logged.calls.input), ...input];
    talk.output = [...followedBy(talk.output, piece.logged.calls.output), ...output];
    if (cut) talk.cut = true;
  }
  return talk;
}
