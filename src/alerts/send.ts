import { messageOf } from "../lib/errors.js";
import type { ApprovalMessage } from "./approval-messages.js";
import { exchange, type Outgoing } from "./http.js";
import type { Message } from "./message.js";
import { clip } from "./page.js";
import { alertmanagerRequest } from "./receivers/alertmanager.js";
import { opsgenieRequests } from "./receivers/opsgenie.js";
import { pagerDutyRequests } from "./receivers/pagerduty.js";
import { slackRequest } from "./receivers/slack.js";
import { teamsRequest } from "./receivers/teams.js";
import { webhookRequest } from "./receivers/webhook.js";
import type { AlertSettings, Receiver } from "./settings.js";

export const TIMEOUT_MS = 15_000;

export interface SendFailure {
  /** It never holds the receiver's URL, which may be a secret. */
  error: string;
  /** The receiver will never take this message. */
  final: boolean;
  retryAfterMs?: number;
}

function requestsFor(
  receiver: Receiver,
  message: Message | ApprovalMessage,
  settings: AlertSettings,
): Outgoing[] | undefined {
  if (receiver.type === "webhook") return [webhookRequest(receiver, message)];
  if (receiver.type === "slack") return [slackRequest(receiver, message)];
  if (receiver.type === "teams") return [teamsRequest(receiver, message)];
  // It was queued before the receiver's type was changed.
  if ("approval" in message) return undefined;
  if (receiver.type === "pagerduty") return pagerDutyRequests(receiver, message);
  if (receiver.type === "opsgenie") return opsgenieRequests(receiver, message);
  return [alertmanagerRequest(receiver, message, settings.resendEvery)];
}

/** Slack names its refusals, as in `channel_is_archived` or `no_service`. A proxy's 403 has no such name. */
const SLACK_REFUSAL = /^[a-z]+(_[a-z]+)+$/;

/** Whether the receiver has refused for good. A 4xx that says "later" or comes from a proxy has not. */
function isFinal({ type }: Receiver, status: number, text: string): boolean {
  // A webhook may answer 400 for a secret that is being replaced. The others mean the message itself.
  if (type === "webhook") return status === 410;
  if (status === 400 || status === 413) return true;
  // Its 401 is tried again, so that a page outlasts a key that is being replaced.
  if (type === "opsgenie") return status === 422;
  if (type === "teams") return status === 404 && text.includes("WorkflowNotFound");
  return type === "slack" && [403, 404, 410].includes(status) && SLACK_REFUSAL.test(text.trim());
}

/** Makes requests in turn, within one time limit. Gives nothing when the receiver answers each with 2xx. */
export async function ask(
  receiver: Receiver,
  requests: Outgoing[],
  stop?: AbortSignal,
): Promise<SendFailure | undefined> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
  const onStop = (): void => late.abort(stop?.reason);
  stop?.addEventListener("abort", onStop);
  try {
    for (const request of requests) {
      const { status, text, retryAfterMs } = await exchange(request, late.signal);
      if (status >= 200 && status < 300) continue;
      const final = isFinal(receiver, status, text);
      const said = text.replace(/[\s\p{Cc}]+/gu, " ");
      return { error: clip(`HTTP ${status} ${said}`.trim(), 200), final, retryAfterMs };
    }
    return undefined;
  } catch (error) {
    return { error: clip(messageOf(error), 200), final: false };
  } finally {
    clearTimeout(timer);
    stop?.removeEventListener("abort", onStop);
  }
}

export async function send(
  receiver: Receiver,
  message: Message | ApprovalMessage,
  settings: AlertSettings,
  stop?: AbortSignal,
): Promise<SendFailure | undefined> {
  const requests = requestsFor(receiver, message, settings);
  return requests ? ask(receiver, requests, stop) : { error: "it takes no approvals", final: true };
}
