import { createHmac } from "node:crypto";
import { canonicalJson, isRow, type Json, type Row } from "../lib/json.js";
import type { Expectation } from "../model/expectation.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { Span } from "../model/span.js";
import { Echoes } from "./echoes.js";
import type { RedactSettings } from "./settings.js";

/** Takes secrets out of evidence before it is stored. Doing so twice changes nothing more. */
export interface Redactor {
  /** A row image or key, less its dropped columns, with its redacted ones hashed. */
  row(table: string, row: Row): Row;
  span(span: Span): Span;
  /** Treats an expectation's values like the columns that they name. */
  expectation(expectation: Expectation): Expectation;
}

const REDACTED = new RegExp(`^${REDACTED_PREFIX}[0-9a-f]{32}$`);
const DECIMAL = /^-?(0|[1-9]\d*)\.\d+$/;

export function createRedactor(redact: RedactSettings): Redactor {
  const { key = "", dropColumns, hashColumns, hashArgs, hashResults, dropReplies } = redact;
  const listsNothing = [dropColumns, hashColumns, hashArgs, hashResults].every((by) => Object.keys(by).length === 0);
  if (listsNothing && !dropReplies) return { row: (_table, row) => row, span: (span) => span, expectation: (it) => it };

  const droppedOf = columnsByTable(dropColumns);
  const hashedOf = columnsByTable(hashColumns);
  const row = (table: string, image: Row): Row => {
    const dropped = droppedOf(table);
    const hashed = hashedOf(table);
    if (dropped.length + hashed.length === 0) return image;
    return Object.fromEntries(
      Object.entries(image)
        .filter(([column]) => !dropped.includes(column))
        .map(([column, value]) => [column, hashed.includes(column) ? hashValue(key, value) : value]),
    );
  };
  const expectation = (given: Expectation): Expectation => ({
    ...given,
    changes: given.changes.map((change) => ({
      ...change,
      ...(change.key && { key: row(change.table, change.key) }),
      ...(change.before && { before: row(change.table, change.before) }),
      ...(change.after && { after: row(change.table, change.after) }),
    })),
  });
  const calls = callRedactor(redact);
  return {
    row,
    expectation,
    span: (span) => ({ ...calls(span), ...(span.expectation && { expectation: expectation(span.expectation) }) }),
  };
}

/** 7, "7" and "7.0" give the same text, as an argument and its column often differ so. Lists are hashed item by item. */
export function hashValue(key: string, value: Json): Json {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map((item) => hashValue(key, item));
  const text = typeof value === "string" ? value : canonicalJson(value);
  if (REDACTED.test(text)) return text;
  const plain = DECIMAL.test(text) ? text.replace(/(?<!0)0+$/, "").replace(/\.$/, "") : text;
  return REDACTED_PREFIX + createHmac("sha256", key).update(plain).digest("hex").slice(0, 32);
}

/** A bare name stands for that table in every schema. */
function columnsByTable(settings: Record<string, string[]>): (table: string) => string[] {
  const columns = new Map(Object.entries(settings));
  return (table) => {
    const dot = table.indexOf(".");
    const alias = dot === -1 ? `public.${table}` : table.slice(dot + 1);
    return [table, alias, "*"].flatMap((name) => columns.get(name) ?? []);
  };
}

function pathsByTool(settings: Record<string, string[]>): (tool: string) => string[][] {
  const paths = new Map(Object.entries(settings).map(([tool, list]) => [tool, list.map((path) => path.split("."))]));
  return (tool) => [tool, "*"].flatMap((name) => paths.get(name) ?? []);
}

function callRedactor({ key = "", hashArgs, hashResults, dropReplies }: RedactSettings): (span: Span) => Span {
  const argPaths = pathsByTool(hashArgs);
  const resultPaths = pathsByTool(hashResults);
  return (given) => {
    const echoes = new Echoes((value) => hashValue(key, value));
    const hide = (value: Json, paths: string[][]): Json =>
      paths.reduce((rest, path) => replaceAt(rest, path, "", (found, field) => echoes.hide(found, field)), value);

    const span = { ...given, ...(given.call && { call: { ...given.call } }) };
    const { call } = span;
    if (call?.args !== undefined) call.args = hide(call.args, argPaths(call.tool));
    if (call?.result !== undefined) call.result = hide(call.result, resultPaths(call.tool));
    span.announces &&= span.announces.map((announced) =>
      announced.args === undefined ? announced : { ...announced, args: hide(announced.args, argPaths(announced.tool)) },
    );
    // Other arguments stay as they are: contracts compare them with columns, which keep their text.
    if (call?.result !== undefined) call.result = echoes.inValue(call.result);
    if (call?.error) call.error = echoes.inText(call.error);
    if (dropReplies) delete span.reply;
    span.reply &&= echoes.inText(span.reply);
    return span;
  };
}

/** `*` is any field or item. A named step also looks into each item of a list. */
function replaceAt(value: Json, path: string[], field: string, replace: (found: Json, field: string) => Json): Json {
  const [step, ...rest] = path;
  if (step === undefined) return replace(value, field);
  if (Array.isArray(value)) {
    return value.map((item, index) =>
      replaceAt(item, step === "*" || step === `${index}` ? rest : path, field, replace),
    );
  }
  if (isRow(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([name, item]) => [
        name,
        step === "*" || step === name ? replaceAt(item, rest, name, replace) : item,
      ]),
    );
  }
  // Text that names the field where an object should be, such as JSON that was cut short, cannot be taken apart.
  return typeof value === "string" && value.includes(path.findLast((name) => name !== "*") ?? "")
    ? replace(value, field)
    : value;
}
