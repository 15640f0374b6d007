// A watched server's replication slot: who reads it, how far, and holding that reader up.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { join } from "node:path";
import { later } from "./clean-up.js";
import type { Server } from "./server.js";
import { until } from "./time.js";

/** The name of the server's first slot, which set-up made. */
export async function slotOf({ db }: Server): Promise<string> {
  const [slot] = await db.query<{ name: string }>("SELECT slot_name AS name FROM pg_replication_slots LIMIT 1");
  return slot?.name as string;
}

export async function endOfWal({ db }: Server): Promise<string> {
  const [end] = await db.query<{ lsn: string }>("SELECT pg_current_wal_flush_lsn()::text AS lsn");
  return end?.lsn as string;
}

export function untilAcknowledged({ db }: Server, lsn: string): Promise<void> {
  const passed = "SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn >= $1::pg_lsn";
  return until("the slot to be acknowledged", async () => (await db.query(passed, [lsn])).length > 0, 10);
}

/** Once its reader has gone, moves the slot to the end of the WAL. */
export function skipBacklog({ db }: Server): Promise<void> {
  const advance = `SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM pg_replication_slots
    WHERE NOT active`;
  return until("the slot to be free", async () => (await db.query(advance)).length > 0);
}

/** The WAL sender, where it has sent all that there is and sleeps. */
async function idleSender({ db }: Server): Promise<number | undefined> {
  const idle = "SELECT pid FROM pg_stat_activity WHERE lower(wait_event) = 'walsenderwaitforwal'";
  return (await db.query<{ pid: number }>(idle))[0]?.pid;
}

export function untilRead(server: Server): Promise<void> {
  return until("the slot to be read", async () => (await idleSender(server)) !== undefined);
}

/** Pauses the WAL sender for some work, so that its writes become a backlog. The reader stays up, and so stays warm. */
export async function withCaptureHeld<T>(server: Server, work: () => Promise<T>): Promise<T> {
  let pid: number | undefined;
  await until("the WAL sender to pause", async () => {
    pid = await idleSender(server);
    if (pid === undefined) return false;
    process.kill(pid, "SIGSTOP");
    // One that had woken in between may hold a lock.
    if ((await idleSender(server)) === pid) return true;
    process.kill(pid, "SIGCONT");
    return false;
  });
  try {
    return await work();
  } finally {
    process.kill(pid as number, "SIGCONT");
  }
}

/** Postgres's own reader. It asks for what capture asks for, parses nothing, and acknowledges once a second. */
export async function startRawReader(
  server: Server,
  slot: string,
  ...flags: string[]
): Promise<ChildProcessWithoutNullStreams> {
  const [publication] = await server.db.query<{ name: string }>("SELECT pubname AS name FROM pg_publication");
  const options = ["proto_version=1", `publication_names=${publication?.name}`, "messages=true"];
  const reader = spawn(join(server.bin, "pg_recvlogical"), [
    ...["--dbname", server.url, "--slot", slot, "--start", "--no-loop", "--file=/dev/null"],
    ...["--fsync-interval=1", "--status-interval=1", ...options.map((option) => `--option=${option}`), ...flags],
  ]);
  later(() => reader.kill("SIGKILL"));
  return reader;
}
