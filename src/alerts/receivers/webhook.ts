// https://www.standardwebhooks.com
import { createHmac } from "node:crypto";
import type { ApprovalMessage } from "../approval-messages.js";
import type { Outgoing } from "../http.js";
import type { Message } from "../message.js";
import type { ReceiverOf } from "../settings.js";

export function webhookRequest(receiver: ReceiverOf<"webhook">, message: Message | ApprovalMessage): Outgoing {
  const { createdAt, summary, links } = message;
  // To a program, the page that follows a silence is one more update.
  const type = message.type === "incident.resumed" ? "incident.updated" : message.type;
  const subject =
    "approval" in message ? { approval: message.approval } : { incident: message.incident, run: message.run };
  const body = JSON.stringify({ type, timestamp: createdAt, data: { summary, ...subject, links } });
  const id = `msg_${message.id}`;
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signatures = receiver.secret.map((secret) => {
    const key = Buffer.from(secret.slice("whsec_".length), "base64");
    return `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`;
  });
  const headers: Record<string, string> = { ...receiver.headers, "webhook-id": id, "webhook-timestamp": timestamp };
  if (signatures.length > 0) headers["webhook-signature"] = signatures.join(" ");
  return { url: receiver.url, headers, body };
}
