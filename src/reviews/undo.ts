// Drafts the SQL that puts rows back as they were before a run. Writewatch never runs it.

import { keyOf } from "../capture/assembler.js";
import { quoteName, quoteText, withoutSchema } from "../capture/names.js";
import { countOf } from "../engine/judge/listing.js";
import { HttpError, InputError } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson, type Row } from "../lib/json.js";
import type { RunChange } from "../model/change.js";
import { SNAPSHOTS } from "../model/change.js";
import type { Scope } from "../model/scope.js";
import { isSuspicion } from "../model/suspect.js";
import { nameInSource } from "../model/table-names.js";
import type { Finding, Verdict } from "../model/verdict.js";
import { failsRun } from "../model/verdict.js";
import { requireJudgement, requireRun } from "../runs/stored.js";
import type { Sql } from "../store/db.js";
import { changedColumns, describeRow, isRedacted, requireUndoable, rowsOf, type UndoRow } from "./undo-rows.js";

/**
 * One block per source, which changes nothing unless every row is still as the run left it.
 * With findings, it covers only the rows that they name. `schema` is the run's, in which its bare tables live.
 */
export function undoSql(
  changes: RunChange[],
  findings?: Pick<Finding, "table" | "key" | "moreKeys">[],
  schema?: string,
): string {
  const named = new Set(
    findings?.flatMap(({ table, key, moreKeys = [] }) => [key, ...moreKeys].map((one) => canonicalJson([table, one]))),
  );
  const isNamed = ({ table, keys }: UndoRow): boolean =>
    !findings || keys.some((key) => named.has(canonicalJson([table, key])));
  const all = rowsOf(changes).filter(isNamed);
  const rows = all
    .filter(({ source }) => source !== SNAPSHOTS)
    .map((row) => ({ ...row, table: qualified(row.table, schema) }));
  if (rows.length === 0) throw new InputError("there is no change to a database to undo");
  rows.forEach(requireUndoable);
  const blocks = [...groupBy(rows, ({ source }) => source)].map(([source, own]) => blockOf(source, own));
  if (all.length > rows.length)
    blocks.push("-- The run also changed records of another system. This leaves them as they are.");
  return `${blocks.join("\n\n")}\n`;
}

/** A session that works in a tenant's schema must not take a table of `public` for the tenant's. */
function qualified(table: string, schema: string | undefined): string {
  const name = nameInSource(table, schema);
  return schema && withoutSchema(name) === name ? `public.${name}` : name;
}

function blockOf(source: string, rows: UndoRow[]): string {
  const images = new Map(rows.map(({ table, before, after }) => [table, Object.keys(after ?? before ?? {})]));
  const statements = [...images].map(([table, columns]) => knowsAllColumns(table, columns));
  // A cascade deletes children after their parent. One statement can put them back in any order.
  const deleted: UndoRow[] = [];
  for (const row of [...rows, undefined]) {
    if (row && !row.after) deleted.push(row);
    else {
      if (deleted.length > 0) statements.push(insertAgain(deleted.splice(0)));
      if (row) statements.push(row.before ? updateBack(row) : deleteAgain(row));
    }
  }
  const body = `DECLARE\n  matched bigint;\nBEGIN\n  SET CONSTRAINTS ALL DEFERRED;\n\n${statements.join("\n\n")}\nEND`;
  let tag = "$undo";
  while (body.includes(tag)) tag += "_";
  return `-- For source ${JSON.stringify(source)}. It changes nothing if a row is not as the run left it.\nDO ${tag}$\n${body}\n${tag}$;`;
}

function sqlTable(table: string): string {
  const name = withoutSchema(table);
  return name === table ? quoteName(name) : `${quoteName(table.slice(0, table.indexOf(".")))}.${quoteName(name)}`;
}

/** Postgres turns JSON into each column's own type, which a change does not record. */
const filled = (base: string, values: Row): string =>
  `jsonb_populate_record(${base}, ${quoteText(JSON.stringify(values))})`;

const refuse = (condition: string, message: string): string =>
  `  IF ${condition} THEN\n    RAISE EXCEPTION USING MESSAGE = ${quoteText(message)};\n  END IF;`;

/** A column that redaction dropped is in no image, so the run may have changed it unseen. */
function knowsAllColumns(table: string, columns: string[]): string {
  return refuse(
    `EXISTS (SELECT FROM pg_attribute WHERE attrelid = ${quoteText(sqlTable(table))}::regclass AND attnum > 0
      AND NOT attisdropped AND attgenerated = '' AND attname <> ALL (ARRAY[${columns.map(quoteText).join(", ")}]::name[]))`,
    `${JSON.stringify(table)} has columns whose values are not known`,
  );
}

function keyTests(keyColumns: string[], image: Row): string[] {
  return Object.entries(keyOf(keyColumns, image))
    .filter(([, value]) => typeof value !== "object")
    .map(([column, value]) => `t.${quoteName(column)} = ${quoteText(String(value))}`);
}

function guarded(statement: string, row: UndoRow): string {
  const after = row.after as Row;
  const known = keyOf(
    Object.keys(after).filter((column) => !isRedacted(after[column])),
    after,
  );
  const tests = [...keyTests(row.keyColumns, after), `to_jsonb(t.*) = to_jsonb(${filled("t.*", known)})`];
  const note = Object.keys(known).length < Object.keys(after).length ? "  -- Redacted columns are not compared.\n" : "";
  return `${note}  ${statement}
  WHERE ${tests.join("\n    AND ")};
  GET DIAGNOSTICS matched = ROW_COUNT;
${refuse("matched <> 1", `${describeRow(row)} has changed since the run`)}`;
}

function updateBack(row: UndoRow): string {
  const columns = changedColumns(row.before as Row, row.after as Row);
  const old = filled("t.*", keyOf(columns, row.before as Row));
  const names = columns.map(quoteName);
  const values = names.map((name) => `was.${name}`).join(", ");
  return guarded(`UPDATE ${sqlTable(row.table)} t SET (${names.join(", ")}) = (SELECT ${values} FROM ${old} was)`, row);
}

function deleteAgain(row: UndoRow): string {
  return guarded(`DELETE FROM ${sqlTable(row.table)} t`, row);
}

function insertAgain(rows: UndoRow[]): string {
  const guards = rows.flatMap((row) => {
    const { table, keyColumns, before } = row as UndoRow & { before: Row };
    const tests = keyColumns.length > 0 ? keyTests(keyColumns, before) : [];
    if (tests.length === 0 || tests.length < keyColumns.length)
      tests.push(`to_jsonb(t.*) = to_jsonb(${filled("t.*", before)})`);
    const there = `EXISTS (SELECT FROM ${sqlTable(table)} t WHERE ${tests.join(" AND ")})`;
    return refuse(there, `${describeRow(row)} has changed since the run`);
  });
  const inserts = rows.map(({ table, before }) => {
    const names = Object.keys(before as Row).map(quoteName);
    return `INSERT INTO ${sqlTable(table)} (${names.join(", ")}) OVERRIDING SYSTEM VALUE
    SELECT ${names.map((name) => `was.${name}`).join(", ")} FROM ${filled(`NULL::${sqlTable(table)}`, before as Row)} was`;
  });
  const last = inserts.pop();
  const others = inserts.map((insert, index) => `row_${index + 1} AS (${insert})`).join(",\n  ");
  return `${guards.join("\n")}\n  ${others && `WITH ${others}\n  `}${last};`;
}

/** The undo of a stored run that a reviewer has confirmed to be wrong. */
export async function undoOfRun(sql: Sql, scope: Scope, id: string, onlyFindings: boolean): Promise<string> {
  const run = await requireRun(sql, scope, id);
  if (run.review !== "confirmed") {
    throw new HttpError(409, `no reviewer has confirmed that run ${JSON.stringify(run.id)} is wrong. Review it first`);
  }
  const { evidence, verdict } = await requireJudgement(sql, run);
  return undoSql(evidence.changes, onlyFindings ? wrongRows(verdict) : undefined, evidence.run.schema);
}

/** The findings that name a run's wrong rows. A verdict that left some out cannot tell them all. */
export function wrongRows({ findings, notes }: Pick<Verdict, "findings" | "notes">): Finding[] {
  const [found] = notes.flatMap((note) => /^Only \d+ of (\d+) findings/.exec(note)?.[1] ?? []);
  if (Number(found) > countOf(findings))
    throw new InputError(`the verdict does not list all of its ${found} findings, so only the whole run can be undone`);
  const failing = findings.filter(failsRun);
  return failing.length > 0 ? failing : findings.filter(isSuspicion);
}
