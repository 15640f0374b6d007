// Runs a case through the production judge.

import { fingerprint } from "../engine/cel/equality.js";
import { judge } from "../engine/judge/judge.js";
import type { Answer } from "../engine/judge/lookups.js";
import { doubtsOf } from "../engine/judge/report.js";
import { applyChanges, selectRows } from "../engine/judge/rows.js";
import { findingText, plural } from "../engine/judge/wording.js";
import { listOf } from "../engine/rules/format.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { InputError } from "../lib/errors.js";
import type { Json, Row } from "../lib/json.js";
import type { RowChange } from "../model/change.js";
import type { ColumnTypes } from "../model/column-type.js";
import type { Evidence } from "../model/evidence.js";
import type { Finding } from "../model/verdict.js";
import { keyOf } from "../packs/pack.js";
import { inKeyOrder, recordedEvidence } from "../packs/recorded.js";
import type { Case, CaseDocument, CaseType, CaseWrite } from "./case-format.js";
import { typesOfTable } from "./case-types.js";

/** What is wrong, a line each. None when the case holds. */
export function runCase(testCase: Case, file: CaseDocument, rules: RuleSet): string[] {
  const database = new CaseDatabase(testCase, file, rules);
  const evidence = testCase.evidence ?? evidenceOf(testCase, file, database);
  const judged = judge(evidence, rules, database.answer(evidence, !testCase.evidence)).verdict;
  const { verdict, reasons, uncheckedCalls } = judged;
  const { only } = testCase;
  const findings = judged.findings.filter(({ rule }) => only?.includes(rule) ?? true);
  const right = listOf(testCase.verdict ?? verdict);
  const wanted = testCase.findings?.map((entry) => (typeof entry === "string" ? { rule: entry } : entry));
  const complaints = [
    ...(right.includes(verdict) ? [] : [`expected ${right.join(" or ")}, got ${verdict}`]),
    ...(listOf(testCase.verdict).includes("inconclusive") ? [] : doubtsOf(judged, only ?? [])),
    ...(wanted ?? [])
      .filter((entry) => !findings.some((got) => fits(entry, got)))
      .map((entry) => `no finding fits ${JSON.stringify(entry)}`),
    ...findings
      .filter((got) => wanted && !wanted.some((entry) => fits(entry, got)))
      .map((got) => `a finding of ${got.rule} was not expected`),
  ];
  const unchecked = verdict === "unchecked" ? uncheckedCalls.map((id) => `no rule checked ${id}`) : [];
  if (complaints.length === 0) return [];
  return [...new Set([...complaints, ...judged.findings.map(findingText), ...reasons, ...unchecked])];
}

function fits(wanted: Partial<Finding>, finding: Finding): boolean {
  const got = { shadow: false, mended: false, ...finding } as Record<string, Json>;
  return Object.entries(wanted).every(
    ([field, value]) => fingerprint(value as Json) === fingerprint(got[field] ?? null),
  );
}

function evidenceOf(testCase: Case, file: CaseDocument, database: CaseDatabase): Evidence {
  const calls = testCase.calls.map(({ writes, ...call }) => ({
    ...call,
    ok: call.error === undefined,
    changes: writes.map((write) => database.commit(write)),
  }));
  const { name, reply, messages } = testCase;
  const late = messages?.find(({ afterCalls }) => afterCalls > calls.length);
  if (late)
    throw new InputError(`a message has afterCalls: ${late.afterCalls}, in a case of ${plural(calls.length, "call")}`);
  const evidence = recordedEvidence({ id: name, calls, reply, messages }, testCase.agent ?? file.agent ?? "agent");
  const now = testCase.now ?? file.now;
  if (now) evidence.run.startMs = evidence.run.endMs = Date.parse(now);
  return { ...evidence, expectation: testCase.expectation, columns: database.columns() };
}

/** A case's rows, over those of its file. */
class CaseDatabase {
  private readonly types = new Map<string, Record<string, CaseType>>();
  private readonly keys = new Map<string, string[]>();
  private readonly start = new Map<string, readonly Row[]>();
  private readonly changes: RowChange[] = [];

  constructor(
    testCase: Case,
    file: CaseDocument,
    private readonly rules: RuleSet,
  ) {
    for (const [name, key] of Object.entries({ ...file.keys, ...testCase.keys }))
      this.keys.set(this.resolve(name), key);
    for (const [name, types] of [file, testCase].flatMap((source) => Object.entries(source.columns ?? {})))
      this.types.set(this.resolve(name), { ...this.types.get(this.resolve(name)), ...types });
    for (const [name, rows] of [file, testCase].flatMap((source) => Object.entries(source.rows ?? {}))) {
      const table = this.resolve(name);
      const laid = rows.map(
        (after): RowChange => ({ table, op: "insert", key: this.keyOf(table, after), before: null, after }),
      );
      this.start.set(table, applyChanges(this.start.get(table) ?? [], table, laid));
    }
  }

  /** Undefined where the case gives no types. */
  columns(): ColumnTypes | undefined {
    const tables = [...this.types].map(([table, given]) => {
      const written = this.changes.filter((change) => change.table === table).map(({ after }) => after ?? {});
      return [table, typesOfTable(table, given, [...(this.start.get(table) ?? []), ...written], this.rules)];
    });
    return tables.length > 0 ? Object.fromEntries(tables) : undefined;
  }

  commit({ insert, update, delete: remove, row, key, set }: CaseWrite): RowChange {
    const op = insert && row ? "insert" : update && key && set ? "update" : remove && key ? "delete" : undefined;
    if (!op)
      throw new InputError("a write is `insert` with `row`, `update` with `key` and `set`, or `delete` with `key`");
    const table = this.resolve((insert ?? update ?? remove) as string);
    const before = op === "insert" ? null : this.find(table, key as Row);
    const after = op === "delete" ? null : { ...before, ...row, ...set };
    const change: RowChange = { table, op, key: this.keyOf(table, before ?? (after as Row)), before, after };
    this.changes.push(change);
    return change;
  }

  /** A table with no rows given is empty in a written case, and not known beside stored evidence. */
  answer({ changes, columns }: Evidence, written: boolean): Answer {
    return (request) => {
      const { table, where, at } = request;
      const start = this.start.get(table) ?? (written ? [] : undefined);
      if (!start) return { ...request, error: `the stored run lacks it, so give the case \`rows\` of ${table}` };
      const state = at === "start" ? start : applyChanges(start, table, changes);
      const rows = selectRows(state, where, columns?.[table]);
      return { ...request, rows: inKeyOrder(rows, this.keys.get(table) ?? ["id"]) };
    };
  }

  private find(table: string, key: Row): Row {
    const where = Object.fromEntries(Object.entries(key).map(([column, value]) => [column, [value]]));
    const [row] = selectRows(
      applyChanges(this.start.get(table) ?? [], table, this.changes),
      where,
      this.columns()?.[table],
    );
    if (!row) throw new InputError(`${table} has no row ${JSON.stringify(key)}: add it under \`rows\``);
    return row;
  }

  private keyOf(table: string, row: Row): Row {
    const columns = this.keys.get(table) ?? ["id"];
    const lacking = columns.find((column) => !Object.hasOwn(row, column));
    if (lacking)
      throw new InputError(`a row of ${table} lacks its key "${lacking}". Other keys are named under \`keys\``);
    return keyOf(columns, row);
  }

  private resolve(name: string): string {
    return this.rules.program.tables.resolve(name);
  }
}
