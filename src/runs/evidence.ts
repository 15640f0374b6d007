// Adds to a run's calls and changes what capture could have seen of it.

import type { SourceView } from "../capture/sources.js";
import { SNAPSHOTS } from "../model/change.js";
import type { Evidence, RunFacts } from "../model/evidence.js";
import type { Scope } from "../model/scope.js";
import { nameInRun } from "../model/table-names.js";
import { label } from "../store/db.js";
import type { Assembled } from "./assemble.js";
import type { RunsContext } from "./context.js";
import { type AgentTool, addMarkedTools, markedAmong } from "./marked-tools.js";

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

export async function evidenceOf(context: RunsContext, ready: ReadyRun[]): Promise<Evidence[]> {
  const views = new Map<string, SourceView>();
  for (const source of new Set(ready.flatMap(({ sources }) => sources))) {
    views.set(source, await context.sources.view(source));
  }
  const marked = await markedTools(context, ready);

  return ready.map((one) => {
    const { facts, calls, changes, expectation, gaps } = one.assembled;
    const { schema } = facts;
    const own = one.sources.map((source) => views.get(source) as SourceView);
    // A tool may commit a little after the run's last span.
    const untilMs = Math.min(one.seenThroughMs, facts.endMs + context.settings.quiet);
    const lost = own
      .flatMap((view) => view.gaps)
      .filter((gap) => gap.toMs >= facts.startMs && gap.fromMs <= Math.max(untilMs, facts.endMs));
    const tables = own
      .flatMap((view) => view.tables.filter((table) => (view.watchedSinceMs?.[table] ?? 0) <= facts.startMs))
      .filter((table) => !schema || inReach(table, schema));
    return {
      run: { ...facts, ending: one.ending },
      calls,
      changes: schema ? changes.map((change) => ({ ...change, table: nameInRun(change.table, schema) })) : changes,
      lookups: [],
      expectation,
      coverage: {
        tables: tables.map((table) => nameInRun(table, schema)),
        seenThroughMs: Math.floor(one.seenThroughMs),
        markedTools: [...new Set(calls.map(({ tool }) => tool))].filter((tool) => marked.has(keyOf(toolOf(one, tool)))),
        gaps: [
          ...gaps,
          ...new Set(lost.map(({ reason }) => reason)),
          ...one.behind.map((source) => `Capture of source "${source}" has not caught up with this run.`),
        ],
      },
    };
  });
}

/** Where each tenant has a schema, the other tenants' tables would only swell the evidence. */
function inReach(table: string, schema: string): boolean {
  return table.startsWith(`${schema}.`) || !table.includes(".");
}

const toolOf = ({ scope, assembled }: ReadyRun, tool: string): AgentTool => ({
  scope,
  agent: assembled.facts.agent,
  tool: label(tool),
});
const keyOf = ({ scope, agent, tool }: AgentTool): string => `${scope}\n${agent}\n${tool}`;

/** Learns which tools mark their writes. A call whose span says so needs none of this. */
async function markedTools({ db }: RunsContext, ready: ReadyRun[]): Promise<Set<string>> {
  const unsure = new Map<string, AgentTool>();
  const seen = new Set<string>();
  for (const one of ready) {
    const writers = new Set(one.assembled.changes.filter(({ source }) => source !== SNAPSHOTS).map(({ call }) => call));
    for (const call of one.assembled.calls.filter(({ marked }) => !marked)) {
      const tool = toolOf(one, call.tool);
      unsure.set(keyOf(tool), tool);
      if (writers.has(call.id)) seen.add(keyOf(tool));
    }
  }
  const known = new Set((await markedAmong(db, [...unsure.values()])).map(keyOf));
  const learnt = [...seen].filter((key) => !known.has(key));
  await addMarkedTools(
    db,
    learnt.map((key) => unsure.get(key) as AgentTool),
  );
  return new Set([...known, ...learnt]);
}
