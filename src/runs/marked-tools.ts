import { SNAPSHOTS } from "../model/change.js";
import type { Scope } from "../model/scope.js";
import type { Sql } from "../store/db.js";
import { label } from "../store/db.js";
import type { Assembled } from "./assemble.js";

type SeenRun = { scope: Scope; assembled: Assembled };

interface AgentTool {
  scope: Scope;
  agent: string;
  tool: string;
}

const TOOLS = "json_to_recordset($1::text::json) AS t(scope text, agent text, tool text)";

async function addMarkedTools(sql: Sql, tools: AgentTool[]): Promise<void> {
  if (tools.length === 0) return;
  await sql.query(`INSERT INTO marked_tools SELECT DISTINCT * FROM ${TOOLS} ORDER BY 1, 2, 3 ON CONFLICT DO NOTHING`, [
    JSON.stringify(tools),
  ]);
}

/** Those of the tools that have been seen with a marker. */
async function markedAmong(sql: Sql, tools: AgentTool[]): Promise<AgentTool[]> {
  if (tools.length === 0) return [];
  return sql.query(`SELECT * FROM marked_tools WHERE (scope, agent, tool) IN (SELECT * FROM ${TOOLS})`, [
    JSON.stringify(tools),
  ]);
}

const toolOf = ({ scope, assembled }: SeenRun, tool: string): AgentTool => ({
  scope,
  agent: assembled.facts.agent,
  tool: label(tool),
});
const keyOf = ({ scope, agent, tool }: AgentTool): string => `${scope}\n${agent}\n${tool}`;

/** Learns which tools mark their writes, and gives those of each run. A call whose span says so needs none of this. */
export async function markedTools(db: Sql, ready: SeenRun[]): Promise<string[][]> {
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
  const marked = new Set([...known, ...learnt]);
  return ready.map((one) =>
    [...new Set(one.assembled.calls.map(({ tool }) => tool))].filter((tool) => marked.has(keyOf(toolOf(one, tool)))),
  );
}
