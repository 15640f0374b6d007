// Which agent is learned next, and what has been learned of each.
import type { LearnedSet } from "../../engine/learn/learned-set.js";
import type { Sql } from "../../store/db.js";
import { leaseEnd, nextInQueue } from "../../store/lease.js";
import type { ToolProgress } from "../schemas.js";

const LEASE_MS = 30_000;
/** Runs of tools that are well known are learned from this often. */
const SETTLED_EVERY = "10 minutes";

const latestEntry = (kind: string): string => `(SELECT coalesce(max(id), 0) FROM audit_entries WHERE kind = '${kind}')`;
const LATEST_NEWS = `greatest(${["review", "erasure", "rules"].map(latestEntry).join(", ")})`;

export interface ClaimedAgent {
  agent: string;
  tools: string | null;
  sample: string | null;
  /** The latest audit entry that bears on learning. */
  newsEntry: number;
}

/** Leases an agent that has something new. It stays due until `releaseAgent`, should this node die. */
export async function claimAgent(sql: Sql): Promise<ClaimedAgent | undefined> {
  await sql.query(
    `INSERT INTO learning (agent) SELECT DISTINCT agent FROM learning_runs r
     WHERE urgent AND NOT EXISTS (SELECT FROM learning WHERE agent = r.agent) ORDER BY 1 ON CONFLICT DO NOTHING`,
  );
  const due = nextInQueue({
    select: "agent",
    from: "learning l",
    where: `due_at <= now() AND (seen_entry < ${LATEST_NEWS} OR EXISTS (
      SELECT FROM learning_runs WHERE agent = l.agent AND urgent) OR (learned_at < now() - interval '${SETTLED_EVERY}' AND EXISTS (
      SELECT FROM learning_runs WHERE agent = l.agent AND NOT urgent)))`,
    orderBy: "due_at",
    limit: "1",
  });
  const [claimed] = await sql.query<ClaimedAgent>(
    `UPDATE learning SET leased_until = ${leaseEnd(LEASE_MS)}, seen_entry = -1 WHERE agent = (${due})
     RETURNING agent, tools, sample, ${LATEST_NEWS} AS "newsEntry"`,
  );
  return claimed;
}

export async function renewLease(sql: Sql, agent: string): Promise<void> {
  await sql.query(`UPDATE learning SET leased_until = ${leaseEnd(LEASE_MS)} WHERE agent = $1`, [agent]);
}

/** With no `seenEntry` the agent is due again after its rest, whether or not anything is new. */
export async function releaseAgent(sql: Sql, agent: string, restMs: number, seenEntry = -1): Promise<void> {
  await sql.query(
    `UPDATE learning SET leased_until = NULL, seen_entry = $3, learned_at = now(), due_at = now() + $2 * interval '1 ms'
     WHERE agent = $1`,
    [agent, Math.round(restMs), seenEntry],
  );
}

/** Stores a set, and puts it in force. Not after an erasure, as the set may hold what that took away. */
export async function saveLearned(
  tx: Sql,
  { agent, newsEntry }: ClaimedAgent,
  learned: { set: LearnedSet; tools: ToolProgress[]; sample: string },
): Promise<void> {
  const { set, tools, sample } = learned;
  // An erasure locks these rows too, so it has either been committed by now or will see this set.
  await tx.query("SELECT FROM learning WHERE agent = $1 FOR UPDATE", [agent]);
  if ((await tx.query(`SELECT WHERE ${latestEntry("erasure")} > $1`, [newsEntry])).length > 0) return;
  await tx.query(
    `WITH replaced AS (
       UPDATE learned_sets SET replaced_at = now() WHERE agent = $1 AND version <> $2 AND replaced_at IS NULL),
     stored AS (
       INSERT INTO learned_sets (agent, version, body) VALUES ($1, $2, $3)
       ON CONFLICT (version, agent) DO UPDATE SET replaced_at = NULL)
     UPDATE learning SET version = $2, tools = $4, sample = $5 WHERE agent = $1`,
    [agent, set.version, JSON.stringify(set), JSON.stringify(tools), sample],
  );
}

export async function versionInForce(sql: Sql, agent: string): Promise<string | undefined> {
  const [row] = await sql.query<{ version: string | null }>("SELECT version FROM learning WHERE agent = $1", [agent]);
  return row?.version ?? undefined;
}

const MAX_LISTED_AGENTS = 200;

export async function progressOfAgents(sql: Sql, agent?: string): Promise<{ agent: string; tools: ToolProgress[] }[]> {
  const rows = await sql.query<{ agent: string; tools: string }>(
    `SELECT agent, tools FROM learning WHERE tools IS NOT NULL AND ($1::text IS NULL OR agent = $1)
     ORDER BY agent LIMIT ${MAX_LISTED_AGENTS}`,
    [agent ?? null],
  );
  return rows.map(({ agent, tools }) => ({ agent, tools: JSON.parse(tools) }));
}
