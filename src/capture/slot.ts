import { setTimeout as sleep } from "node:timers/promises";
import type { Sql } from "../store/db.js";
import { replicationCommand } from "./replication.js";

export interface Slot {
  /** Where it would start to send. Null while it is being made. */
  confirmed: bigint | null;
  /** The server has removed WAL that it needs. */
  invalid: boolean;
  /** It is a pgoutput slot of this database. */
  fits: boolean;
  /** Whether standbys keep a copy of it. Null before Postgres 17, where none can. */
  failover: boolean | null;
  retainedBytes: number;
  activePid: number | null;
  activeName: string | null;
}

export async function readSlot(database: Sql, name: string): Promise<Slot | undefined> {
  const [slot] = await database.query<Omit<Slot, "confirmed"> & { confirmed: string | null }>(
    `SELECT (confirmed_flush_lsn - '0/0')::text AS confirmed, coalesce(wal_status = 'lost', false) AS invalid,
       coalesce(database = current_database() AND plugin = 'pgoutput', false) AS fits,
       (to_json(s) ->> 'failover')::boolean AS failover,
       coalesce(pg_current_wal_lsn() - restart_lsn, 0)::int8 AS "retainedBytes", active_pid AS "activePid",
       (SELECT application_name FROM pg_stat_activity WHERE pid = active_pid) AS "activeName"
     FROM pg_replication_slots s WHERE slot_name = $1`,
    [name],
  );
  return slot && { ...slot, confirmed: slot.confirmed === null ? null : BigInt(slot.confirmed) };
}

export const createSlotSql = (name: string, serverVersion: number): string =>
  `SELECT pg_create_logical_replication_slot('${name}', 'pgoutput'${serverVersion >= 170_000 ? ", failover => true" : ""});`;

/** For a slot that an earlier release made. No SQL function does this, and the slot must have no reader. */
export async function enableFailover(url: string, name: string): Promise<void> {
  await replicationCommand(url, `ALTER_REPLICATION_SLOT "${name}" (FAILOVER true)`);
}

/** Ends the connection that is reading a slot, and waits until the slot is free. */
export async function freeSlot(database: Sql, name: string): Promise<void> {
  for (let tries = 0; tries < 100; tries++) {
    const ended = await database.query(
      "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1 AND active",
      [name],
    );
    if (ended.length === 0) return;
    await sleep(50);
  }
}

export const dropSlotSql = (name: string): string =>
  `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '${name}';`;
