// Rows as of a run's start or end, while others keep writing: read, fence, then put back what has changed since.

import type { ValueType } from "../engine/postgres/values.js";
import { groupBy } from "../lib/group.js";
import type { Row } from "../lib/json.js";
import { canonicalJson } from "../lib/json.js";
import type { Lookup } from "../model/evidence.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { Catalog, Table } from "./catalog.js";
import { journalStart } from "./holder.js";
import { searchJournal } from "./lookup-journal.js";
import { isNumberType } from "./lookup-match.js";
import { type Condition, MAX_ROWS, type Reading, readRows, TOO_MANY_ROWS } from "./lookup-read.js";
import { type Cut, cutsOf, keyOrder, type LookupQuery, rewinder } from "./lookup-rewind.js";
import { gapsOf, type Source } from "./source.js";
import type { CaptureOptions } from "./sources.js";
import type { SourceState } from "./sql/sources.js";

const FENCE_TIMEOUT_MS = 10_000;
/** The most that one call reads of rows, shared out evenly among its tables. */
const MAX_BYTES = 16 * 1024 * 1024;

export type { LookupQuery };

export interface LookupAnswer extends Lookup {
  /** The rows lack their heaviest columns. Asked beside fewer others, they may have them. */
  trimmed?: boolean;
  /** The rows are today's. */
  approximate?: boolean;
}

interface Task {
  query: LookupQuery;
  source: Source;
  catalog: Catalog;
  table: Table;
  cuts: [Cut, ...Cut[]];
  reading?: Reading;
  answer(result: Omit<LookupAnswer, "table" | "where" | "at"> | string): void;
}

export async function lookUp(
  queries: LookupQuery[],
  sources: Map<string, Source>,
  options: CaptureOptions,
): Promise<LookupAnswer[]> {
  const catalogs = new Map<string, Catalog>();
  for (const name of new Set(queries.flatMap((query) => query.sources))) {
    const catalog = await sources.get(name)?.catalog();
    if (catalog) catalogs.set(name, catalog);
  }

  const results: LookupAnswer[] = [];
  const tasks = queries.flatMap((query, index): Task[] => {
    const { request, run } = query;
    const answer: Task["answer"] = (result) => {
      results[index] = typeof result === "string" ? { ...request, error: result } : { ...request, ...result };
    };
    let names = query.sources.filter((name) => catalogs.get(name)?.tables.get(request.table)?.selected);
    if (names.length > 1) {
      const written = names.filter((name) => run.changes.some((change) => change.source === name));
      if (written.length > 0) names = written;
    }
    const [name = ""] = names;
    const [source, catalog] = [sources.get(name), catalogs.get(name)];
    const table = catalog?.tables.get(request.table);
    if (!source || !catalog || !table) answer(`no source watches ${request.table}`);
    else if (names.length > 1) answer(`${request.table} is in several sources: ${names.join(", ")}`);
    else if (table.fault) answer(`${request.table} is not watched: ${table.fault}`);
    else if (JSON.stringify(request.where).includes(`"${REDACTED_PREFIX}`))
      answer("a redacted value cannot be looked up");
    else return [{ query, source, catalog, table, cuts: cutsOf(query, name), answer }];
    return [];
  });

  await Promise.all(
    [...groupBy(tasks, ({ source }) => source.settings.name).values()].map((own) => lookUpIn(own, options)),
  );
  return results;
}

/** The tasks of one source. */
async function lookUpIn(tasks: Task[], options: CaptureOptions): Promise<void> {
  const { source, catalog } = tasks[0] as Task;
  const alike = ({ table, query }: Task): string =>
    JSON.stringify([table.name, Object.keys(query.request.where).sort()]);
  const groups = [...groupBy(tasks, alike).values()];
  const maxBytes = MAX_BYTES / groups.length;
  for (const group of groups) {
    const requests = group.map(({ query }) => query.request);
    const readings = await readRows(source.database, catalog, (group[0] as Task).table, requests, maxBytes);
    for (const [index, task] of group.entries()) task.reading = readings[index];
  }
  if (!(await source.fence.wait(FENCE_TIMEOUT_MS))) throw new Error(`capture of ${source.settings.name} is behind`);
  const journals = await Promise.all(groups.map((group) => journalOf(group, maxBytes, options)));
  // Read last, so that it tells of any pruning that the entries have suffered.
  const state = await source.state();
  for (const [group, journal] of journals.flat()) answerGroup(group, journal, state, options);
}

type Journal = Awaited<ReturnType<typeof searchJournal>>;

/** The journal is redacted, so what it is compared with must be too. */
function redacted(
  { table, reading }: Task,
  { redactor }: CaptureOptions,
): { conditions: Condition[]; present: Row[] }[] {
  if (!reading || "error" in reading) return [];
  const conditions = reading.conditions.map(({ column, type, values }) => ({
    column,
    type,
    values: values.map((value) => redactor.row(table.name, { [column]: value })[column] ?? null),
  }));
  return [{ conditions, present: reading.rows.map((row) => redactor.row(table.name, row)) }];
}

/** The entries that a group needs. One old run, or one wide lookup, must not spoil the answers of the others. */
async function journalOf(group: Task[], maxBytes: number, options: CaptureOptions): Promise<[Task[], Journal][]> {
  const { source, table } = group[0] as Task;
  const journal = await searchJournal(options.db, {
    source: source.settings.name,
    table: table.name,
    keyColumns: table.root.key,
    lookups: group.flatMap((task) => redacted(task, options).map((lookup) => ({ ...lookup, cuts: task.cuts }))),
    maxBytes,
  });
  if (typeof journal !== "string" || group.length === 1) return [[group, journal]];
  const byAge = group.toSorted((a, b) => a.cuts[0].fromMs - b.cuts[0].fromMs);
  const older = await journalOf(byAge.slice(0, byAge.length >> 1), maxBytes / 2, options);
  return [...older, ...(await journalOf(byAge.slice(byAge.length >> 1), maxBytes / 2, options))];
}

function answerGroup(group: Task[], journal: Journal, state: SourceState | undefined, options: CaptureOptions): void {
  const { source, table, catalog } = group[0] as Task;
  const { key, columns } = table.root;
  const rewind = typeof journal === "string" ? () => journal : rewinder(key, journal.entries);
  const order = keyOrder(
    (key ?? columns.map(({ name }) => name)).map((name) => {
      const { typeOid = 0 } = columns.find((column) => column.name === name) ?? {};
      return { name, numeric: isNumberType(catalog.types.get(typeOid) as ValueType) };
    }),
  );
  const dropped = [...(key ?? []), ...Object.keys(group[0]?.query.request.where ?? {})].find(
    (column) => !(column in options.redactor.row(table.name, { [column]: "" })),
  );

  function resultOf(task: Task): Parameters<Task["answer"]>[0] {
    const { cuts, query, reading = { error: "" } } = task;
    if ("error" in reading) return reading.error;
    if (dropped) return `${table.name}.${dropped} is dropped by redaction`;
    const [{ present, conditions }] = redacted(task, options) as [{ present: Row[]; conditions: Condition[] }];
    const rowsAt = (cut: Cut): Row[] | string => {
      const rows = blindSpot(source.settings.name, state, table, cut.fromMs) ?? rewind(present, conditions, cut);
      return typeof rows === "string" ? rows : rows.length > MAX_ROWS ? TOO_MANY_ROWS : rows.toSorted(order);
    };
    const [first, other] = cuts.map(rowsAt) as [Row[] | string, (Row[] | string)?];
    const rows = other && canonicalJson(other) !== canonicalJson(first) ? clockIsOff(query) : first;
    if (typeof rows !== "string") {
      return reading.trimmed || (typeof journal !== "string" && journal.trimmed) ? { rows, trimmed: true } : { rows };
    }
    if (!query.orPresent) return rows;
    // The run's own changes are known, even where other people's are not.
    const own = query.run.changes.filter(
      (change) => change.table === table.name && change.source === source.settings.name,
    );
    const guess = rewinder(key, own)(present, conditions, cuts[0]);
    return { rows: (typeof guess === "string" ? present : guess).toSorted(order), approximate: true };
  }
  for (const task of group) task.answer(resultOf(task));
}

function clockIsOff({ run: { skewMs = 0 } }: LookupQuery): string {
  const off = `${(Math.abs(skewMs) / 1000).toFixed(1)} s ${skewMs > 0 ? "behind" : "ahead of"}`;
  return `its rows changed at about the run's start, and the agent's clock seems to be up to ${off} the database's. Synchronise the two`;
}

/** Why the journal may lack a change to the table since a time. */
function blindSpot(source: string, state: SourceState | undefined, table: Table, fromMs: number): string | undefined {
  const gap = gapsOf(source, state).find(({ toMs }) => toMs >= fromMs);
  if (gap || !state) return `capture of ${source} has a gap since the time of the run`;
  if (state.tableGaps.some((own) => own.table === table.name && own.toMs >= fromMs))
    return `capture of ${table.name} has a gap since the time of the run`;
  const sinceMs = journalStart(state.journalSince, table.name);
  if (sinceMs === undefined || Math.max(sinceMs, table.sinceMs) > fromMs) {
    return `the journal of ${table.name} had not started at the time of the run`;
  }
  return state.journalPrunedMs > fromMs ? "the journal of that time has expired" : undefined;
}
