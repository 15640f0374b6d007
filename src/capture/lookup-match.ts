// Compares the values in a lookup as their column's type would, both in SQL and against the journal's rows.
import { Decimal } from "decimal.js";
import pg from "pg";
import { decoderOf, TEXT_SETTINGS, type ValueType } from "../engine/postgres/values.js";
import { canonicalJson, type Json } from "../lib/json.js";
import type { Db, Sql } from "../store/db.js";

const { INT2, INT4, INT8, NUMERIC, FLOAT4, FLOAT8, TEXT, VARCHAR, BPCHAR, JSON: JSON_TYPE, JSONB } = pg.types.builtins;
const INTEGER_BITS: Record<number, bigint> = { [INT2]: 15n, [INT4]: 31n, [INT8]: 63n };
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?$/i;
const STATEMENT_TIMEOUT = "5s";

/** A wanted value as Postgres reads it, and as a row would show it. */
export interface Typed {
  text: string;
  value: Json;
}

export function readOnly<T>(database: Db, work: (tx: Sql) => Promise<T>): Promise<T> {
  // With row security off, a policy that would hide rows gives an error instead.
  const settings = [...TEXT_SETTINGS, "jit = off", "row_security = off", "transaction_read_only = on"];
  if (!database.embedded) settings.push(`statement_timeout = '${STATEMENT_TIMEOUT}'`);
  return database.transaction(async (tx) => {
    await tx.script(settings.map((setting) => `SET LOCAL ${setting}`).join(";"));
    return work(tx);
  });
}

export const isJsonType = ({ oid }: ValueType): boolean => oid === JSON_TYPE || oid === JSONB;

export function isNumberType({ oid, array }: ValueType): boolean {
  return !array && (oid in INTEGER_BITS || oid === NUMERIC || oid === FLOAT4 || oid === FLOAT8);
}

/** Equal for two values of a column exactly when Postgres holds them equal. */
export function comparable(type: ValueType, value: Json): string {
  if (typeof value !== "string") return canonicalJson(value);
  if (type.oid === NUMERIC && DECIMAL.test(value)) return `"${new Decimal(value)}`;
  if (type.oid === BPCHAR) return `"${value.replace(/ +$/, "")}`;
  return `"${/(^|\.)citext$/.test(type.sql) ? value.toLowerCase() : value}`;
}

function textOf(type: ValueType, value: Json): string | undefined {
  if (type.array && Array.isArray(value)) {
    const elements = value.map((element) => {
      if (element === null) return "NULL";
      if (Array.isArray(element) && !isJsonType(type)) return textOf(type, element);
      return `"${textOf({ ...type, array: false }, element)?.replace(/["\\]/g, "\\$&")}"`;
    });
    return `{${elements.join(",")}}`;
  }
  if (isJsonType(type)) return JSON.stringify(value);
  return typeof value === "object" ? undefined : String(value);
}

/** Reads values as a type, keyed by their canonical JSON. One that cannot be of that type is left out. */
export async function asType(database: Db, type: ValueType, values: Json[]): Promise<Map<string, Typed>> {
  const decode = decoderOf(type);
  const typed = new Map<string, Typed>();
  const unsure = new Map<string, string>();
  const bits = type.array ? undefined : INTEGER_BITS[type.oid];
  for (const value of values) {
    let text = value === null ? undefined : textOf(type, value);
    // Neither NUL nor half of a surrogate pair can be in a column.
    if (text === undefined || /[\0\p{Surrogate}]/u.test(text)) continue;
    if (bits) {
      const number = DECIMAL.test(text.trim()) ? new Decimal(text.trim()) : undefined;
      if (!number?.isInteger() || number.gte(String(1n << bits)) || number.lt(String(-(1n << bits)))) continue;
      text = number.toFixed();
    } else if (type.array || (type.oid !== TEXT && type.oid !== VARCHAR)) {
      unsure.set(canonicalJson(value), text);
      continue;
    }
    typed.set(canonicalJson(value), { text, value: decode(text) });
  }

  // Postgres has no cast that spares an error, so the values that cause one are found by halving.
  async function cast(entries: [string, string][]): Promise<void> {
    if (entries.length === 0) return;
    try {
      const rows = await readOnly(database, (tx) =>
        tx.query<{ text: string }>(
          `SELECT format('%s', v::${type.sql}) AS text FROM unnest($1::text[]) WITH ORDINALITY u(v, place) ORDER BY place`,
          [entries.map(([, text]) => text)],
        ),
      );
      for (const [index, { text }] of rows.entries())
        typed.set(entries[index]?.[0] as string, { text, value: decode(text) });
    } catch (error) {
      if (!(error as { code?: string }).code?.startsWith("22")) throw error;
      if (entries.length === 1) return;
      await cast(entries.slice(0, entries.length >> 1));
      await cast(entries.slice(entries.length >> 1));
    }
  }
  await cast([...unsure]);
  return typed;
}
