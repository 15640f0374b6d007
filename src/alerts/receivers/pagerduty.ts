// https://developer.pagerduty.com/docs/events-api-v2/trigger-events/
import type { Outgoing } from "../http.js";
import { alertKeyOf, labelledLinks, type Message } from "../message.js";
import { clip } from "../page.js";
import type { ReceiverOf } from "../settings.js";

export function pagerDutyRequests({ url, routingKey }: ReceiverOf<"pagerduty">, message: Message): Outgoing[] {
  const { type, incident, run, summary, details, links } = message;
  const event = (action: string, fields?: object): Outgoing => ({
    url,
    body: JSON.stringify({ routing_key: routingKey, dedup_key: alertKeyOf(incident), event_action: action, ...fields }),
  });
  if (type === "incident.resolved") return [event("resolve")];
  if (type === "incident.silenced") return [event("acknowledge")];
  const payload = {
    summary,
    source: clip(incident.agent || "writewatch", 255),
    severity: incident.severity,
    timestamp: incident.openedAt,
    class: clip(incident.rule, 255),
    custom_details: { details, runCount: incident.runCount, run },
  };
  const trigger = event("trigger", {
    payload,
    client: "Writewatch",
    client_url: links.incident,
    links: labelledLinks(links),
  });
  // An acknowledged alert pages nobody, however often it is triggered. After a resolve, its key opens a new one.
  return type === "incident.resumed" ? [event("resolve"), trigger] : [trigger];
}
