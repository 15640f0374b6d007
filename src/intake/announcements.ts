// Gives a call what its own span lacks, from the span of the model or the graph node that asked for it.
import { canonicalJson, isRow } from "../lib/json.js";
import type { Announcement, Span } from "../model/span.js";
import { byStart, CLOCK_SLACK_MS, encloses, groupKnown } from "./tree.js";

interface Offer {
  from: Span;
  call: Announcement;
}

export function withAnnouncements(spans: Span[], linked: Span[]): Span[] {
  const announcers = [...spans, ...linked].filter((span) => span.announces).sort(byStart);
  if (announcers.length === 0) return spans;
  const offers = announcers.flatMap((from) => (from.announces ?? []).map((call) => ({ from, call })));
  const byParent = groupKnown(offers, ({ from }) => from.spanId);
  const byArgs = groupKnown(offers, ({ call }) => canonicalJson(call.args));
  const byLoneValue = groupKnown(offers, ({ call }) => {
    const values = isRow(call.args) ? Object.values(call.args) : [];
    return values.length === 1 ? canonicalJson(values[0]) : undefined;
  });
  const taken = new Set<Offer>();

  function offerFor(span: Span, call: NonNullable<Span["call"]>): Offer | undefined {
    const fits = (offer: Offer): boolean =>
      !taken.has(offer) &&
      offer.from.startMs <= span.startMs + CLOCK_SLACK_MS &&
      (span.lacks === "name" ? encloses(offer.from, span) : offer.call.tool === call.tool);
    const alike = (span.lacks === "key" ? byLoneValue : byArgs).get(canonicalJson(call.args));
    return byParent.get(span.parentId ?? "")?.find(fits) ?? alike?.findLast(fits);
  }

  return spans.toSorted(byStart).map((span) => {
    const { call } = span;
    const offer = call && (span.lacks || !call.toolCallId) ? offerFor(span, call) : undefined;
    if (!call || !offer) return span;
    taken.add(offer);
    const { tool, toolCallId, args } = offer.call;
    const repaired = { tool, toolCallId: call.toolCallId ?? toolCallId, args: span.lacks === "key" ? args : call.args };
    return { ...span, lacks: undefined, call: { ...call, ...repaired } };
  });
}
