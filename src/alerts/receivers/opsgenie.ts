// https://docs.opsgenie.com/docs/alert-api
import type { Outgoing } from "../http.js";
import { alertKeyOf, labelledLinks, type Message } from "../message.js";
import { clip } from "../page.js";
import type { ReceiverOf } from "../settings.js";
import { escapedToFit } from "./markup.js";

const MAX_MESSAGE_LENGTH = 130;
const MAX_DESCRIPTION_LENGTH = 15_000;
/** Keeps the four links and the names within the 8,000 characters that `details` may hold in all. */
const MAX_LINK_LENGTH = 1800;
const PRIORITIES = { critical: "P1", error: "P2", warning: "P4" };

export function opsgenieRequests({ url, apiKey }: ReceiverOf<"opsgenie">, message: Message): Outgoing[] {
  const { type, incident, summary, details, links } = message;
  const alias = alertKeyOf(incident);
  const source = "Writewatch";
  const request = (path: string, body: object, method?: "PUT"): Outgoing => ({
    method,
    url: url.replace(/(\/v2\/alerts)?\/*$/, `/v2/alerts${path}`),
    headers: { authorization: `GenieKey ${apiKey}` },
    body: JSON.stringify(body),
  });
  const path = (action: string): string => `/${alias}/${action}?identifierType=alias`;
  const act = (action: string, note: string): Outgoing =>
    request(path(action), { source, note: escapedToFit(note, MAX_DESCRIPTION_LENGTH) });
  if (type === "incident.resolved") return [act("close", details)];
  if (type === "incident.silenced") return [act("acknowledge", "It was silenced in Writewatch.")];

  const title = clip(summary, MAX_MESSAGE_LENGTH);
  const linked = labelledLinks(links).filter(({ href }) => href.length <= MAX_LINK_LENGTH);
  const create = request("", {
    alias,
    source,
    message: title,
    // Opsgenie renders HTML here.
    description: escapedToFit(`${summary}\n\n${details}`, MAX_DESCRIPTION_LENGTH),
    entity: clip(incident.agent || "writewatch", 200),
    priority: PRIORITIES[incident.severity],
    details: { Rule: clip(incident.rule, 200), ...Object.fromEntries(linked.map(({ text, href }) => [text, href])) },
  });
  // Creating an alert that is open only raises its count: its title and its acknowledgement stay.
  const retitle = request(path("message"), { message: title }, "PUT");
  if (type === "incident.resumed") return [create, retitle, act("unacknowledge", "Its silence has ended.")];
  return type === "incident.updated" ? [create, retitle] : [create];
}
