// The tools, arguments and tables that production runs have ever had. They tell a typo in a rule from an argument
// that one call left out.

import { groupBy } from "../lib/group.js";
import { isRow, type Json } from "../lib/json.js";
import { SNAPSHOTS } from "../model/change.js";
import { nameInRun } from "../model/table-names.js";
import { label, type Sql } from "../store/db.js";
import type { Assembled } from "./assemble.js";

const MAX_DEPTH = 4;
const MAX_PATHS = 500;
/** Any other key is data, such as an email address, and no name. */
const NAME = /^[\p{L}_$][\p{L}\p{N}_$ -]{0,63}$/u;
/** Stored for a tool whose arguments cannot be listed, as they have too many names. */
const TOO_MANY = "*";

type ToolRow = { agent: string; tool: string; paths: string[] };

const keyOf = ({ agent, tool }: Omit<ToolRow, "paths">): string => `${agent}\n${tool}`;
const listed = (paths: Iterable<string>): string[] => [...paths].filter((path) => path !== "").sort();

/** Every agent's tools. The list of arguments is empty where they are not known. */
export async function knownTools(sql: Sql): Promise<Map<string, string[]>> {
  const rows = await sql.query<ToolRow>(
    "SELECT tool, array_agg(DISTINCT path) AS paths FROM tool_arguments GROUP BY tool ORDER BY tool LIMIT 5000",
  );
  return new Map(rows.map(({ tool, paths }) => [tool, paths.includes(TOO_MANY) ? [] : listed(paths)]));
}

/** Every table that a production run has changed or taken a snapshot of, as runs name it, with its source. */
export async function knownTables(sql: Sql): Promise<Map<string, string>> {
  const rows = await sql.query<{ name: string; source: string }>("SELECT name, source FROM known_tables LIMIT 10000");
  return new Map(rows.map(({ name, source }) => [name, source]));
}

async function noteTables(sql: Sql, runs: Assembled[]): Promise<void> {
  const sources = new Map<string, string>();
  for (const { facts, calls, changes } of runs) {
    for (const table of calls.flatMap(({ snapshots = [] }) => snapshots)) sources.set(label(table), SNAPSHOTS);
    for (const { table, source } of changes) sources.set(nameInRun(table, facts.schema), source);
  }
  if (sources.size === 0) return;
  await sql.query(
    `INSERT INTO known_tables SELECT * FROM unnest($1::text[], $2::text[]) ORDER BY 1 ON CONFLICT DO NOTHING`,
    [[...sources.keys()].map(label), [...sources.values()]],
  );
}

/** Notes the tables and arguments of these runs. Gives, for each run, all the arguments that its tools have ever had. */
export async function noteNames(sql: Sql, runs: Assembled[]): Promise<Record<string, string[]>[]> {
  await noteTables(sql, runs);
  const uses = runs.flatMap(({ facts: { agent }, calls }) =>
    calls.map(({ tool, args }) => ({ agent, tool: label(tool), args })),
  );
  const byTool = groupBy(uses, keyOf);
  const tools = [...byTool.values()].map(([first]) => ({ agent: first?.agent, tool: first?.tool }));
  const stored = await storedPaths(sql, tools);

  const fresh: { agent: string; tool: string; path: string }[] = [];
  for (const [key, own] of byTool) {
    const paths = stored.get(key) ?? new Set<string>();
    stored.set(key, paths);
    for (const { agent, tool, args } of own) {
      for (const found of pathsOf(args ?? null, "", 0)) {
        if (paths.has(TOO_MANY)) break;
        if (paths.has(found)) continue;
        const path = paths.size < MAX_PATHS ? found : TOO_MANY;
        paths.add(path);
        fresh.push({ agent, tool, path });
      }
    }
  }
  if (fresh.length > 0) {
    await sql.query(
      `INSERT INTO tool_arguments
       SELECT * FROM json_to_recordset($1::text::json) AS t(agent text, tool text, path text) ORDER BY 1, 2, 3
       ON CONFLICT DO NOTHING`,
      [JSON.stringify(fresh)],
    );
  }

  return runs.map(({ facts: { agent }, calls }) =>
    Object.fromEntries(
      [...new Set(calls.map(({ tool }) => tool))].flatMap((tool) => {
        const paths = stored.get(keyOf({ agent, tool: label(tool) })) as Set<string>;
        return paths.has(TOO_MANY) ? [] : [[tool, listed(paths)]];
      }),
    ),
  );
}

async function storedPaths(sql: Sql, tools: object[]): Promise<Map<string, Set<string>>> {
  if (tools.length === 0) return new Map();
  const rows = await sql.query<ToolRow>(
    `SELECT agent, tool, array_agg(path) AS paths
     FROM json_to_recordset($1::text::json) AS t(agent text, tool text) JOIN tool_arguments USING (agent, tool)
     GROUP BY agent, tool`,
    [JSON.stringify(tools)],
  );
  return new Map(rows.map((row) => [keyOf(row), new Set(row.paths)]));
}

function* pathsOf(value: Json, path: string, depth: number): Generator<string> {
  yield path;
  if (depth === MAX_DEPTH) return;
  for (const item of Array.isArray(value) ? value : [value]) {
    if (!isRow(item)) continue;
    for (const [name, inner] of Object.entries(item)) {
      if (NAME.test(name)) yield* pathsOf(inner, path ? `${path}.${name}` : name, depth + 1);
    }
  }
}
