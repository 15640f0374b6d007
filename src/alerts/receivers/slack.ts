// https://docs.slack.dev/messaging/sending-messages-using-incoming-webhooks
import type { Outgoing } from "../http.js";
import { type Envelope, labelledLinks } from "../message.js";
import type { ReceiverOf } from "../settings.js";
import { escaped, escapedToFit } from "./markup.js";

/** Slack refuses a whole message for one longer text. */
const MAX_TEXT_LENGTH = 3000;

const fitted = (text: string): string => escapedToFit(text, MAX_TEXT_LENGTH);

export function slackRequest({ url }: ReceiverOf<"slack">, { summary, details, links }: Envelope): Outgoing {
  // Users' text goes only into plain_text, where nothing is a mention, a link or formatting.
  const sections = [summary, details].map((text) => ({
    type: "section",
    text: { type: "plain_text", text: fitted(text), emoji: false },
  }));
  const elements = labelledLinks(links)
    .map(({ text, href }) => `<${escaped(href).replaceAll("|", "%7C")}|${text}>`)
    .filter((text) => text.length <= MAX_TEXT_LENGTH)
    .map((text) => ({ type: "mrkdwn", text, verbatim: true }));
  const blocks = [...sections, { type: "context", elements }];
  return { url, body: JSON.stringify({ text: fitted(summary), mrkdwn: false, unfurl_links: false, blocks }) };
}
