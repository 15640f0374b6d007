// Compares a run's net changes with the ones that it was required to make.

import { isRow, type Json, type Row } from "../../lib/json.js";
import type { Expectation, ExpectedChange } from "../../model/expectation.js";
import { equal, fingerprint, holdsRedacted, identical, REDACTED, sameItems } from "../cel/equality.js";
import { NotKnown, orNotKnown } from "../cel/halt.js";
import { EXPECTATION } from "../rules/labels.js";
import type { Evaluation } from "./evaluation.js";
import { cell, lastWriter, type NetChange, splitKeyChange, whyAbsent } from "./net-changes.js";
import type { Breach } from "./report.js";
import { nameRow, PAST, show } from "./wording.js";

type Difference = Breach | NotKnown;

export function judgeExpectation(evaluation: Evaluation, expectation: Expectation): void {
  const { report, coverage } = evaluation;
  report.applied = report.checkedEveryWrite = true;
  for (const difference of new Comparison(evaluation, expectation).differences()) {
    if (difference instanceof NotKnown) report.doubt(EXPECTATION, difference.why);
    else if (coverage.partial) report.doubt(EXPECTATION, coverage.partial);
    else report.find(EXPECTATION, difference);
  }
}

class Comparison {
  constructor(
    private readonly evaluation: Evaluation,
    private readonly expectation: Expectation,
  ) {}

  differences(): Difference[] {
    const expected = this.expectation.changes.flatMap(splitKeyChange);
    const pairs = this.pair(expected);
    const paired = new Set(pairs.values());
    return [
      ...expected.flatMap((want) => {
        const got = pairs.get(want);
        return got ? this.compare(want, got) : this.missing(want);
      }),
      ...[...this.evaluation.net.values()].flatMap((got) => (paired.has(got) ? [] : this.extra(got, expected))),
    ];
  }

  private pair(expected: ExpectedChange[]): Map<ExpectedChange, NetChange> {
    const identity = (table: string, key: Row): string =>
      table + (this.expectation.exact ? JSON.stringify(Object.entries(key).sort()) : fingerprint(key));
    const net = [...this.evaluation.net.values()];
    const byKey = new Map(net.map((got) => [identity(got.table, got.key), got]));
    const owners = new Map<NetChange, ExpectedChange>();
    for (const want of expected) {
      const got = want.key && !this.byContent(want) ? byKey.get(identity(want.table, want.key)) : undefined;
      if (got?.op === want.op) owners.set(got, want);
    }
    const free = net.filter((got) => !owners.has(got));
    const candidates = (want: ExpectedChange) => free.filter((got) => got.table === want.table && got.op === want.op);
    // A loose description may take the row that a stricter one needs, so a taken row's owner is asked to move on.
    const place = (want: ExpectedChange, tried: Set<NetChange>): boolean => {
      const fitting = candidates(want).filter((got) => !tried.has(got) && this.fits(want, got));
      for (const got of fitting) tried.add(got);
      const got =
        fitting.find((row) => !owners.has(row)) ??
        fitting.find((row) => place(owners.get(row) as ExpectedChange, tried));
      if (got) owners.set(got, want);
      return got !== undefined;
    };
    for (const want of expected.filter((change) => this.byContent(change) && !place(change, new Set()))) {
      const left = candidates(want).filter((got) => !owners.has(got));
      const [nearest] = left.sort((a, b) => this.compare(want, a).length - this.compare(want, b).length);
      if (nearest) owners.set(nearest, want);
    }
    return new Map([...owners].map(([got, want]) => [want, got]));
  }

  private byContent({ op, key }: ExpectedChange): boolean {
    return !key || (op === "insert" && this.expectation.matchInserts === "content");
  }

  private fits(want: ExpectedChange, got: NetChange): boolean {
    return this.compare(want, got).every((difference) => difference instanceof NotKnown);
  }

  private compare(want: ExpectedChange, got: NetChange): Difference[] {
    if (got.op === "delete") return [];
    const { table, key } = got;
    const unnamed = got.op === "insert" ? Object.keys(got.after ?? {}) : got.changed;
    const generated = want.key && this.byContent(want) ? key : {};
    return [...new Set([...Object.keys(want.after ?? {}), ...unnamed])].flatMap((column): Difference[] => {
      if (this.ignores(table, column) || Object.hasOwn(generated, column)) return [];
      const named = cell(want.after, column);
      if (named === undefined && !this.expectation.exact) return [];
      const [expected, actual] = [named ?? null, cell(got.after, column)];
      if (actual === undefined) return [new NotKnown(whyAbsent(got, column))];
      const same = orNotKnown(() => this.same(table, column, expected, actual));
      if (same !== false) return same === true ? [] : [same];
      const message = `${nameRow(table, key)} has ${column} ${show(actual)}, and should have ${show(expected)}.`;
      return [{ kind: "wrong_value", call: lastWriter(got, column), table, key, column, expected, actual, message }];
    });
  }

  private missing({ table, op, key, before, after }: ExpectedChange): Difference[] {
    const alters = (column: string): boolean =>
      !this.ignores(table, column) &&
      !identical(sorted(cell(before, column) ?? null), sorted(cell(after, column) ?? null));
    if (this.expectation.exact && op === "update" && before && !Object.keys(after ?? {}).some(alters)) return [];
    const hidden = [...this.evaluation.net.values()].some((got) => got.table === table && holdsRedacted(got.key));
    const doubt = this.evaluation.coverage.doubtOfRun(table) ?? (hidden && !holdsRedacted(key ?? {}) && REDACTED.why);
    if (doubt) return [new NotKnown(doubt)];
    const message = `${nameRow(table, key)} should have been ${PAST[op]}, and was not.`;
    return [{ kind: "missing_effect", table, key, expected: after ?? undefined, message }];
  }

  private extra(got: NetChange, expected: ExpectedChange[]): Difference[] {
    const { table, key, op, before, after } = got;
    if (!this.expectation.exact && this.evaluation.tables.ignoresTable(table)) return [];
    if (holdsRedacted(key) && expected.some((want) => want.table === table && !holdsRedacted(want.key ?? key))) {
      return [REDACTED];
    }
    const changed = got.changed.filter((column) => !this.ignores(table, column) && !this.reordered(got, column));
    const column = changed.find((name) => cell(before, name) !== undefined && cell(after, name) !== undefined);
    if (op === "update" && !column) return changed.map((name) => new NotKnown(whyAbsent(got, name)));
    const message = `The run ${PAST[op]} ${nameRow(table, key)}${column ? ` (${changed.join(", ")})` : ""}, which it should not have.`;
    const values = column ? { column, expected: cell(before, column), actual: cell(after, column) } : {};
    return [{ kind: "extra_effect", call: lastWriter(got, column), table, key, message, ...values }];
  }

  private reordered({ table, before, after }: NetChange, column: string): boolean {
    const [old, next] = [cell(before, column), cell(after, column)];
    if (old === undefined || next === undefined) return false;
    return (this.expectation.exact === true || this.isUnordered(table, column)) && identical(sorted(old), sorted(next));
  }

  private same(table: string, column: string, expected: Json, actual: Json): boolean {
    if (!this.expectation.exact) return (this.isUnordered(table, column) ? sameItems : equal)(expected, actual);
    if (expected === actual || identical(sorted(expected), sorted(actual))) return true;
    if (holdsRedacted(expected) !== holdsRedacted(actual)) throw REDACTED;
    return false;
  }

  private ignores(table: string, column: string): boolean {
    const { ignore, exact } = this.expectation;
    return lists(ignore, table, column) || (!exact && this.evaluation.tables.ignores(table, column));
  }

  private isUnordered(table: string, column: string): boolean {
    return lists(this.expectation.unordered, table, column) || this.evaluation.tables.isUnordered(table, column);
  }
}

function lists(columns: Record<string, string[]> | undefined, table: string, column: string): boolean {
  return columns !== undefined && Object.hasOwn(columns, table) && columns[table]?.includes(column) === true;
}

/** Sorts each list of scalars, at any depth. As in the benchmark, a list that holds a null keeps its order. */
function sorted(value: Json): Json {
  if (isRow(value)) return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, sorted(item)]));
  if (!Array.isArray(value)) return value;
  if (value.some((item) => typeof item === "object")) return value.map(sorted);
  return value.map((item) => JSON.stringify(item)).sort();
}
