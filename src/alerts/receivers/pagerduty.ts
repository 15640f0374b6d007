// https://developer.pagerduty.com/docs/events-api-v2/trigger-events/
import type { Outgoing } from "../http.js";
import { labelledLinks, type Message } from "../message.js";
import { clip } from "../page.js";
import type { ReceiverOf } from "../settings.js";

export function pagerDutyRequest({ url, routingKey }: ReceiverOf<"pagerduty">, message: Message): Outgoing {
  const { incident, run, summary, details, links } = message;
  // The time tells apart two monitors that share a service, as both number their incidents from 1.
  const event = { routing_key: routingKey, dedup_key: `writewatch-${incident.id}-${Date.parse(incident.openedAt)}` };
  if (incident.state === "resolved") return { url, body: JSON.stringify({ ...event, event_action: "resolve" }) };
  const payload = {
    summary,
    source: clip(incident.agent || "writewatch", 255),
    severity: incident.severity,
    timestamp: incident.openedAt,
    class: clip(incident.rule, 255),
    custom_details: { details, runCount: incident.runCount, run },
  };
  const client = { client: "Writewatch", client_url: links.incident, links: labelledLinks(links) };
  return { url, body: JSON.stringify({ ...event, event_action: "trigger", payload, ...client }) };
}
