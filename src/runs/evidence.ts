// Adds to a run's calls and changes what capture could have seen of it.

import type { Sources, SourceView } from "../capture/sources.js";
import { canonicalJson } from "../lib/json.js";
import type { Coverage, Evidence, RunFacts } from "../model/evidence.js";
import type { Scope } from "../model/scope.js";
import { PRODUCTION } from "../model/scope.js";
import { nameInRun, nameInSource } from "../model/table-names.js";
import type { Assembled } from "./assemble.js";
import type { RunsContext } from "./context.js";
import { noteNames } from "./known-tools.js";
import { markedTools } from "./marked-tools.js";

/** A run that is ready for the judge. */
export interface ReadyRun {
  scope: Scope;
  assembled: Assembled;
  ending: RunFacts["ending"];
  sources: string[];
  seenThroughMs: number;
  /** Sources that the run has stopped waiting for. */
  behind: string[];
}

/** Reads each source's view once, for one batch. */
export class SourceViews {
  readonly #known = new Map<string, SourceView>();

  constructor(private readonly sources: Pick<Sources, "view">) {}

  async of(names: string[]): Promise<SourceView[]> {
    for (const name of names) if (!this.#known.has(name)) this.#known.set(name, await this.sources.view(name));
    return names.map((name) => this.#known.get(name) as SourceView);
  }
}

export async function evidenceOf(context: RunsContext, ready: ReadyRun[], views: SourceViews): Promise<Evidence[]> {
  // A canary's scope lasts one night, in which an optional argument may never be given.
  const production = ready.filter(({ scope }) => scope === PRODUCTION);
  const [marked, noted] = await Promise.all([
    markedTools(context.db, ready),
    noteNames(
      context.db,
      production.map(({ assembled }) => assembled),
    ),
    views.of([...new Set(ready.flatMap(({ sources }) => sources))]),
  ]);
  const argumentsOf = new Map(production.map((one, index) => [one, noted[index]]));

  const all: Evidence[] = [];
  for (const [index, one] of ready.entries()) {
    const { facts, calls, changes, expectation, conversation, changeCounts } = one.assembled;
    const { schema } = facts;
    const own = await views.of(one.sources);
    const evidence: Evidence = {
      run: { ...facts, ending: one.ending },
      calls,
      changes: schema ? changes.map((change) => ({ ...change, table: nameInRun(change.table, schema) })) : changes,
      lookups: [],
      expectation,
      coverage: {
        ...coverageOf(one, own, context.settings.quiet),
        markedTools: marked[index] ?? [],
        arguments: argumentsOf.get(one),
      },
      // A replay must give the offline verdict, and the types of its scratch tables are only guesses.
      columns: one.scope === PRODUCTION ? {} : undefined,
      lost: lostNames(own, schema),
      ...conversation,
      changeCounts: one.ending === "open" ? undefined : changeCounts,
    };
    addColumnTypes(
      evidence,
      own,
      [...evidence.changes, ...(expectation?.changes ?? [])].map(({ table }) => table),
    );
    all.push(evidence);
  }
  return all;
}

function coverageOf(one: ReadyRun, views: SourceView[], quietMs: number): Omit<Coverage, "markedTools"> {
  const { startMs, endMs, schema } = one.assembled.facts;
  // A tool may commit a little after the run's last span.
  const untilMs = Math.max(Math.min(one.seenThroughMs, endMs + quietMs), endMs);
  const overlaps = ({ fromMs, toMs = Infinity }: { fromMs: number; toMs?: number }): boolean =>
    toMs >= startMs && fromMs <= untilMs;
  const inRun = (tables: string[]): string[] => namesInRun(tables, schema);
  const unwatched = new Set(inRun(views.flatMap((view) => view.unwatched.filter(overlaps).map(({ table }) => table))));
  const watched = views.flatMap((view) =>
    view.tables.filter((table) => (view.watchedSinceMs?.[table] ?? 0) <= startMs),
  );
  return {
    tables: inRun(watched).filter((table) => !unwatched.has(table)),
    seenThroughMs: Math.floor(one.seenThroughMs),
    unwatched: unwatched.size > 0 ? [...unwatched] : undefined,
    gaps: [
      ...one.assembled.gaps,
      ...new Set(views.flatMap((view) => view.gaps.filter(overlaps).map(({ reason }) => reason))),
      ...one.behind.map((source) => `Capture of source "${source}" has not caught up with this run.`),
    ],
  };
}

/** Gives the evidence the types of some tables, named as the run names them. Evidence with no types stays without. */
export function addColumnTypes(evidence: Evidence, views: SourceView[], tables: string[]): void {
  if (!evidence.columns) return;
  for (const table of new Set(tables)) {
    const name = nameInSource(table, evidence.run.schema);
    const [types, ...others] = views.flatMap(({ columns }) => (Object.hasOwn(columns, name) ? [columns[name]] : []));
    // Two sources may each have a table of this name, with other types.
    if (types && others.every((other) => canonicalJson(other) === canonicalJson(types))) {
      evidence.columns = { ...evidence.columns, [table]: types };
    }
  }
}

function lostNames(views: SourceView[], schema: string | undefined): Evidence["lost"] {
  const tables = namesInRun(
    views.flatMap((view) => view.lostTables),
    schema,
  );
  const columns = views
    .flatMap((view) => Object.entries(view.lostColumns))
    .flatMap(([table, lost]) => namesInRun([table], schema).map((name) => [name, lost]));
  return tables.length + columns.length > 0 ? { tables, columns: Object.fromEntries(columns) } : undefined;
}

function namesInRun(tables: string[], schema: string | undefined): string[] {
  return schema ? tables.filter((table) => inReach(table, schema)).map((table) => nameInRun(table, schema)) : tables;
}

/** Where each tenant has a schema, the other tenants' tables would only swell the evidence. */
function inReach(table: string, schema: string): boolean {
  return table.startsWith(`${schema}.`) || !table.includes(".");
}
