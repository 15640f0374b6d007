import type { Scope } from "../model/scope.js";
import type { Sql } from "../store/db.js";

export interface AgentTool {
  scope: Scope;
  agent: string;
  tool: string;
}

const TOOLS = "json_to_recordset($1::text::json) AS t(scope text, agent text, tool text)";

export async function addMarkedTools(sql: Sql, tools: AgentTool[]): Promise<void> {
  if (tools.length === 0) return;
  await sql.query(`INSERT INTO marked_tools SELECT DISTINCT * FROM ${TOOLS} ORDER BY 1, 2, 3 ON CONFLICT DO NOTHING`, [
    JSON.stringify(tools),
  ]);
}

/** Those of the tools that have been seen with a marker. */
export async function markedAmong(sql: Sql, tools: AgentTool[]): Promise<AgentTool[]> {
  if (tools.length === 0) return [];
  return sql.query(`SELECT * FROM marked_tools WHERE (scope, agent, tool) IN (SELECT * FROM ${TOOLS})`, [
    JSON.stringify(tools),
  ]);
}
