// Pieces of the sentences in findings.
import type { Json, Row } from "../../lib/json.js";
import type { Finding, Verdict } from "../../model/verdict.js";
import { countOf, groupAlike } from "./listing.js";

const MAX_SHOWN_LENGTH = 120;
const MAX_ALIKE = 3;
const MAX_CELLS = 6;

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

/** Such as `amount 25, status "paid" and 3 more columns`. */
export function cellsText(cells: string[]): string {
  const rest = cells.length - MAX_CELLS;
  const listed = rest > 1 ? [...cells.slice(0, MAX_CELLS), `${rest} more columns`] : cells;
  return [listed.slice(0, -1).join(", "), listed.at(-1)].filter(Boolean).join(" and ");
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A verdict for a terminal: a line, and one more for each finding and reason. */
export function verdictText(id: string, { verdict, silent, findings, reasons, uncheckedCalls }: Verdict): string {
  const unchecked = verdict === "unchecked" && uncheckedCalls.length > 0;
  const details = [
    ...collapse(findings, findingText),
    ...reasons,
    ...(unchecked ? [`No rule checked ${uncheckedCalls.join(", ")}.`] : []),
  ];
  return [`${id}: ${verdict}${silent ? " (silent)" : ""}`, ...details.map((line) => `  ${line}`)]
    .map(printable)
    .join("\n");
}

/** A line for each of the first few findings of a sort, and one for the rest. */
export function collapse(findings: Finding[], lineFor: (finding: Finding) => string): string[] {
  return groupAlike(findings).flatMap((alike) => {
    const shown = alike.slice(0, MAX_ALIKE);
    const more = countOf(alike) - shown.length;
    return [...shown.map(lineFor), ...(more > 0 ? [`… and ${more} more like it.`] : [])];
  });
}

export function findingText({ kind, rule, severity, shadow, mended, message }: Finding): string {
  const marks = [severity === "warning" && "warning", shadow && "shadow", mended && "mended"].filter(Boolean);
  return `${[kind, ...marks].join(", ")} [${rule}] ${message}`;
}

/** Text from a run must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
