// A promoted or restored server starts a new timeline. It goes on from the last WAL that it had, and so uses again the
// positions and transaction ids of whatever it never received.
import type { Sql } from "../store/db.js";
import { msOf, type Watermark } from "./feed.js";
import { parseLsn, replicationCommand } from "./replication.js";

/** How far behind a standby is taken to have been, where it has restarted since its promotion and no longer knows. */
const ASSUMED_LAG_MS = 60 * 60_000;

export const FELL_BACK = "the database failed over to a standby that was behind, or was restored to an earlier time";

/** Unlike pg_control_checkpoint, this needs no privilege and is right at once after a promotion. */
export const TIMELINE = "('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int";

/** Where the server's history leaves an earlier timeline. Undefined if it does not descend from that one. */
export async function forkOf(url: string, earlier: number, current: number): Promise<bigint | undefined> {
  if (earlier > current) return undefined;
  const [history] = await replicationCommand<{ content: string | Buffer }>(url, `TIMELINE_HISTORY ${current}`);
  const fork = new RegExp(`^${earlier}\\s+(\\w+/\\w+)`, "m").exec(String(history?.content))?.[1];
  return fork === undefined ? undefined : parseLsn(fork);
}

/** The time from which commits that capture has stored may be missing from this server. */
export async function lostSinceMs(database: Sql, stored: Watermark): Promise<number> {
  const [last] = await database.query<{ ms: number | null }>(`SELECT ${msOf("pg_last_xact_replay_timestamp()")} AS ms`);
  // A later time comes of a crash since the promotion.
  return last?.ms && last.ms <= stored.atMs ? last.ms : stored.atMs - ASSUMED_LAG_MS;
}
