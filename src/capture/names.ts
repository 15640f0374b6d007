import pg from "pg";
import type { Watch } from "./settings.js";

export const quoteName = pg.escapeIdentifier;
export const quoteText = pg.escapeLiteral;

/** The comment trigger's marker, as a message prefix and a setting. It is apart from a tool's, which outranks it. */
export const COMMENT_MARKER = "writewatch.comment";
export const FENCE_PREFIX = "writewatch.fence";
/** Set-up's message that the catalog must be read again. */
export const CATALOG_PREFIX = "writewatch.catalog";

/** Names the source's schema, publication and triggers, so that sources can share a database. */
export function ownName(watch: Pick<Watch, "name">): string {
  return `writewatch_${watch.name.replaceAll("-", "_").replace(/\W/g, "")}`;
}

/** Triggers fire in name order. Going first keeps a change ahead of those that other triggers make of it. */
export function triggerNames(watch: Watch): { rows: string; truncate: string; comment: string } {
  const own = ownName(watch);
  return { rows: `_${own}_rows`, truncate: `_${own}_truncate`, comment: `_${own}_comment` };
}

/** Slots belong to the whole server, so the default has the database's id in it. */
export function slotName(watch: Watch, databaseOid: number): string {
  return watch.slot ?? `${ownName(watch)}_${databaseOid}`;
}

/** A table as changes name it. */
export function tableName(schema: string, name: string): string {
  return schema === "public" && !name.includes(".") ? name : `${schema}.${name}`;
}

export function withoutSchema(table: string): string {
  return table.slice(table.indexOf(".") + 1);
}

/** Sorting positions as text gives the order of changes. */
export function positionOf(commit: string, place: number): string {
  return `${commit}:${hex(place, 8)}`;
}

/** Sorts after every change of the position's transaction, and before the next transaction. */
export function endOfCommit(position: string): string {
  return `${position.slice(0, position.lastIndexOf(":"))};`;
}

export function hex(value: number | bigint, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}
