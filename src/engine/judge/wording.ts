// Pieces of the sentences in findings.
import type { Json, Row } from "../../lib/json.js";
import type { Finding, Verdict } from "../../model/verdict.js";

const MAX_SHOWN_LENGTH = 120;

export const PAST = { insert: "inserted", update: "updated", delete: "deleted", upsert: "written" } as const;

export function show(value: Json | undefined): string {
  const text = JSON.stringify(value ?? null);
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

/** Such as `refunds row id="R-1"`. */
export function nameRow(table: string, key: Row | null | undefined): string {
  const parts = Object.entries(key ?? {}).map(([column, value]) => `${column}=${show(value)}`);
  return parts.length > 0 ? `${table} row ${parts.join(", ")}` : `a row of ${table}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A verdict for a terminal: a line, and one more for each finding and reason. */
export function verdictText(id: string, { verdict, silent, findings, reasons, uncheckedCalls }: Verdict): string {
  const unchecked = verdict === "unchecked" && uncheckedCalls.length > 0;
  const details = [
    ...findings.map(findingText),
    ...reasons,
    ...(unchecked ? [`No rule checked ${uncheckedCalls.join(", ")}.`] : []),
  ];
  return [`${id}: ${verdict}${silent ? " (silent)" : ""}`, ...details.map((line) => `  ${line}`)]
    .map(printable)
    .join("\n");
}

export function findingText({ kind, rule, severity, shadow, mended, message }: Finding): string {
  const marks = [severity === "warning" && "warning", shadow && "shadow", mended && "mended"].filter(Boolean);
  return `${[kind, ...marks].join(", ")} [${rule}] ${message}`;
}

/** Text from a run must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
