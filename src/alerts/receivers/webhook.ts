// https://www.standardwebhooks.com
import { createHmac } from "node:crypto";
import type { Outgoing } from "../http.js";
import type { Message } from "../message.js";
import type { ReceiverOf } from "../settings.js";

export function webhookRequest(receiver: ReceiverOf<"webhook">, message: Message): Outgoing {
  const { type, createdAt, summary, incident, run, links } = message;
  const body = JSON.stringify({ type, timestamp: createdAt, data: { summary, incident, run, links } });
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
