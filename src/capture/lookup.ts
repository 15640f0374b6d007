// Rows as of a run's start or end, while others keep writing: read, fence, then put back what has changed since.

import { groupBy } from "../lib/group.js";
import type { Row } from "../lib/json.js";
import type { Lookup } from "../model/evidence.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { Catalog, Table } from "./catalog.js";
import { journalStart } from "./holder.js";
import { isNumberType } from "./lookup-match.js";
import { type Condition, MAX_ROWS, type Reading, readRows, TOO_MANY_ROWS } from "./lookup-read.js";
import { cutOf, keyOrder, rewinder, widestCut } from "./lookup-rewind.js";
import { gapsOf, type Source } from "./source.js";
import type { CaptureOptions, LookupQuery } from "./sources.js";
import { type JournalEntry, readJournal } from "./sql/journal.js";
import type { SourceState } from "./sql/sources.js";
import type { ValueType } from "./values.js";

const FENCE_TIMEOUT_MS = 10_000;
const MAX_JOURNAL_ENTRIES = 50_000;

interface Task {
  query: LookupQuery;
  source: Source;
  catalog: Catalog;
  table: Table;
  cut: ReturnType<typeof cutOf>;
  reading?: Reading;
  answer(result: Row[] | string): void;
}

export async function lookUp(
  queries: LookupQuery[],
  sources: Map<string, Source>,
  options: CaptureOptions,
): Promise<Lookup[]> {
  const catalogs = new Map<string, Catalog>();
  for (const name of new Set(queries.flatMap((query) => query.sources))) {
    const catalog = await sources.get(name)?.catalog();
    if (catalog) catalogs.set(name, catalog);
  }

  const results: Lookup[] = [];
  const tasks = queries.flatMap((query, index): Task[] => {
    const { request, run } = query;
    const answer: Task["answer"] = (result) => {
      results[index] = typeof result === "string" ? { ...request, error: result } : { ...request, rows: result };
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
    else return [{ query, source, catalog, table, cut: cutOf(query, name), answer }];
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
  for (const group of groups) {
    const requests = group.map(({ query }) => query.request);
    const readings = await readRows(source.database, catalog, (group[0] as Task).table, requests);
    for (const [index, task] of group.entries()) task.reading = readings[index];
  }
  if (!(await source.fence.wait(FENCE_TIMEOUT_MS))) throw new Error(`capture of ${source.settings.name} is behind`);
  await rewindGroups(groups, source, options);
}

async function rewindGroups(groups: Task[][], source: Source, options: CaptureOptions): Promise<void> {
  const cuts = groups.map((group) => ({
    table: (group[0] as Task).table.name,
    ...widestCut(group.map(({ cut }) => cut)),
  }));
  const journals = await readJournal(options.db, source.settings.name, cuts, MAX_JOURNAL_ENTRIES);
  // Read last, so that it tells of any pruning that the entries have suffered.
  const state = await source.state();
  for (const [index, group] of groups.entries()) {
    const entries = journals[index] as JournalEntry[];
    if (entries.length < MAX_JOURNAL_ENTRIES) answerGroup(group, entries, state, options);
    else if (group.length === 1) group[0]?.answer(`the table has had over ${MAX_JOURNAL_ENTRIES} changes since`);
    else {
      // One old run must not spoil the answers of newer ones.
      group.sort((a, b) => a.cut.fromMs - b.cut.fromMs);
      await rewindGroups([group.slice(0, group.length >> 1)], source, options);
      await rewindGroups([group.slice(group.length >> 1)], source, options);
    }
  }
}

function answerGroup(
  group: Task[],
  entries: JournalEntry[],
  state: SourceState | undefined,
  { redactor }: CaptureOptions,
): void {
  const { source, table, catalog } = group[0] as Task;
  const { key, columns } = table.root;
  const rewind = rewinder(key, entries);
  const order = keyOrder(
    (key ?? columns.map(({ name }) => name)).map((name) => {
      const { typeOid = 0 } = columns.find((column) => column.name === name) ?? {};
      return { name, numeric: isNumberType(catalog.types.get(typeOid) as ValueType) };
    }),
  );
  const isKept = (column: string): boolean => column in redactor.row(table.name, { [column]: "" });
  // The journal is redacted, so what it is compared with must be too.
  const redacted = (condition: Condition): Condition => ({
    ...condition,
    values: condition.values.map(
      (value) => redactor.row(table.name, { [condition.column]: value })[condition.column] ?? null,
    ),
  });
  const dropped = [...(key ?? []), ...Object.keys(group[0]?.query.request.where ?? {})].find(
    (column) => !isKept(column),
  );

  function resultOf({ cut, reading = { error: "" } }: Task): Row[] | string {
    if ("error" in reading) return reading.error;
    if (dropped) return `${table.name}.${dropped} is dropped by redaction`;
    const blind = blindSpot(source.settings.name, state, table, cut.fromMs);
    if (blind) return blind;
    const present = reading.rows.map((row) => redactor.row(table.name, row));
    const rows = rewind(present, reading.conditions.map(redacted), cut);
    if (typeof rows === "string") return rows;
    return rows.length > MAX_ROWS ? TOO_MANY_ROWS : rows.sort(order);
  }
  for (const task of group) task.answer(resultOf(task));
}

/** Why the journal may lack a change to the table since a time. */
function blindSpot(source: string, state: SourceState | undefined, table: Table, fromMs: number): string | undefined {
  const gap = gapsOf(source, state).find(({ toMs }) => toMs >= fromMs);
  if (gap || !state) return `capture of ${source} has a gap since the time of the run`;
  const sinceMs = journalStart(state.journalSince, table.name);
  if (sinceMs === undefined || Math.max(sinceMs, table.sinceMs) > fromMs) {
    return `the journal of ${table.name} had not started at the time of the run`;
  }
  return state.journalPrunedMs > fromMs ? "the journal of that time has expired" : undefined;
}
