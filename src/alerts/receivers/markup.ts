import { clip } from "../page.js";

/** Keeps text from being read as tags, in Slack's markup or in HTML. */
export function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

export function escapedToFit(text: string, length: number): string {
  return clip(escaped(text), length).replace(/&\w*…$/, "…");
}
