// Tells whether a call that is run again makes the change that was approved. Some values are new each time: those of
// sequences, random ids and the clock. They are masked, and so are the places that they were copied to.
import { createHash } from "node:crypto";
import { canonicalJson, isRow, type Json, type Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import type { Layout } from "../../model/gate.js";
import type { Tables } from "../rules/tables.js";

export interface Masking {
  /** By table. */
  layouts: Map<string, Layout>;
  tables: Tables;
  /** As `table.column`. */
  generated: string[];
  /** When the call ran, by each clock that it may have read. */
  times: { fromMs: number; toMs: number }[];
}

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;
const TIMESTAMP = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(\.\d+)?)(Z|[+-]\d\d:\d\d)?$/;
/** Text of this length does not equal a new id by chance, so it is masked wherever it stands. */
const UNMISTAKABLE = 16;
const QUARTER_HOUR_MS = 900_000;
const FURTHEST_ZONE_MS = 14 * 3_600_000;

type Cell = [column: string, value: Json];
export type MaskedChange = [table: string, op: string, before: Cell[] | null, after: Cell[] | null];

export function digestOf(changes: MaskedChange[]): string {
  // One statement may meet its rows in another order the next time.
  const lines = changes.map((change) => canonicalJson(change)).sort();
  return createHash("sha256").update(lines.join("\n")).digest("hex");
}

/** As `table.column`. */
export function differingColumns(one: MaskedChange[], other: MaskedChange[]): string[] {
  const surplus = new Map<string, { column: string; count: number }>();
  for (const [changes, step] of [
    [one, 1],
    [other, -1],
  ] as const) {
    for (const [table, op, ...rows] of changes) {
      for (const [name, value] of rows.flatMap((row) => row ?? [])) {
        const cell = canonicalJson([table, op, name, value]);
        surplus.set(cell, { column: `${table}.${name}`, count: (surplus.get(cell)?.count ?? 0) + step });
      }
    }
  }
  return [...new Set([...surplus.values()].filter(({ count }) => count !== 0).map(({ column }) => column))];
}

export function maskChanges(changes: RowChange[], masking: Masking): MaskedChange[] {
  const { layouts, tables, times } = masking;
  const { byColumn, anywhere } = findMinted(changes, masking);
  const fresh = new Set<string>();

  function maskInside(value: Json, isWritten: boolean): Json {
    if (Array.isArray(value)) return value.map((item) => maskInside(item, isWritten));
    if (isRow(value))
      return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, maskInside(item, isWritten)]));
    if (typeof value !== "string") return value;
    if (isWritten && isNow(value, times)) fresh.add(value);
    return fresh.has(value) ? { "\0": "now" } : (anywhere.get(value) ?? value);
  }

  function mask(table: string, row: Row | null, before?: Row | null): Cell[] | null {
    if (!row) return null;
    return (layouts.get(table)?.columns ?? []).flatMap(({ name, references }): Cell[] => {
      const value = row[name];
      if (value === undefined || tables.ignores(table, name)) return [];
      const places = [[table, name], ...references];
      const minted = places.map((place) => byColumn.get(canonicalJson([...place, value]))).find(Boolean);
      const isWritten = before !== undefined && canonicalJson(before?.[name]) !== canonicalJson(value);
      return [[name, minted ?? maskInside(value, isWritten)]];
    });
  }

  return changes
    .filter(({ table }) => !tables.ignoresTable(table))
    .map(({ table, op, before, after }) => [table, op, mask(table, before), mask(table, after, before)]);
}

/** A stand-in for each new value: by `[table, column, value]`, and by the value alone where that is unmistakable. */
function findMinted(
  changes: RowChange[],
  { layouts, generated }: Masking,
): Record<"byColumn" | "anywhere", Map<string, Json>> {
  const [byColumn, anywhere] = [new Map<string, Json>(), new Map<string, Json>()];
  for (const { table, before, after } of changes) {
    const layout = layouts.get(table);
    for (const { name, minted, references } of layout?.columns ?? []) {
      const value = after?.[name] ?? null;
      if (value === null) continue;
      // An id that the tool made itself.
      const isRandomKey = layout?.key?.includes(name) && UUID.test(String(value));
      const isNew = generated.includes(`${table}.${name}`)
        ? canonicalJson(before?.[name]) !== canonicalJson(value)
        : !before && references.length === 0 && (minted || isRandomKey);
      if (!isNew) continue;
      // Only keys are numbered: two rows may share a time ahead on one try and not on the next.
      const standIn = { "\0": layout?.key?.includes(name) ? byColumn.size : name };
      byColumn.set(canonicalJson([table, name, value]), standIn);
      if (typeof value === "string" && value.length >= UNMISTAKABLE) anywhere.set(value, standIn);
    }
  }
  return { byColumn, anywhere };
}

/** A timestamp with no zone may be of any, and one with no fraction may have been rounded. */
function isNow(text: string, times: Masking["times"]): boolean {
  const [, day, time, fraction, zone] = TIMESTAMP.exec(text) ?? [];
  if (!day) return false;
  const ms = Date.parse(`${day}T${time}${zone ?? "Z"}`);
  const slackMs = fraction ? 1 : 1000;
  return times.some(({ fromMs, toMs }) => {
    const sinceMs = ms - fromMs + slackMs;
    const offsetMs = zone ? 0 : Math.floor(sinceMs / QUARTER_HOUR_MS) * QUARTER_HOUR_MS;
    const withinMs = sinceMs - offsetMs;
    return Math.abs(offsetMs) <= FURTHEST_ZONE_MS && withinMs >= 0 && withinMs <= toMs - fromMs + 2 * slackMs;
  });
}
