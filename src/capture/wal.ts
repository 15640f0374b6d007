import { messageOf } from "../lib/errors.js";
import type { Db } from "../store/db.js";
import type { Catalog, CatalogReader } from "./catalog.js";
import {
  type Feed,
  NOW_MS,
  notSetUp,
  type Progress,
  type ReadOptions,
  readCommitted,
  type Watermark,
  watermarkOf,
} from "./feed.js";
import { FENCE_PREFIX, ownName, slotName } from "./names.js";
import { PgoutputDecoder, RELATION } from "./pgoutput.js";
import { explain, openReplication, replicationWay } from "./replication.js";
import type { SourceSettings } from "./settings.js";
import { createSlotSql, dropSlotSql, enableFailover, freeSlot, readSlot } from "./slot.js";
import { FELL_BACK, forkOf, lostSinceMs, TIMELINE } from "./timeline.js";

const UNDEFINED_OBJECT = "42704";

/** The text of a value or a row is over the server's limit of 1 GB, and will be each time that it is asked for. */
function isTooLarge(error: unknown): boolean {
  return (error as { code?: string }).code === "54000" || /invalid memory alloc request size/.test(messageOf(error));
}

/** Changes from a logical replication slot. It needs no store. Its cursor is `slot@timeline`. */
export function walFeed(settings: SourceSettings, database: Db, catalog: CatalogReader): Feed {
  let applicationName = "writewatch";

  async function now(): Promise<Watermark & { timeline: number }> {
    const rows = await database.query(
      `SELECT (pg_current_wal_lsn() - '0/0')::text AS mark, ${NOW_MS} AS "atMs", ${TIMELINE} AS timeline`,
    );
    return { ...watermarkOf(rows), timeline: rows[0]?.timeline as number };
  }

  async function open(stored: Progress | undefined, reader: string): ReturnType<Feed["open"]> {
    applicationName = `writewatch ${reader}`;
    const { has, databaseOid, serverVersion } = await catalog();
    if (!has.schema || !has.publication) throw notSetUp();
    const name = slotName(settings, databaseOid);
    let slot = await readSlot(database, name);
    if (slot && !slot.fits) throw new Error(`slot ${name} serves something else. Give the source another \`slot\``);
    if (slot?.activePid) {
      if (slot.activeName !== applicationName) {
        throw new Error(`slot ${name} is in use by process ${slot.activePid}. Give each monitor its own source name`);
      }
      // An earlier holder has lost its lease, and not yet noticed.
      await freeSlot(database, name);
      slot = await readSlot(database, name);
    }
    let lost: string | undefined;
    if (!slot || slot.invalid) {
      lost = slot ? "the server invalidated the replication slot" : "the replication slot was dropped";
      await database.script(dropSlotSql(name));
      await database.script(createSlotSql(name, serverVersion));
      slot = await readSlot(database, name);
    }
    if (!slot?.confirmed) throw new Error(`slot ${name} is waiting for open transactions to end`);
    // Capture does without it, and `doctor` reports a slot that would not survive.
    if (slot.failover === false) await enableFailover(settings.url, name).catch(() => {});
    const { mark, atMs, timeline } = await now();
    const cursor = `${name}@${timeline}`;
    // The first release noted no timeline.
    const [storedSlot, storedTimeline = timeline] = stored?.cursor.split("@") ?? [];
    if (stored && Number(storedTimeline) !== timeline) {
      const fork = await forkOf(settings.url, Number(storedTimeline), timeline);
      if (fork === undefined || fork < stored.mark) {
        // All before the fork is stored already.
        const from = { cursor, mark: fork !== undefined && fork > slot.confirmed ? fork : slot.confirmed, atMs };
        return { from, lost: FELL_BACK, lostSinceMs: await lostSinceMs(database, stored) };
      }
      lost &&= "the database failed over, and the standby had no usable copy of the replication slot";
    }
    if (stored && !lost) {
      // Only what is stored is ever acknowledged, so a slot that is further on has skipped something.
      if (storedSlot === name && slot.confirmed <= stored.mark && stored.mark <= mark)
        return { from: { ...stored, cursor } };
      lost = "the replication slot was made again or read by another, or the database or the store was restored";
    }
    return { from: { cursor, mark: slot.confirmed, atMs }, lost };
  }

  async function read({ from, generation, keepUnmarked, store, signal }: ReadOptions): Promise<never> {
    const { cursor } = from;
    const [slot = "", timeline] = cursor.split("@");
    const publication = ownName(settings);
    const decoder = new PgoutputDecoder(settings.name, generation, from, await catalog());
    const way = await replicationWay(settings.url).catch((error) => Promise.reject(explain(error)));
    const stream = openReplication({
      way,
      slot,
      publication,
      applicationName,
      from: from.mark,
      timeline: Number(timeline),
      signal,
    });
    let storedMark = from.mark;

    async function flush(): Promise<void> {
      const { mark, atMs } = decoder.committed;
      decoder.fenced = false;
      await store({ ...decoder.assembler.take(), progress: { cursor, mark, atMs } });
      storedMark = mark;
      stream.acknowledge(mark);
    }

    try {
      for (;;) {
        const messages = await stream.next();
        decoder.keepUnmarked = keepUnmarked(decoder.latestMs);
        if (catalog.latest) decoder.use(catalog.latest);
        let current: Catalog | undefined;
        let asked = false;
        for (const message of messages) {
          if (typeof message === "bigint") {
            // A server that is shutting down waits until all that it has sent is acknowledged.
            asked = true;
            if (!decoder.inTransaction && message > decoder.committed.mark) {
              decoder.committed = { mark: message, atMs: decoder.latestMs };
            }
            continue;
          }
          if (message[0] === RELATION || decoder.wantsCatalog) {
            current ??= await catalog();
            decoder.use(current);
            decoder.wantsCatalog = false;
          }
          if (message[0] === RELATION) decoder.describe(message);
          else decoder.decode(message);
          if (decoder.assembler.full) await flush();
        }
        // Other progress waits for the next heartbeat: storing it would make more WAL, where the store shares a server.
        if (decoder.assembler.size > 0 || decoder.fenced || (asked && decoder.committed.mark > storedMark))
          await flush();
        else if (asked) stream.acknowledge(storedMark);
      }
    } catch (error) {
      if (decoder.inTransaction && isTooLarge(error)) {
        decoder.skipTransaction();
        await flush();
      }
      // WAL from a time with no publication can never be decoded. The next start makes a new slot, and records the gap.
      if ((error as { code?: string }).code === UNDEFINED_OBJECT) {
        await freeSlot(database, slot);
        await database.script(dropSlotSql(slot));
      }
      throw error;
    } finally {
      await stream.close();
    }
  }

  // Only WAL that is flushed is sent, and only a transaction's commit flushes it at once.
  const heartbeat = async (): Promise<Watermark> =>
    watermarkOf(
      await database.query(
        `SELECT set_config('synchronous_commit', 'local', true), ${NOW_MS} AS "atMs",
           (pg_logical_emit_message(true, '${FENCE_PREFIX}', '') - '0/0')::text AS mark`,
      ),
    );

  // The log's rows are in the WAL as soon as they commit, so the table itself is never read.
  async function tidy(): Promise<void> {
    if (catalog.latest?.has.publishedLog) await readCommitted(database, `DELETE FROM ${ownName(settings)}.log`);
  }

  return { open, read, heartbeat, tidy };
}
