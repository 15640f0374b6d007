// Pieces of the sentences in findings.
import type { Json, Row } from "../model/json.js";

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
