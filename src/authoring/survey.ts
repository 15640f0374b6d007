// What traffic shows of each tool and table: counts, the values of each field, and examples of each kind of call.
import { groupBy } from "../lib/group.js";
import { canonicalJson, isRow, type Json, type Row } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { RowChange } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";
import type { Catalog, Field } from "./catalog.js";
import { changedColumns } from "./run-text.js";

const MAX_DEPTH = 4;
const MAX_FIELDS = 200;
/** Inside a column or an argument, such a key is an id or an address, and no field's name. */
const DATA_KEY = /\d{3}|^\d|@/;
/** A field with more values than this is no choice among a few. */
const MAX_VALUES = 10;
const MAX_VALUE_LENGTH = 60;
const MAX_KINDS = 12;
const SAMPLE_ROWS = 2;

export interface SeenField {
  types: Set<string>;
  /** How often each came, as JSON. Undefined once there are too many. */
  values: Map<string, number> | undefined;
}

/** The fields of some values, by dotted path. A path passes through lists. */
export class Fields extends Map<string, SeenField> {
  add(value: Json | undefined, path = "", depth = 0): void {
    if (value === undefined || (!this.has(path) && this.size >= MAX_FIELDS && depth > 1)) return;
    const field = this.get(path) ?? { types: new Set<string>(), values: new Map<string, number>() };
    if (path !== "") this.set(path, field);
    field.types.add(value === null ? "null" : Array.isArray(value) ? "list" : isRow(value) ? "map" : typeof value);
    if (Array.isArray(value)) {
      if (depth < 2 * MAX_DEPTH) for (const item of value) this.add(item, path, depth + (Array.isArray(item) ? 1 : 0));
    } else if (isRow(value)) {
      if (depth >= MAX_DEPTH) return;
      for (const [name, inner] of Object.entries(value))
        this.add(inner, path ? `${path}.${DATA_KEY.test(name) ? "*" : name}` : name, depth + 1);
    } else {
      const text = JSON.stringify(value);
      field.values?.set(text, (field.values.get(text) ?? 0) + 1);
      if (text.length > MAX_VALUE_LENGTH || (field.values?.size ?? 0) > MAX_VALUES) field.values = undefined;
    }
  }
}

export interface Example {
  run: string;
  call: Call;
  changes: RowChange[];
  /** How many calls were of this kind: the same writes to the same columns, or the same error. */
  calls: number;
}

export interface SeenTool {
  calls: number;
  failed: number;
  wrote: number;
  arguments: Fields;
  examples: Map<string, Example>;
}

export interface SeenTable {
  key: string[];
  columns: Fields;
  samples: Row[];
  /** Such as `insert by refund`. */
  writers: Set<string>;
}

export class Survey {
  runs = 0;
  withConversation = 0;
  withoutWrites = 0;
  readonly agents = new Set<string>();
  readonly tools = new Map<string, SeenTool>();
  readonly tables = new Map<string, SeenTable>();

  add({ run, calls, changes, lookups, messages }: Evidence): void {
    this.runs++;
    this.agents.add(run.agent);
    if (messages?.length) this.withConversation++;
    if (changes.length === 0) this.withoutWrites++;
    const changesOf = groupBy(changes, ({ call }) => call);
    for (const call of calls) this.addCall(run.id, call, changesOf.get(call.id) ?? []);
    for (const { table, rows = [] } of lookups) this.addRows(table, rows);
  }

  addRows(name: string, rows: Row[]): SeenTable {
    const table = this.tables.get(name) ?? { key: [], columns: new Fields(), samples: [], writers: new Set<string>() };
    this.tables.set(name, table);
    for (const row of rows) {
      table.columns.add(row);
      if (table.samples.length < SAMPLE_ROWS) table.samples.push(row);
    }
    return table;
  }

  private addCall(run: string, call: Call, changes: RowChange[]): void {
    const tool = this.tools.get(call.tool) ?? {
      calls: 0,
      failed: 0,
      wrote: 0,
      arguments: new Fields(),
      examples: new Map(),
    };
    this.tools.set(call.tool, tool);
    tool.calls++;
    if (call.ok) tool.arguments.add(call.args);
    else tool.failed++;
    if (changes.length > 0) tool.wrote++;
    for (const { table, op, key, before, after } of changes) {
      const row = after ?? before;
      const seen = this.addRows(table, row ? [row] : []);
      if (row) seen.key = Object.keys(key);
      seen.writers.add(`${op} by ${call.tool}`);
    }
    const kind = kindOf(call, changes);
    const example = tool.examples.get(kind);
    if (example) example.calls++;
    else if ([...tool.examples.values()].filter((other) => other.call.ok === call.ok).length < MAX_KINDS)
      tool.examples.set(kind, { run, call, changes, calls: 1 });
  }

  /** A pack's catalog with the names that only its runs show. */
  widen(catalog: Catalog): Catalog {
    const widened = (fields: Field[], seen: Iterable<string> = []): Field[] => {
      const known = new Set(fields.map(({ name }) => name));
      return [...fields, ...[...seen].filter((name) => !known.has(name)).map((name) => ({ name }))];
    };
    const tables = catalog.tables?.map((table) => {
      const paths = [...(this.tables.get(table.name)?.columns.keys() ?? [])];
      return {
        ...table,
        columns: widened(
          table.columns,
          paths.filter((path) => !path.includes(".")),
        ),
      };
    });
    const declared = new Map(catalog.tools?.map((tool) => [tool.name, tool]));
    for (const [name, seen] of this.tools) {
      const tool = declared.get(name);
      // Where a tool is declared with no arguments, any is legal.
      if (tool?.arguments.length === 0) continue;
      declared.set(name, { ...tool, name, arguments: widened(tool?.arguments ?? [], seen.arguments.keys()) });
    }
    const tools = declared.size > 0 ? [...declared.values()] : undefined;
    return { ...catalog, tables, tools, complete: catalog.complete && catalog.tools !== undefined };
  }
}

function kindOf({ ok, error = "" }: Call, changes: RowChange[]): string {
  const writes = changes.map((change) =>
    [change.op, change.table, change.op === "update" ? changedColumns(change) : []].join(),
  );
  const wording = ok ? "" : wordingOf(error);
  return canonicalJson([ok, wording, [...new Set(writes)].sort()]);
}

/** Messages of one kind differ in the ids and amounts that they quote. */
export function wordingOf(message: string): string {
  return message
    .slice(0, 200)
    .split(/\s+/)
    .map((word) => (/\d/.test(word) ? "#" : word))
    .join(" ");
}
