// What the monitor knows and a gate needs, beside the rules.
import { canonicalJson } from "../lib/json.js";
import type { GateFacts } from "../model/gate.js";
import { PRODUCTION } from "../model/scope.js";
import { label, type Sql } from "../store/db.js";
import type { RunsContext } from "./context.js";
import { SourceViews } from "./evidence.js";
import { loadRuns } from "./load.js";
import type { RunRow } from "./sql/runs.js";
import { measureRuns } from "./sql/sizes.js";

export async function gateFacts({ db, sources }: RunsContext, agent: string): Promise<GateFacts> {
  const views = await new SourceViews(sources).of(sources.namesFor("production", agent));
  const tables = views.flatMap(({ columns }) => Object.entries(columns)).sort(([a], [b]) => a.localeCompare(b));
  const types = new Map(tables);
  // Two sources may each have a table of one name, with other types.
  const unclear = tables.filter(([name, own]) => canonicalJson(own) !== canonicalJson(types.get(name)));
  for (const [name] of unclear) types.delete(name);
  return { columns: Object.fromEntries(types), arguments: await argumentsOf(db, agent) };
}

/** The empty path stands for the tool itself, and `*` for more arguments than can be listed. */
async function argumentsOf(sql: Sql, agent: string): Promise<GateFacts["arguments"]> {
  const rows = await sql.query<{ tool: string; paths: string[] }>(
    `SELECT tool, array_remove(array_agg(path ORDER BY path), '') AS paths FROM tool_arguments WHERE agent = $1
     GROUP BY tool HAVING NOT bool_or(path = '*') ORDER BY tool`,
    [label(agent)],
  );
  return Object.fromEntries(rows.map(({ tool, paths }) => [tool, paths]));
}

/** The ids of the calls that have arrived of the run that a call made now would join. */
export async function earlierCalls(context: RunsContext, agent: string, name: string): Promise<string[]> {
  const [run] = await context.db.query<RunRow>(
    `SELECT * FROM runs WHERE scope = $1 AND (id = $2 OR (name = $2 AND name <> id)) AND agent = $3
       AND merged_into IS NULL AND NOT archived ORDER BY ended_at DESC LIMIT 1`,
    [PRODUCTION, label(name), label(agent)],
  );
  const size = run && (await measureRuns(context.db, [run.pk])).get(run.pk);
  const [assembled] = run && size ? await loadRuns(context, [{ run, size }]) : [];
  if (!assembled) return [];
  const isQuiet = Date.now() > assembled.facts.endMs + context.settings.quiet;
  const startsEpisode = isQuiet && assembled.parts.every(({ namedBy }) => namedBy === "conversation");
  return startsEpisode ? [] : assembled.calls.map(({ id }) => id);
}
