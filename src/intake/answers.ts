// Tells which answer of the model each call followed.
import type { Span } from "../model/span.js";
import { isWrapper, type ToolSpan } from "./calls.js";
import { countLeading, groupKnown } from "./tree.js";

/** An id that only counts the calls of one answer, such as "call_0" or "functions.refund:1". */
export const COUNTED_ID = /(?:^|[_:-])\d{1,2}$/;

/**
 * For the spans of one call, the id of the latest model span before it. `spans` are in start order, and `callAround`
 * gives the call that a span lies under: the model of an agent inside a tool answers only for that agent's calls.
 */
export function answersBefore(
  spans: Span[],
  callAround: (span: Span) => ToolSpan[] | undefined,
): (group: ToolSpan[]) => string | undefined {
  const levels = (wanted: (span: Span) => unknown): Map<ToolSpan[] | "top", Span[]> =>
    groupKnown(spans, (span) => (wanted(span) ? (callAround(span) ?? "top") : undefined));
  const models = levels((span) => span.isModel && !span.failed);
  const turns = levels((span) => span.isAgent);
  return (group) => {
    const toolCallId = group.find(({ call }) => call.toolCallId)?.call.toolCallId;
    if (!toolCallId) return undefined;
    const level = group.map(callAround).find((around) => around && around !== group) ?? "top";
    // With no model span, a new turn is the only sign of a new answer. A unique id in a new turn is a retry.
    const answers = models.get(level) ?? (COUNTED_ID.test(toolCallId) ? turns.get(level) : undefined) ?? [];
    // A framework that starts its spans late starts the model's late too.
    const { startMs } = group.find((span) => !isWrapper(span)) ?? (group[0] as ToolSpan);
    const hasBegun = (span: Span): boolean =>
      span.startMs < startMs || (span.startMs === startMs && (span.isAgent === true || span.endMs <= startMs));
    return answers[countLeading(answers, hasBegun) - 1]?.spanId;
  };
}
