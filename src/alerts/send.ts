import { messageOf } from "../lib/errors.js";
import type { ApprovalMessage } from "./approval-messages.js";
import { exchange, type Outgoing } from "./http.js";
import type { Message } from "./message.js";
import { clip } from "./page.js";
import { alertmanagerRequest } from "./receivers/alertmanager.js";
import { pagerDutyRequest } from "./receivers/pagerduty.js";
import { slackRequest } from "./receivers/slack.js";
import { webhookRequest } from "./receivers/webhook.js";
import type { AlertSettings, Receiver } from "./settings.js";

export interface SendFailure {
  /** It never holds the receiver's URL, which may be a secret. */
  error: string;
  /** The receiver will never take this message. */
  final: boolean;
  retryAfterMs?: number;
}

function requestFor(
  receiver: Receiver,
  message: Message | ApprovalMessage,
  settings: AlertSettings,
): Outgoing | undefined {
  if (receiver.type === "webhook") return webhookRequest(receiver, message);
  if (receiver.type === "slack") return slackRequest(receiver, message);
  // It was queued before the receiver's type was changed.
  if ("approval" in message) return undefined;
  return receiver.type === "pagerduty"
    ? pagerDutyRequest(receiver, message)
    : alertmanagerRequest(receiver, message, settings.resendEvery);
}

/** Slack names its refusals, as in `channel_is_archived` or `no_service`. A proxy's 403 has no such name. */
const SLACK_REFUSAL = /^[a-z]+(_[a-z]+)+$/;

/** Whether the receiver has refused for good. A 4xx that says "later" or comes from a proxy has not. */
function isFinal({ type }: Receiver, status: number, text: string): boolean {
  // A webhook may answer 400 for a secret that is being replaced. The others mean the message itself.
  if (type === "webhook") return status === 410;
  if (status === 400 || status === 413) return true;
  return type === "slack" && [403, 404, 410].includes(status) && SLACK_REFUSAL.test(text.trim());
}

/** Gives nothing when the receiver answers 2xx. */
export async function ask(receiver: Receiver, request: Outgoing, stop?: AbortSignal): Promise<SendFailure | undefined> {
  try {
    const { status, text, retryAfterMs } = await exchange(request, stop);
    if (status >= 200 && status < 300) return undefined;
    const final = isFinal(receiver, status, text);
    const said = text.replace(/[\s\p{Cc}]+/gu, " ");
    return { error: clip(`HTTP ${status} ${said}`.trim(), 200), final, retryAfterMs };
  } catch (error) {
    return { error: clip(messageOf(error), 200), final: false };
  }
}

export async function send(
  receiver: Receiver,
  message: Message | ApprovalMessage,
  settings: AlertSettings,
  stop?: AbortSignal,
): Promise<SendFailure | undefined> {
  const request = requestFor(receiver, message, settings);
  return request ? ask(receiver, request, stop) : { error: "it takes no approvals", final: true };
}
