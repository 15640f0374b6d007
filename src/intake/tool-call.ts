// Decides how a call ended, from its span and its result.

import type { Budget } from "../engine/results/budget.js";
import { type Outcome, unwrap } from "../engine/results/results.js";
import { type Content, digText } from "../engine/results/values.js";
import { ATTRIBUTE } from "../model/protocol.js";
import type { Span } from "../model/span.js";
import { fromEvents, type RawSpan, textOf } from "./raw-span.js";

export const MAX_ERROR_CHARS = 2000;
const MAX_CODE_CHARS = 200;

/** Frameworks pause a tool by throwing through it. */
const PAUSE_TYPE =
  /(?:^|\.)(?:Graph|Node)Interrupt$|^pydantic_ai\..*\.(?:CallDeferred|ApprovalRequired)$|^strands\..*\.InterruptException$/;
/** Some instrumentations record only the message, with or without the stack. */
const PAUSE_MESSAGE = /^(?:Graph|Node)Interrupt[:(]|^[([]Interrupt\(value=/m;
/** LangGraph carries a tool's Command to the parent graph in the same way. */
const HAND_OVER = /(?:^|\.)ParentCommand(?:$|[:(])/m;

const CODE_KEYS = [
  "db.response.status_code",
  "http.response.status_code",
  "rpc.response.status_code",
  "rpc.jsonrpc.error_code",
  "error.type",
];

export interface CallFields {
  tool: string | undefined;
  toolCallId?: string;
  args: Content;
  result: Outcome;
}

export function errorOf(span: RawSpan): string | undefined {
  return span.message || digText(fromEvents(span, "exception.message"));
}

function exceptionType(span: RawSpan): string | undefined {
  return digText(fromEvents(span, "exception.type"));
}

export function isPause(span: RawSpan): boolean {
  const { attributes } = span;
  return (
    String(attributes.get(ATTRIBUTE.callPaused)) === "true" ||
    attributes.has("pydantic_ai.tool.deferral.name") ||
    PAUSE_TYPE.test(exceptionType(span) ?? textOf(attributes, "error.type") ?? "") ||
    PAUSE_MESSAGE.test(errorOf(span) ?? "")
  );
}

export function callOf(span: RawSpan, fields: CallFields): NonNullable<Span["call"]> {
  const { attributes } = span;
  const error = errorOf(span);
  const errorCode = CODE_KEYS.map((key) => textOf(attributes, key)).find(Boolean) ?? exceptionType(span);
  const handsOver = [errorCode, error].some((text) => text && HAND_OVER.test(text));
  const failed = fields.result.failed || (!handsOver && (span.failed || attributes.has("error.type")));
  const result = { ...fields.result, failed, paused: fields.result.paused || isPause(span) };
  const call = callFrom({ ...fields, result }, { error, errorCode }, span.budget);
  call.tool ||= span.name || "unknown";
  return call;
}

/** The call, with its result unwrapped. `failure` counts only if it failed. */
export function callFrom(
  { tool, toolCallId, args, result: given }: CallFields,
  failure: { error?: string; errorCode?: string },
  budget: Budget,
): NonNullable<Span["call"]> {
  const result = unwrap({ ...given, toolCallId }, budget);
  const ok = !(result.failed || result.paused);
  const failed = !ok && !result.paused;
  const hidden = { args: args.hidden, result: ok ? result.hidden : undefined };
  const said = digText(result.value) ?? digText(result.value, "error");
  const error = (failure.error === failure.errorCode ? said : failure.error) ?? said ?? failure.errorCode;
  return {
    tool: tool ?? result.tool ?? "",
    toolCallId: result.toolCallId,
    args: args.value,
    ok,
    result: ok ? result.value : undefined,
    error: failed ? error?.slice(0, MAX_ERROR_CHARS) : undefined,
    errorCode: failed ? failure.errorCode?.slice(0, MAX_CODE_CHARS) : undefined,
    paused: result.paused || undefined,
    hidden: hidden.args || hidden.result ? hidden : undefined,
  };
}
