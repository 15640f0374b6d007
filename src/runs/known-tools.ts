// The tools that production agents call, and the arguments that they have ever had. They tell a typo in a rule
// from an argument that one call left out.
import { groupBy } from "../lib/group.js";
import { isRow, type Json } from "../lib/json.js";
import type { Call } from "../model/call.js";
import { label, type Sql } from "../store/db.js";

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

/** Notes the arguments of these runs' calls. Gives, for each run, all that its tools have ever had. */
export async function noteArguments(
  sql: Sql,
  runs: { agent: string; calls: Call[] }[],
): Promise<Record<string, string[]>[]> {
  const uses = runs.flatMap(({ agent, calls }) => calls.map(({ tool, args }) => ({ agent, tool: label(tool), args })));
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

  return runs.map(({ agent, calls }) =>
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
