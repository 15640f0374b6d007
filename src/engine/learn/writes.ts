// Drafts the writes of some calls of one tool.

import { isRow, type Json } from "../../lib/json.js";
import type { NetChange } from "../judge/net-changes.js";
import type { Term, Write } from "../rules/format.js";
import {
  cellOf,
  isSame,
  isUsual,
  type Link,
  linkToConstant,
  linkToEarlier,
  linkToValue,
  pathsOf,
  type Sample,
} from "./columns.js";
import type { Observation } from "./traffic.js";

/** With fewer rows than this, an update may well change columns that it has not been seen to. */
const ROWS_FOR_ALL_COLUMNS = 5;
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
    return ops.flatMap(
      (op) => draftWrite(op, table, calls, op === "upsert" ? either : rowsOf([op]), ignored.get(table) ?? []) ?? [],
    );
  });
}

function draftWrite(
  op: string,
  table: string,
  calls: Observation[],
  rows: NetChange[][],
  ignored: string[],
): DraftWrite | undefined {
  const writing = rows.filter((changes) => changes.length > 0).length;
  if (writing === 0 || isUsual(calls.length - writing, calls.length)) return undefined;
  const samples = calls.flatMap(({ values }, index) => (rows[index] ?? []).map((change) => ({ values, change })));
  const paths = pathsOf(samples);
  const keys = Object.keys((samples[0] as Sample).change.key);
  const changed = new Set(
    samples.flatMap(({ change }) => (change.op === "insert" ? Object.keys(change.after ?? {}) : change.changed)),
  );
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
    return typeof link?.expect === "string" ? link : undefined;
  };
  let where = linked(keys, firmly);
  if (Object.keys(where).length === 0 && op !== "insert") {
    const untouched = Object.keys((samples[0] as Sample).change.before ?? {}).filter((column) => !changed.has(column));
    where = linked(untouched.filter((column) => firmly(column)?.expect === `args.${column}`).slice(0, 1), firmly);
  }
  const uncopied = columns.filter((column) => !copy?.covered.has(column));
  const expect = linked(
    uncopied,
    (column) =>
      linkToEarlier(column, samples, paths) ?? linkToValue(column, samples, paths) ?? linkToConstant(column, samples),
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
  if (rows.some((changes) => changes.length > 1)) write.many = true;
  const canBeNoop = op !== "insert" && write.where && (op === "delete" || write.copy || write.expect);
  if (canBeNoop && writing >= calls.length * (1 - NOOP_SHARE)) write.allowNoop = true;
  else if (!isUsual(writing, calls.length)) write.optional = true;
  return { write, calls: writing, links };
}

/** The map in the call whose entries stand in the most columns. It also speaks for columns not yet seen to change. */
function findCopy(
  samples: Sample[],
  paths: string[],
  ignored: string[],
): { expression: string; covered: Set<string> } | undefined {
  const candidates = paths.flatMap((path) => {
    const maps = samples.map(({ values }) => values.get(path));
    if (!maps.every(isRow)) return [];
    const isColumn = (name: string) =>
      !ignored.includes(name) && samples.some(({ change }) => Object.hasOwn(change.after ?? {}, name));
    const names = [...new Set(maps.flatMap((map) => Object.keys(map)))].filter(isColumn);
    const agreeing = (test: (value: Json | undefined, sample: Sample, name: string) => boolean) =>
      names.filter((name) =>
        isUsual(samples.filter((sample, index) => test(maps[index]?.[name], sample, name)).length, samples.length),
      );
    const equals = (value: Json | undefined, sample: Sample, name: string) =>
      value !== undefined && isSame(value, cellOf(sample, name));
    const whenGiven = agreeing((value, sample, name) => (value ?? null) === null || equals(value, sample, name));
    const always = agreeing(equals);
    const source = always.length === whenGiven.length ? path : `given(${path})`;
    const omitted = names.filter((name) => !whenGiven.includes(name)).map((name) => JSON.stringify(name));
    // Where an entry is left out of a call, the column is covered only if that call leaves it alone.
    const covered = agreeing((value, sample, name) => {
      const spoken = source === path || (value ?? null) !== null;
      return spoken
        ? equals(value, sample, name)
        : sample.change.op === "update" && !sample.change.changed.includes(name);
    });
    const expression = omitted.length > 0 ? `omit(${[source, ...omitted].join(", ")})` : source;
    return [{ expression, covered: new Set(covered), worth: whenGiven.length + always.length }];
  });
  return candidates.filter(({ covered }) => covered.size >= 3).sort((a, b) => b.worth - a.worth)[0];
}
