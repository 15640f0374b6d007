// Gives a pack's tables real columns, of the narrowest type that gives every recorded value back as it was.

import pg from "pg";
import { InputError } from "../../lib/errors.js";
import { groupBy } from "../../lib/group.js";
import { isRow, type Json, type Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import type { Domain, Task } from "../../packs/format.js";

const { escapeIdentifier: quoteName, escapeLiteral: quoteText } = pg;
const MAX_NAME_BYTES = 63;

const isText = (value: Json): value is string => typeof value === "string";
const isTime = (text: string): boolean =>
  /^[1-9]\d{3}-.{14}Z$/.test(text) && new Date(text).toJSON() === text.replace("Z", ".000Z");
/** Text and jsonb refuse NUL and lone surrogates, which JSON writes as escapes. */
const isStorable = (value: Json): boolean => !/\\u(0000|d[89a-f])/.test(JSON.stringify(value));

const TYPES: [type: string, fits: (value: Json) => boolean][] = [
  ["boolean", (value) => typeof value === "boolean"],
  ["bigint", Number.isSafeInteger],
  ["float8", (value) => typeof value === "number"],
  ["numeric", (value) => isText(value) && /^(0|-?[1-9]\d{0,99})\.\d{1,99}$/.test(value)],
  ["timestamptz", (value) => isText(value) && isTime(value)],
  ["date", (value) => isText(value) && isTime(`${value}T00:00:00Z`)],
  ["text", (value) => isText(value) && isStorable(value)],
  ["jsonb", isStorable],
];

export class ScratchTable {
  private readonly types = new Map<string, string>();

  constructor(
    private readonly name: string,
    readonly key: string[],
    declared: string[],
    rows: Row[],
  ) {
    for (const column of new Set([...key, ...declared, ...rows.flatMap((row) => Object.keys(row))])) {
      const values = [...new Set(rows.map((row) => row[column] ?? null))].filter((value) => value !== null);
      // As numbers, "1.1" and "1.10" would be one key.
      const fitting = TYPES.find(([type, fits]) => !(type === "numeric" && key.includes(column)) && values.every(fits));
      this.types.set(column, values.length === 0 ? "text" : (fitting?.[0] ?? "json"));
    }
    const odd = [name, ...this.types.keys()].find(
      (one) => !one || one.includes("\0") || Buffer.byteLength(one) > MAX_NAME_BYTES,
    );
    if (odd !== undefined) {
      throw new InputError(
        `table "${name}": Postgres cannot take the name "${odd}". Names have 1 to ${MAX_NAME_BYTES} bytes`,
      );
    }
  }

  createSql(schema: string): string {
    const columns = [...this.types].map(([column, type]) => `${quoteName(column)} ${type}`);
    return `CREATE TABLE ${this.in(schema)} (${columns.join(", ")}, PRIMARY KEY (${this.key.map(quoteName).join(", ")}));`;
  }

  changeSql(schema: string, { op, key, before, after }: RowChange): string {
    const table = this.in(schema);
    if (op === "truncate") return `TRUNCATE ${table};`;
    const equals = (column: string, row: Row | null) => `${quoteName(column)} = ${this.literal(column, row?.[column])}`;
    const where = this.key.map((column) => equals(column, { ...key, ...before })).join(" AND ");
    if (op === "delete") return `DELETE FROM ${table} WHERE ${where};`;
    const columns = [...this.types.keys()];
    const row = { ...key, ...after };
    if (op === "update")
      return `UPDATE ${table} SET ${columns.map((column) => equals(column, row)).join(", ")} WHERE ${where};`;
    return `INSERT INTO ${table} VALUES (${columns.map((column) => this.literal(column, row[column])).join(", ")});`;
  }

  private in(schema: string): string {
    return `${quoteName(schema)}.${quoteName(this.name)}`;
  }

  private literal(column: string, value: Json | undefined): string {
    if (value === undefined || value === null) return "NULL";
    return quoteText(this.types.get(column)?.startsWith("json") ? JSON.stringify(value) : String(value));
  }
}

/** A domain's tables, fit for its tasks' rows and for some changes. */
export function tablesOf(domain: Domain, tasks: Task[], changes: RowChange[]): Map<string, ScratchTable> {
  const changesOf = groupBy(changes, ({ table }) => table);
  const tables = Object.entries(domain.tables).map(([name, { key, rows, schema }]): [string, ScratchTable] => {
    const written = (changesOf.get(name) ?? []).flatMap(({ before, after }) => [before ?? {}, after ?? {}]);
    const declared = isRow(schema?.properties) ? Object.keys(schema.properties) : [];
    return [
      name,
      new ScratchTable(name, key, declared, [...rows, ...tasks.flatMap((task) => task.rows[name] ?? []), ...written]),
    ];
  });
  return new Map(tables);
}
