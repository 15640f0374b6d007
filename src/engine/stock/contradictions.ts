// An argument or a result that the written row contradicts.

import { isRow, type Json, type Row } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { cell, type NetChange } from "../judge/net-changes.js";
import { nameRow, show } from "../judge/wording.js";
import { agrees, isStep } from "./comparison.js";
import type { Inspection } from "./inspection.js";
import { ACTION_ARGUMENTS, isIdentifier, namesTable, plainName, wordsOf } from "./names.js";

const MAX_ROWS = 50;
const MAX_RECORDS = 50;
const MAX_FIELDS = 200;
const MAX_DEPTH = 3;
/** These say which row is meant or what it held, not what it is to hold. */
const NOT_TO_STORE = /^(where|filters?|query|match|conditions?|old|previous|prior|before|original|expected|from|meta)$/;
const SECRET = /password|secret|token/i;
/** What a reply says of the call, not of a row. */
const OUTCOME = /^(ok|success(ful)?|succeeded|done|created|updated|deleted|accepted|20\d)$/i;

type Side = "args" | "result";

/** An object in a call's arguments or result. */
interface Statement {
  path: string;
  fields: Row;
  /** It is the whole of its side, or the only thing that arguments can be about. */
  isMain: boolean;
}

export function findContradictions(inspection: Inspection): void {
  for (const call of inspection.calls) {
    const rows = inspection.rowsOf(call).filter(({ after }) => after);
    if (!call.ok || rows.length === 0 || rows.length > MAX_ROWS) continue;
    const written = rows.map((change) => new WrittenRow(change));
    const reported = new Set<string>();
    for (const side of ["args", "result"] as const) {
      for (const statement of statementsIn(call[side], side, written)) {
        const about = statement.isMain ? written : describedBy(statement, written);
        for (const [name, said] of Object.entries(statement.fields).slice(0, MAX_FIELDS)) {
          if (said === null || SECRET.test(name)) continue;
          if (side === "result" && isOfTheCall(name, said, statement)) continue;
          compare(inspection, { call, side, statement, name, said }, about, reported);
        }
      }
    }
  }
}

function isOfTheCall(name: string, said: Json, { path }: Statement): boolean {
  return (
    path === "result" &&
    (/^(message|ok|success)$/.test(name) || (/status|result/.test(name) && OUTCOME.test(`${said}`)))
  );
}

class WrittenRow {
  private readonly columns = new Map<string, string>();

  constructor(readonly change: NetChange) {
    for (const column in change.after) this.columns.set(plainName(column), column);
  }

  /** The column that a field names: `status` for `status`, `newStatus` or, in a table of orders, `order_status`. */
  columnFor(name: string): string | undefined {
    const namesake = this.columns.get(plainName(name));
    if (namesake !== undefined) return namesake;
    const [first = "", ...rest] = wordsOf(name);
    const isPrefix = first === "new" || (namesTable(first, this.change.table) && !isIdentifier(name));
    return isPrefix ? this.columns.get(rest.join("")) : undefined;
  }

  agrees(said: Json, column: string): boolean | undefined {
    return agrees(said, cell(this.change.after, column), cell(this.change.before, column));
  }

  /** Whether the value went into a column of another name. */
  took(said: Json): boolean {
    const { op, changed, before, after } = this.change;
    return (op === "insert" ? Object.keys(after ?? {}) : changed).some(
      (column) => isStep(said, cell(after, column), cell(before, column)) || this.agrees(said, column) === true,
    );
  }
}

function statementsIn(whole: Json | undefined, side: Side, rows: WrittenRow[]): Statement[] {
  const found: Statement[] = [];
  const visit = (value: Json | undefined, path: string, depth: number, isMain: boolean): void => {
    if (found.length >= MAX_RECORDS || depth > MAX_DEPTH) return;
    if (Array.isArray(value)) for (const item of value.slice(0, MAX_RECORDS)) visit(item, path, depth + 1, false);
    if (!isRow(value)) return;
    found.push({ path, fields: value, isMain });
    const inner = Object.entries(value).filter(([, field]) => typeof field === "object" && field !== null);
    for (const [name, field] of inner.slice(0, MAX_FIELDS)) {
      // A JSON column is compared whole.
      if (NOT_TO_STORE.test(wordsOf(name)[0] ?? "") || rows.some((row) => row.columnFor(name))) continue;
      visit(field, `${path}.${name}`, depth + 1, isMain && side === "args" && inner.length === 1);
    }
  };
  visit(whole, side, 0, true);
  return found;
}

/** The row that an inner object is about, if any: they agree on more than they differ, and on no id do they differ. */
function describedBy({ fields }: Statement, rows: WrittenRow[]): WrittenRow[] {
  const entries = Object.entries(fields).slice(0, MAX_FIELDS);
  const scored = rows.map((row) => {
    let score = 0;
    for (const [name, said] of entries) {
      const column = row.columnFor(name);
      const answer = column && said !== null ? row.agrees(said, column) : undefined;
      if (answer === undefined) continue;
      const isKey = Object.hasOwn(row.change.key, column as string);
      score += answer ? (isIdentifier(name) ? 2 : 1) : isKey ? -Infinity : -1;
    }
    return { row, score };
  });
  const best = Math.max(1, ...scored.map(({ score }) => score));
  return scored.filter(({ score }) => score === best).map(({ row }) => row);
}

interface Claim {
  call: Call;
  side: Side;
  statement: Statement;
  name: string;
  said: Json;
}

function compare(inspection: Inspection, claim: Claim, rows: WrittenRow[], reported: Set<string>): void {
  const { call, side, statement, name, said } = claim;
  const answers: { row: WrittenRow; column: string; answer: boolean | undefined }[] = [];
  for (const row of rows) {
    const column = row.columnFor(name);
    if (column && !inspection.evaluation.tables.ignores(row.change.table, column))
      answers.push({ row, column, answer: row.agrees(said, column) });
  }
  const [first] = answers;
  if (!first) return;
  const rule = side === "args" ? "stock.argument-contradicted" : "stock.result-contradicted";
  const sort = [statement.path, name];
  // A column that held the value already does not show that the tool stores it.
  const isStored = answers.some(
    ({ row: { change }, column, answer }) => answer && (change.op === "insert" || change.changed.includes(column)),
  );
  if (isStored) inspection.note(rule, call, sort);
  if (answers.some(({ answer }) => answer !== false) || isExplained(claim, first.row, first.column, rows)) return;
  const { table, key, after, id } = first.row.change;
  const { column } = first;
  const actual = cell(after, column);
  const verb = side === "args" ? "was given" : "answered with";
  const row = nameRow(inspection.evaluation.tables.shortName(table), key);
  const message = `${call.tool} ${verb} ${name} ${show(said)}, but ${row} has ${column} ${show(actual)}.`;
  // A result that repeats the argument adds nothing.
  const place = JSON.stringify([id, column, said]);
  if (reported.has(place)) return;
  reported.add(place);
  inspection.note(rule, call, sort, { kind: "wrong_value", table, key, column, expected: said, actual, message });
}

/** Whether the field means something else than the column of its name. */
function isExplained({ name, said, statement }: Claim, row: WrittenRow, column: string, rows: WrittenRow[]): boolean {
  const { op, changed, key } = row.change;
  if (ACTION_ARGUMENTS.includes(name) && statement.path === "args" && op === "update" && !changed.includes(column))
    return true;
  // As `status` beside `new_status`.
  const isOverruled = Object.entries(statement.fields).some(
    ([other, value]) =>
      other !== name &&
      plainName(other).endsWith(plainName(column)) &&
      !isIdentifier(other) &&
      /^(new|to|target)$/.test(wordsOf(other)[0] ?? "") &&
      row.agrees(value, column),
  );
  if (isOverruled) return true;
  // A new row's key is generated, so an argument of its name may mean its parent.
  const mayMeanAnother = Object.hasOwn(key, column) || (op === "update" && !changed.includes(column));
  return mayMeanAnother && rows.some((other) => other.took(said));
}
