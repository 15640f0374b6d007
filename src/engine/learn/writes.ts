// Drafts the writes of some calls of one tool.

import { isRow, type Json, type Row } from "../../lib/json.js";
import type { NetChange } from "../judge/net-changes.js";
import type { Term, Write } from "../rules/format.js";
import { isBookkeeping, plainName } from "../stock/names.js";
import {
  cellOf,
  isSame,
  isUsual,
  LISTS_FOR_A_LINK,
  type Link,
  linkToConstant,
  linkToEarlier,
  linkToScaled,
  linkToValue,
  pathsOf,
  RECURRING_EXCEPTIONS,
  type Sample,
  supportOf,
} from "./columns.js";
import { conditionOf, formOf } from "./conditions.js";
import { isList, type Observation } from "./traffic.js";

/** With fewer rows than this, an update may well change columns that it has not been seen to. */
const ROWS_FOR_ALL_COLUMNS = 5;
/** With fewer calls than this, a write that some of them lack, or that few of them make, is taken for a choice. */
const CALLS_TO_TELL_A_BUG = 20;
/** An update that is missing from more calls than this is a choice, not a row that was already right. */
const NOOP_SHARE = 0.2;

export interface DraftWrite {
  write: Write;
  calls: number;
  /** The evidence for each entry of `where` and `expect`. */
  links: Map<string, Link>;
}

export function draftWrites(calls: Observation[], ignored: Map<string, string[]>): DraftWrite[] {
  const tables = [...new Set(calls.flatMap(({ changes }) => changes.map(({ table }) => table)))].sort();
  return tables.flatMap((table) => {
    const rowsOf = (ops: string[]) =>
      calls.map(({ changes }) => changes.filter((row) => row.table === table && ops.includes(row.op)));
    const either = rowsOf(["insert", "update"]);
    const isUpsert = either.every((rows) => rows.length === 1) && new Set(either.flat().map(({ op }) => op)).size === 2;
    const ops = isUpsert ? (["upsert", "delete"] as const) : (["insert", "update", "delete"] as const);
    return ops.flatMap((op) => {
      const rows = op === "upsert" ? either : rowsOf([op]);
      const samples = calls.flatMap((call, index) => (rows[index] ?? []).map((change) => ({ call, change })));
      if (samples.length === 0) return [];
      const draft = draftWrite(op, table, samples, ignored.get(table) ?? []);
      if (rows.some((changes) => changes.length > 1)) draft.write.many = true;
      return settleNeed(draft, calls, samples) ? [draft] : [];
    });
  });
}

/** Says whether the write must be made, and when. Gives false for one that looks like a fault. */
function settleNeed({ write, links }: DraftWrite, calls: Observation[], samples: Sample[]): boolean {
  const writers = new Set(samples.map(({ call }) => call));
  const others = calls.filter((call) => !writers.has(call));
  const isVouched = (some: Iterable<Observation>): boolean => [...some].some(({ vouched }) => vouched);
  const isBug = (odd: Observation[], rest: Iterable<Observation>): boolean => {
    if (calls.length < CALLS_TO_TELL_A_BUG || odd.length > calls.length * RECURRING_EXCEPTIONS) return false;
    const forms = new Set([...rest].map(formOf));
    return odd.every((call) => forms.has(formOf(call)));
  };
  const when = conditionOf([...writers], others);
  const expressions = [...links.values()].map(({ expect }) => JSON.stringify(expect));
  const isTiedToCall = !!write.copy || expressions.some((text) => /args|result/.test(text));
  const isStray = isUsual(others.length, calls.length) || (!when && !isTiedToCall && isBug([...writers], others));
  if (isStray && !isVouched(writers)) return false;

  const isRelative = expressions.some((text) => text.startsWith('"before'));
  const canBeNoop = !write.insert && write.where && (write.delete || write.copy || write.expect) && !isRelative;
  const isNeeded =
    !isVouched(others) && (isUsual(writers.size, calls.length) || (!canBeNoop && isBug(others, writers)));
  if (when) write.when = when;
  if (canBeNoop && (when || (others.length <= calls.length * NOOP_SHARE && !isVouched(others)))) write.allowNoop = true;
  else if (!when && !isNeeded) write.optional = true;
  return true;
}

function draftWrite(op: string, table: string, samples: Sample[], ignored: string[]): DraftWrite {
  const paths = pathsOf(samples);
  const first = (samples[0] as Sample).change;
  const keys = Object.keys(first.key);
  const changed = new Set(samples.flatMap(({ change }) => writtenColumns(change)));
  const columns = [...changed].filter((column) => !keys.includes(column) && !ignored.includes(column));
  const copy = op === "delete" ? undefined : findCopy(samples, paths, ignored);

  const links = new Map<string, Link>();
  const linked = (names: string[], find: (column: string) => Link | undefined) =>
    Object.fromEntries(
      names.flatMap((column) => {
        const link = find(column);
        if (link) links.set(column, link);
        return link ? [[column, link.expect]] : [];
      }),
    );
  const firmly = (column: string): Link | undefined => {
    const link = linkToValue(column, samples, paths);
    return typeof link?.expect === "string" && isUsual(link.support, link.outOf) ? link : undefined;
  };
  let where = linked(keys, firmly);
  if (Object.keys(where).length === 0 && op !== "insert") {
    const untouched = Object.keys(first.before ?? {}).filter((column) => !changed.has(column));
    const isArgument = (column: string): boolean =>
      plainName(String(firmly(column)?.expect)) === `args${plainName(column)}`;
    where = linked(untouched.filter(isArgument).slice(0, 1), firmly);
  }
  const uncopied = columns.filter((column) => !copy?.covered.has(column) || isBookkeeping(column));
  const expect = linked(
    uncopied.filter((column) => !isBookkeeping(column)),
    (column) =>
      linkToEarlier(column, samples, paths) ??
      linkToValue(column, samples, paths) ??
      linkToScaled(column, samples, paths) ??
      linkToConstant(column, samples),
  );

  const write: Write = { [op]: table };
  if (Object.keys(where).length > 0) write.where = where as Record<string, Term>;
  if (copy) write.copy = copy.expression;
  if (Object.keys(expect).length > 0) write.expect = expect;
  if (op === "update" || op === "upsert") {
    const free = uncopied.filter((column) => !links.has(column) || isRow(links.get(column)?.expect as Json));
    if (samples.length < ROWS_FOR_ALL_COLUMNS) write.mayChange = "any";
    else if (free.length > 0) write.mayChange = free;
  }
  return { write, calls: new Set(samples.map(({ call }) => call)).size, links };
}

function writtenColumns({ op, after, changed }: NetChange): string[] {
  return op === "insert" ? Object.keys(after ?? {}) : changed;
}

/** The map in the call whose entries stand in the most columns. It also speaks for columns not yet seen to change. */
function findCopy(
  samples: Sample[],
  paths: string[],
  ignored: string[],
): { expression: string; covered: Set<string> } | undefined {
  const candidates = paths.flatMap((path) => {
    const maps = samples.map(({ call }) => call.values.get(path));
    if (!maps.every(isRow)) return [];
    const isColumn = (name: string) =>
      !ignored.includes(name) && samples.some(({ change }) => Object.hasOwn(change.after ?? {}, name));
    const names = [...new Set(maps.flatMap((map) => Object.keys(map)))].filter(isColumn);
    const entryOf = (sample: Sample, name: string): Json | undefined => (sample.call.values.get(path) as Row)[name];
    const equals = (sample: Sample, name: string): boolean => {
      const value = entryOf(sample, name);
      return value !== undefined && isSame(value, cellOf(sample, name));
    };
    const whenGiven = names.filter((name) => {
      const given = samples.filter((sample) => (entryOf(sample, name) ?? null) !== null);
      const lists = given.filter((sample) => isList(entryOf(sample, name) ?? null));
      if (lists.length < LISTS_FOR_A_LINK && samples.some((sample) => isList(cellOf(sample, name)))) return false;
      return given.length === 0 || supportOf(given, (sample) => equals(sample, name)) > 0;
    });
    const always = whenGiven.filter((name) => supportOf(samples, (sample) => equals(sample, name)) > 0);
    const source = always.length === whenGiven.length ? path : `given(${path})`;
    const omitted = names.filter((name) => !whenGiven.includes(name)).map((name) => JSON.stringify(name));
    // Where an entry is left out of a call, the column is covered only if that call leaves it alone.
    const isCovered = (sample: Sample, name: string): boolean =>
      source === path || (entryOf(sample, name) ?? null) !== null
        ? equals(sample, name)
        : sample.change.op === "update" && !sample.change.changed.includes(name);
    const covered = whenGiven.filter((name) => supportOf(samples, (sample) => isCovered(sample, name)) > 0);
    const expression = omitted.length > 0 ? `omit(${[source, ...omitted].join(", ")})` : source;
    return [{ expression, covered: new Set(covered), worth: whenGiven.length + always.length }];
  });
  return candidates.filter(({ covered }) => covered.size >= 3).sort((a, b) => b.worth - a.worth)[0];
}
