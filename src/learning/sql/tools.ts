// When each agent's tools were last seen.
import type { Sql } from "../../store/db.js";

export interface ToolSighting {
  agent: string;
  tool: string;
  firstSeenMs: number;
  offeredMs?: number;
  calledMs?: number;
  gatedWriteMs?: number;
  ungatedWriteMs?: number;
  /** A write that undo could not put back. */
  lastingWriteMs?: number;
  lastingWhy?: string;
}

const TIMES = ["offered_at", "called_at", "gated_write_at", "ungated_write_at", "lasting_write_at"];
const timeOf = (field: keyof ToolSighting): string => `to_timestamp((s->>'${field}')::float8 / 1000)`;

export async function storeSightings(sql: Sql, sightings: ToolSighting[]): Promise<void> {
  await sql.query(
    `INSERT INTO agent_tools AS t (agent, tool, first_seen_at, ${TIMES}, lasting_why)
     SELECT s->>'agent', s->>'tool', ${timeOf("firstSeenMs")}, ${timeOf("offeredMs")}, ${timeOf("calledMs")},
       ${timeOf("gatedWriteMs")}, ${timeOf("ungatedWriteMs")}, ${timeOf("lastingWriteMs")}, s->>'lastingWhy'
     FROM json_array_elements($1::text::json) AS s ORDER BY 1, 2
     ON CONFLICT (agent, tool) DO UPDATE SET ${TIMES.map((time) => `${time} = greatest(t.${time}, excluded.${time})`)},
       lasting_why = coalesce(excluded.lasting_why, t.lasting_why)`,
    [JSON.stringify(sightings)],
  );
}

export interface SeenTool {
  agent: string;
  tool: string;
  firstSeenAt: Date;
  calledAt: Date | null;
  offered: boolean;
  called: boolean;
  writes: boolean;
  gated: boolean;
  lastingWhy: string | null;
}

/** The tools that were offered or called since a time, by agent and name. */
export function seenTools(sql: Sql, since: Date, agent: string | undefined): Promise<SeenTool[]> {
  return sql.query(
    `SELECT agent, tool, first_seen_at AS "firstSeenAt", called_at AS "calledAt",
       (offered_at >= $1) IS TRUE AS offered, (called_at >= $1) IS TRUE AS called,
       (greatest(gated_write_at, ungated_write_at) >= $1) IS TRUE AS writes,
       (gated_write_at > coalesce(ungated_write_at, '-infinity')) IS TRUE AS gated,
       CASE WHEN lasting_write_at >= $1 THEN lasting_why END AS "lastingWhy"
     FROM agent_tools WHERE greatest(offered_at, called_at) >= $1 AND ($2::text IS NULL OR agent = $2)
     ORDER BY agent, tool LIMIT 20000`,
    [since, agent ?? null],
  );
}
