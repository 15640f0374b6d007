// Compares a run's net changes with the ones that it was required to make.

import { groupBy } from "../../lib/group.js";
import { canonicalJson, isRow, type Json } from "../../lib/json.js";
import type { Expectation, ExpectedChange } from "../../model/expectation.js";
import { columnKey, holds, holdsRedacted, identical, REDACTED, sameItems } from "../cel/equality.js";
import { NotKnown, orNotKnown } from "../cel/halt.js";
import { EXPECTATION } from "../rules/labels.js";
import { withType } from "../values/typed.js";
import { type ContentRules, pairByContent } from "./content-pairs.js";
import type { Evaluation } from "./evaluation.js";
import { pairByKey } from "./key-pairs.js";
import { cell, lastWriter, type NetChange, whyAbsent } from "./net-changes.js";
import type { Breach } from "./report.js";
import { splitKeyChanges } from "./row-history.js";
import { cellsText, nameRow, PAST, show } from "./wording.js";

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
  /** The tables in which the run changed a row whose key is redacted. */
  private readonly hiddenKeys: Set<string>;
  /** Changes whose keys may or may not be the same. */
  private readonly doubts = new Map<ExpectedChange | NetChange, NotKnown>();

  constructor(
    private readonly evaluation: Evaluation,
    private readonly expectation: Expectation,
  ) {
    const net = [...evaluation.net.values()];
    this.hiddenKeys = new Set(net.filter(({ key }) => holdsRedacted(key)).map(({ table }) => table));
  }

  differences(): Difference[] {
    const expected = requiredChanges(this.expectation.changes);
    const plainKeys = new Set(expected.filter(({ key }) => key && !holdsRedacted(key)).map(({ table }) => table));
    const pairs = this.pair(expected);
    const paired = new Set(pairs.values());
    return [
      ...expected.flatMap((want) => {
        const got = pairs.get(want);
        return got ? this.compare(want, got) : (this.doubts.get(want) ?? this.missing(want));
      }),
      ...[...this.evaluation.net.values()].flatMap((got) =>
        paired.has(got) ? [] : (this.doubts.get(got) ?? this.extra(got, plainKeys)),
      ),
    ];
  }

  private pair(expected: ExpectedChange[]): Map<ExpectedChange, NetChange> {
    const kindOf = ({ table, op }: ExpectedChange | NetChange): string => `${op} ${table}`;
    const made = groupBy(this.evaluation.net.values(), kindOf);
    const pairs = new Map<ExpectedChange, NetChange>();
    for (const [kind, wants] of groupBy(expected, kindOf)) {
      const rows = made.get(kind) ?? [];
      const keyed = wants.filter((want) => !this.byContent(want));
      const types = this.evaluation.world.typesOf((wants[0] as ExpectedChange).table);
      const { owners, doubts } = pairByKey(keyed, rows, this.expectation.exact ? "exact" : types);
      for (const [change, doubt] of doubts) this.doubts.set(change, doubt);
      const loose = wants.filter((want) => this.byContent(want));
      const free = rows.filter((got) => !owners.has(got));
      for (const [got, want] of [...owners, ...pairByContent(loose, free, this.contentRules())]) pairs.set(want, got);
    }
    return pairs;
  }

  private contentRules(): ContentRules<ExpectedChange, NetChange> {
    const keyOf = ({ table, after }: ExpectedChange | NetChange, column: string): string | undefined => {
      const value = cell(after, column);
      if (value === undefined || holdsRedacted(value)) return undefined;
      if (this.expectation.exact) return canonicalJson(sorted(value));
      const type = this.evaluation.world.typeOf(table, column);
      if (!this.isUnordered(table, column)) return columnKey(type, value);
      if (!Array.isArray(value)) return value === null ? "null" : undefined;
      const keys = value.map((item) => columnKey(type && { ...type, array: false }, item));
      return keys.includes(undefined) ? undefined : JSON.stringify(keys.sort());
    };
    return {
      keyOf,
      keysOf: (want, sample) => {
        const compared = (column: string): boolean =>
          !this.ignores(want.table, column) && !(want.key && Object.hasOwn(sample.key, column));
        const columns = want.op === "delete" ? [] : Object.keys(want.after ?? {}).filter(compared);
        return new Map(columns.map((column) => [column, keyOf(want, column)]));
      },
      fits: (want, got) => this.compare(want, got).every((difference) => difference instanceof NotKnown),
      distance: (want, got) => this.compare(want, got).length,
      contentOf: ({ key, after }) => canonicalJson([key !== undefined, after]),
    };
  }

  private byContent({ op, key }: ExpectedChange): boolean {
    return !key || (op === "insert" && this.expectation.matchInserts === "content");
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
    const hidden = this.hiddenKeys.has(table);
    const doubt =
      this.evaluation.coverage.doubtOfRun(table) ??
      this.evaluation.whyHalted(table) ??
      (hidden && !holdsRedacted(key ?? {}) && REDACTED.why);
    if (doubt) return [new NotKnown(doubt)];
    const isDue = (column: string): boolean =>
      !Object.hasOwn(key ?? {}, column) && (before ? alters(column) : !this.ignores(table, column));
    const cells = Object.entries(op === "delete" ? {} : (after ?? {})).filter(([column]) => isDue(column));
    const due = cellsText(cells.map(([column, value]) => `${column} ${show(value)}`));
    const message = `${nameRow(table, key)} should have been ${PAST[op]}, and was not.${due && ` It should have ${due}.`}`;
    return [{ kind: "missing_effect", table, key, expected: after ?? undefined, message }];
  }

  private extra(got: NetChange, plainKeys: Set<string>): Difference[] {
    const { table, key, op, before, after } = got;
    if (!this.expectation.exact && this.evaluation.tables.ignoresTable(table)) return [];
    if (holdsRedacted(key) && plainKeys.has(table)) return [REDACTED];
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
    if (!this.expectation.exact)
      return (this.isUnordered(table, column) ? sameItems : holds)(this.typed(table, column, actual), expected);
    if (expected === actual || identical(sorted(expected), sorted(actual))) return true;
    if (holdsRedacted(expected) !== holdsRedacted(actual)) throw REDACTED;
    return false;
  }

  private typed(table: string, column: string, value: Json): Json {
    return withType(this.evaluation.world.typeOf(table, column), value);
  }

  private ignores(table: string, column: string): boolean {
    const { ignore, exact } = this.expectation;
    return lists(ignore, table, column) || (!exact && this.evaluation.tables.ignores(table, column));
  }

  private isUnordered(table: string, column: string): boolean {
    return lists(this.expectation.unordered, table, column) || this.evaluation.tables.isUnordered(table, column);
  }
}

/** As in the run's net changes, a key that one row leaves and another takes is updated. */
function requiredChanges(changes: ExpectedChange[]): ExpectedChange[] {
  const steps = splitKeyChanges(changes);
  if (steps.length === changes.length) return steps;
  const given = new Set(changes);
  const byKey = groupBy(steps, (step) => (given.has(step) ? step : canonicalJson([step.table, step.key])));
  return [...byKey.values()].flatMap((parts): ExpectedChange[] => {
    const [left, taken] = parts;
    return left?.op === "delete" && taken?.op === "insert" ? [{ ...taken, op: "update", before: left.before }] : parts;
  });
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
