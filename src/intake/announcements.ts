// Gives a call what its own span lacks, from the span that asked for it or the one that saw how it ended.
import { canonicalJson, isRow } from "../lib/json.js";
import type { Announcement, Span } from "../model/span.js";
import { byStart, CLOCK_SLACK_MS, countLeading, encloses, groupKnown, MAX_CANDIDATES } from "./tree.js";

interface Offer {
  from: Span;
  call: Announcement;
}

/** Offers in start order, how many of them were made so far, and those of these that may still be free. */
interface Offers {
  all: Offer[];
  seen: number;
  open: Offer[];
}

export function withAnnouncements(spans: Span[], linked: Span[]): Span[] {
  const announcers = [...spans, ...linked].filter((span) => span.announces).sort(byStart);
  if (announcers.length === 0) return spans;
  // The latest offer is taken first, and of one span's offers its first.
  const offers = announcers.flatMap((from) => (from.announces ?? []).map((call) => ({ from, call })).reverse());
  const lists = (keyOf: (offer: Offer) => string | undefined): Map<string, Offers> =>
    new Map([...groupKnown(offers, keyOf)].map(([key, all]) => [key, { all, seen: 0, open: [] }]));
  const byParent = lists(({ from }) => from.spanId);
  const byArgs = lists(({ call }) => canonicalJson(call.args));
  const byLoneValue = lists(({ call }) => {
    const values = isRow(call.args) ? Object.values(call.args) : [];
    return values.length === 1 ? canonicalJson(values[0]) : undefined;
  });
  const taken = new Set<Offer>();

  /** Takes the latest offer that fits. Spans must ask in start order. */
  function take(list: Offers | undefined, span: Span, fits: (offer: Offer) => boolean): Offer | undefined {
    if (!list) return undefined;
    const { all, open } = list;
    const made = countLeading(all, ({ from }) => from.startMs <= span.startMs + CLOCK_SLACK_MS);
    while (list.seen < made) open.push(all[list.seen++] as Offer);
    for (let at = open.length - 1, tried = 0; at >= 0 && tried < MAX_CANDIDATES; at--) {
      const offer = open[at] as Offer;
      if (taken.has(offer)) open.splice(at, 1);
      else if (fits(offer)) return offer;
      else tried++;
    }
    return undefined;
  }

  function offerFor(span: Span, call: NonNullable<Span["call"]>): Offer | undefined {
    const fits = (offer: Offer): boolean =>
      span.lacks === "name" ? encloses(offer.from, span) : offer.call.tool === call.tool;
    const alike = (span.lacks === "key" ? byLoneValue : byArgs).get(canonicalJson(call.args));
    return take(byParent.get(span.parentId ?? ""), span, fits) ?? take(alike, span, fits);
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

export function withOutcomes(spans: Span[]): Span[] {
  const witnesses = spans.filter((span) => span.outcome);
  if (witnesses.length === 0) return spans;
  const tools = spans.filter((span) => span.call).sort(byStart);
  const byCallId = groupKnown(tools, (span) => span.call?.toolCallId);
  const outcomes = new Map<string | undefined, Span["outcome"]>();
  for (const witness of witnesses.sort(byStart)) {
    const { outcome, parentId, startMs, endMs } = witness;
    const tries = byCallId.get(outcome?.toolCallId ?? "") ?? [];
    const last = tries[countLeading(tries, (span) => span.startMs <= endMs) - 1];
    if (!outcome?.toolCallId) outcomes.set(parentId, outcome);
    else if (last && last.startMs >= startMs && last.call?.result === undefined) outcomes.set(last.spanId, outcome);
  }
  return spans.map((span) => {
    const outcome = outcomes.get(span.spanId);
    if (!span.call || !outcome) return span;
    return { ...span, call: { ...span.call, ok: false, paused: outcome.paused, error: outcome.error } };
  });
}
