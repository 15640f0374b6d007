// Writewatch's own attributes, which may stand on a span of any dialect.

import { z } from "zod";
import { contentOf } from "../../engine/results/values.js";
import { GateOutcome } from "../../model/call.js";
import { Expectation } from "../../model/expectation.js";
import { ATTRIBUTE, SDK_SCOPE } from "../../model/protocol.js";
import { SpanId } from "../../model/requests.js";
import type { Span } from "../../model/span.js";
import { type RawSpan, textOf } from "../raw-span.js";
import { statedTalk } from "../talk.js";

const CallIds = z.array(SpanId);
const Tables = z.array(z.string());

/** Starts the layer of a wrapper that stands right around a tool's body. */
export const WRAPPER_LAYER = "wrapper:";

export function addOwnAttributes(raw: RawSpan, span: Span): void {
  const { attributes } = raw;

  function read<T>(key: string, schema: z.ZodType<T>): T | undefined {
    if (!attributes.has(key)) return undefined;
    const { value, hidden } = contentOf(attributes.get(key), raw.budget);
    const { data, error } = schema.safeParse(value);
    const issue = error?.issues[0];
    if (issue) {
      const reason = hidden ?? [issue.path.join("."), issue.message].filter(Boolean).join(": ");
      span.gaps = [...(span.gaps ?? []), `The attribute ${key} of span ${span.spanId} cannot be read: ${reason}.`];
    }
    return data;
  }
  const isSet = (key: string): true | undefined =>
    attributes.get(key) === true || attributes.get(key) === "true" || undefined;

  span.runId = textOf(attributes, ATTRIBUTE.runId);
  span.schema = textOf(attributes, ATTRIBUTE.runSchema);
  span.verifies = isSet(ATTRIBUTE.runVerifies);
  span.standInId = textOf(attributes, ATTRIBUTE.standIn);
  span.reply = textOf(attributes, ATTRIBUTE.runReply) ?? span.reply;
  span.expectation = read(ATTRIBUTE.runExpectation, Expectation);
  const calls = read(ATTRIBUTE.runCalls, CallIds);
  if (calls) span.end = { calls };
  if (attributes.has(ATTRIBUTE.runCalls)) span.isAgent = true;

  if (raw.budget.settings.messages && attributes.has(ATTRIBUTE.runMessages)) {
    const { value } = contentOf(attributes.get(ATTRIBUTE.runMessages), raw.budget);
    span.talk = statedTalk(value, span, isSet(ATTRIBUTE.runMessagesCut));
  }

  const isOwn = raw.scope.startsWith(SDK_SCOPE) || attributes.has(ATTRIBUTE.callMarked) || calls !== undefined;
  span.agent = textOf(attributes, ATTRIBUTE.agentName);
  if (isOwn || span.runId) span.agent ??= textOf(attributes, "gen_ai.agent.name");
  if (!span.call) return;
  if (isOwn) span.layer = WRAPPER_LAYER + span.layer;
  span.call.marked = isSet(ATTRIBUTE.callMarked);
  span.call.missedMarker = isSet(ATTRIBUTE.callMissedMarker);
  span.call.readOnly = isSet(ATTRIBUTE.callReadOnly);
  span.call.snapshots = read(ATTRIBUTE.callSnapshots, Tables);
  span.call.gate = read(ATTRIBUTE.callGate, GateOutcome);
}
