// Values: expressions, literals, lookups, decision tables, and text with expressions in it.

import { isRow, type Json } from "../../lib/json.js";
import type { LookupRequest } from "../../model/evidence.js";
import { compileCel, evaluateAll } from "../cel/compile.js";
import { holdsRedacted, REDACTED } from "../cel/equality.js";
import { NotKnown } from "../cel/halt.js";
import { asBoolean, asChoices, asMap, weigh } from "../cel/operands.js";
import { constant, type Expression, type Frame, once, Scope } from "../cel/scope.js";
import { microsOf } from "../cel/time.js";
import type { Term, Value, ValueForm } from "./format.js";
import type { Site } from "./site.js";

const MAX_DEPTH = 200;
const PLACEHOLDER = /\$\{([^}]*)\}/g;

export interface Test {
  (frame: Frame): boolean;
  /** As it is written, on one line. */
  text?: string;
}
export type Where = (frame: Frame) => LookupRequest["where"];

export const ALWAYS: Test = () => true;

export function compileValue(value: Value, scope: Scope, site: Site): Expression {
  const { unit } = site;
  if (unit.depth >= MAX_DEPTH)
    return site.fail(`this ends a chain of over ${MAX_DEPTH} values, each defined by the next`);
  unit.depth++;
  try {
    return compileAnyForm(value, scope, site);
  } finally {
    unit.depth--;
  }
}

function compileAnyForm(value: Value, scope: Scope, site: Site): Expression {
  // A bare date would be a subtraction.
  if (typeof value === "string")
    return microsOf(value) === undefined ? compileCel(value, scope, site) : constant(value);
  if (Array.isArray(value)) return compileLiterals(value, scope, site);
  if (typeof value !== "object" || value === null) return constant(value);
  const form = onlyKey(value, ["value", "one", "all", "decide", "return"], site);
  const inner = value.let ? compileLet(value.let, new Scope(scope), site.at("let")) : scope;
  const body = compileForm(form, value, inner, site);
  return value.let ? { evaluate: (frame) => body.evaluate(frame.enter(inner)), shape: body.shape } : body;
}

function compileForm(form: string | undefined, value: ValueForm, scope: Scope, site: Site): Expression {
  if (form === "one" || form === "all") return compileLookup(form, value, scope, site);
  if (value.where || value.at) site.fail("`where` and `at` belong to a lookup, with `one` or `all`");
  if (value.decide) return compileDecision(value.decide, scope, site.at("decide"));
  return form === "return"
    ? compileValue(value.return ?? null, scope, site.at("return"))
    : constant(value.value ?? null);
}

/** Which of some keys an entry has. It must have just one. */
export function onlyKey<K extends string>(entry: Partial<Record<K, unknown>>, keys: K[], site: Site): K | undefined {
  const found = keys.filter((key) => entry[key] !== undefined);
  if (found.length !== 1) site.fail(`expected exactly one of: ${keys.join(", ")}`);
  return found[0];
}

function compileLiterals(items: Json[], scope: Scope, site: Site): Expression {
  items.forEach((item, index) => {
    const name = typeof item === "string" ? /^(\w+)\.[\w.]+$/.exec(item)?.[1] : undefined;
    if (name && scope.has(name)) {
      site
        .at(index)
        .fail(`a YAML list holds literals, so this is the text "${item}". For expressions, quote the whole list`);
    }
  });
  return constant(items);
}

/** A condition that is left out holds. */
export function compileTest(condition: Term | undefined, scope: Scope, site: Site): Test {
  if (condition === undefined) return ALWAYS;
  const expression = compileValue(condition, scope, site);
  const text = String(condition).replace(/\s+/g, " ").trim();
  return Object.assign((frame: Frame) => asBoolean(expression.evaluate(frame)), { text });
}

/** Adds names to a scope. They may use each other in any order, so `finish` compiles them once all are there. */
export function declare(values: Record<string, Value>, scope: Scope, site: Site): () => void {
  const bodies = Object.entries(values).map(([name, value]) => {
    const body = once(() => compileValue(value, scope, site.at(name)));
    if (!scope.define(name, body)) site.key(name).fail(`the name "${name}" is already taken`);
    return body;
  });
  return () => {
    for (const body of bodies) body();
  };
}

export function compileLet(values: Record<string, Value> | undefined, scope: Scope, site: Site): Scope {
  declare(values ?? {}, scope, site)();
  return scope;
}

function compileDecision(rows: NonNullable<ValueForm["decide"]>, scope: Scope, site: Site): Expression {
  const branches = rows.map((row, index) => {
    const keys = Object.keys(row).sort().join();
    if (keys !== "then,when" && (keys !== "else" || index < rows.length - 1)) {
      site.at(index).fail("expected `when` and `then`, or `else` alone in the last row");
    }
    const key = "else" in row ? "else" : "then";
    const holds = compileTest(row.when, scope, site.at(index, "when"));
    return { holds, value: compileValue(row[key] ?? null, scope, site.at(index, key)) };
  });
  return { evaluate: (frame) => branches.find(({ holds }) => holds(frame))?.value.evaluate(frame) ?? null };
}

export function compileWhere(where: Record<string, Term>, table: string | undefined, scope: Scope, site: Site): Where {
  const columns = Object.keys(where);
  const values = columns.map((column) => {
    const value = compileValue(where[column] ?? null, scope, site.at(column));
    if (table === undefined) return value;
    site.key(column).mention({ table, column });
    site.at(column).compared({ table, column }, value);
    return value;
  });
  return (frame) =>
    Object.fromEntries(evaluateAll(values, frame).map((value, index) => [columns[index], asChoices(value)]));
}

/** Null equals nothing, so this gives undefined where no row can match. */
export function askable(where: LookupRequest["where"]): LookupRequest["where"] | undefined {
  const entries = Object.entries(where).map(([column, values]): [string, Json[]] => {
    if (holdsRedacted(values)) throw REDACTED;
    return [column, values.filter((value) => value !== null)];
  });
  return entries.some(([, values]) => values.length === 0) ? undefined : Object.fromEntries(entries);
}

function compileLookup(form: "one" | "all", value: ValueForm, scope: Scope, site: Site): Expression {
  const table = site.at(form).table(value[form] as string);
  const { at = "end" } = value;
  site.unit.lookupTables.add(table);
  site.unit.lookups.push({ table, columns: Object.keys(value.where ?? {}), site: site.at("where") });
  if (!value.where) site.fail("a lookup needs `where`. To read a whole small table, write `where: {}`");
  if (Object.values(value.where ?? {}).includes(null))
    site.at("where").fail("null matches no row: use filter() on the rows");
  const wanted = compileWhere(value.where ?? {}, table, scope, site.at("where"));
  const call = at === "call" ? (scope.reference("call") ?? site.at("at").fail("there is no call here")) : undefined;
  const find = (frame: Frame): Json[] => {
    const all = wanted(frame);
    weigh(frame.world, all);
    const where = askable(all);
    if (!where) return [];
    if (at !== "call") return frame.world.lookup({ table, where, at });
    return frame.world.lookupAtCall({ table, where }, asMap(call?.evaluate(frame) ?? null).id as string);
  };
  if (form === "all") return { evaluate: find, shape: { listOf: { rowOf: table } }, sought: wanted };
  return {
    evaluate(frame) {
      const rows = find(frame);
      if (rows.length > 1) throw new NotKnown(`it looks for one row of ${table}, and ${rows.length} match`);
      return rows[0] ?? null;
    },
    shape: { rowOf: table },
    sought: wanted,
  };
}

/** The text around the placeholders, and their expressions. */
export interface Template {
  parts: string[];
  values: Expression[];
}

export function compileTemplate(text: string, scope: Scope, site: Site): Template {
  const values = [...text.matchAll(PLACEHOLDER)].map((match) =>
    compileCel(match[1] as string, scope, site, match.index + 2),
  );
  return { parts: text.split(PLACEHOLDER).filter((_, index) => index % 2 === 0), values };
}

export function fill(parts: string[], values: Json[]): string {
  const spell = (value: Json = ""): string =>
    isRow(value) || Array.isArray(value) ? JSON.stringify(value) : String(value);
  return parts.map((part, index) => part + spell(values[index])).join("");
}
