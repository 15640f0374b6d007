// The column types of a test case.
import { microsOf } from "../engine/cel/time.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Json, Row } from "../lib/json.js";
import type { ColumnType } from "../model/column-type.js";
import type { CaseType } from "./case-format.js";

/** The judge takes a table's types for all of its columns, so those that a case leaves out go by their looks. */
export function typesOfTable(
  table: string,
  given: Record<string, CaseType>,
  rows: readonly Row[],
  { program }: RuleSet,
): Record<string, ColumnType> {
  const mentioned = program.mentions.flatMap(({ mention }) =>
    "table" in mention && mention.table === table && /^\w+$/.test(mention.column ?? "")
      ? [mention.column as string]
      : [],
  );
  const columns = new Set([...Object.keys(given), ...rows.flatMap((row) => Object.keys(row)), ...mentioned]);
  const typeOf = (column: string): ColumnType => {
    const type = Object.hasOwn(given, column) ? given[column] : undefined;
    if (type === undefined)
      return { name: looksOf(rows.map((row) => row[column] ?? null).filter((value) => value !== null)) };
    if (Array.isArray(type)) return { name: `public.${column}`, labels: type };
    if (typeof type !== "string") return type;
    return type.endsWith("[]") ? { name: type.slice(0, -2), array: true } : { name: type };
  };
  return Object.fromEntries([...columns].map((column) => [column, typeOf(column)]));
}

function looksOf(values: Json[]): string {
  const all = (fits: (value: Json) => boolean): boolean => values.length > 0 && values.every(fits);
  if (values.some((value) => typeof value === "object")) return "jsonb";
  if (all((value) => typeof value === "boolean")) return "bool";
  if (all((value) => /^-?(0|[1-9]\d*)(\.\d+)?$/.test(String(value)))) return "numeric";
  if (all((value) => /^\d{4}-\d\d-\d\d$/.test(String(value)))) return "date";
  return all((value) => microsOf(value) !== undefined) ? "timestamptz" : "text";
}
