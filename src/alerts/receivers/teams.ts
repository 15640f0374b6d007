// https://learn.microsoft.com/en-us/connectors/teams/#microsoft-teams-webhook
import type { Outgoing } from "../http.js";
import { type Envelope, labelledLinks } from "../message.js";
import { clip } from "../page.js";
import type { ReceiverOf } from "../settings.js";

/** Teams takes about 28 KB. The webhook answers before the card is posted, so a larger one is lost unseen. */
const MAX_BYTES = 24_000;
const MAX_LINK_LENGTH = 2000;

/** A TextRun, unlike a TextBlock, reads no Markdown. It does expand `{{DATE(…)}}`, which a word joiner prevents. */
function paragraph(text: string, style?: object): object {
  return {
    type: "RichTextBlock",
    inlines: [{ type: "TextRun", text: text.replace(/\{(?=\{)/g, "{\u2060"), ...style }],
  };
}

export function teamsRequest({ url }: Pick<ReceiverOf<"teams">, "url">, message: Envelope): Outgoing {
  const { type, summary, details, links } = message;
  const color = type === "incident.resolved" ? "Good" : type.startsWith("incident.") ? "Attention" : "Default";
  const lines = details.split("\n").filter(Boolean);
  const content = {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.2",
    msteams: { width: "Full" },
    body: [paragraph(summary, { weight: "Bolder", color }), ...lines.map((line) => paragraph(line))],
    actions: labelledLinks(links)
      .filter(({ href }) => Buffer.byteLength(href) <= MAX_LINK_LENGTH)
      .map(({ text, href }) => ({ type: "Action.OpenUrl", title: text, url: href })),
  };
  const attachments = [{ contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content }];
  const body = JSON.stringify({ type: "message", attachments });
  // It is not known whether Teams counts UTF-8 or UTF-16.
  const fits = Math.max(Buffer.byteLength(body), body.length * 2) <= MAX_BYTES;
  if (fits || details.length <= 1) return { url, body };
  return teamsRequest({ url }, { ...message, details: clip(details, Math.floor(details.length * 0.75)) });
}
