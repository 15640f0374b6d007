// Changes from the log table that the triggers fill.

import { bytesSql } from "../engine/postgres/row-images.js";
import { Notifier } from "../lib/concurrency.js";
import type { Db, Sql } from "../store/db.js";
import { Assembler, parseMarker } from "./assembler.js";
import type { Catalog, CatalogReader } from "./catalog.js";
import {
  type Feed,
  msOf,
  NOW_MS,
  notSetUp,
  type Progress,
  type ReadOptions,
  readCommitted,
  watermarkOf,
} from "./feed.js";
import { type LoggedRow, LogReader } from "./log-rows.js";
import { hex, ownName, positionOf } from "./names.js";
import type { Watch } from "./settings.js";
import { FELL_BACK, lostSinceMs, TIMELINE } from "./timeline.js";

const POLL_MS = 250;
const BUSY_POLL_MS = 25;
const PAGE_ROWS = 1000;
/** Larger images stay out of the pages, and are read one row at a time, in pieces. */
const MAX_PAGED_BYTES = 16 * 1024;
const PIECE_BYTES = 4 * 1024 ** 2;
/** Ids from here on are times, which two transactions can share. Smaller ones are from the first release's sequence. */
const FIRST_CLOCK_ID = 2 ** 48;
const ROUNDS_PER_VACUUM = 200;

/**
 * Ids are not in commit order, so none can serve as a cursor. Each round reads all that one snapshot sees,
 * and deletes the same rows once they are stored.
 */
interface Cursor {
  /** Tells this log from one that was made again. */
  log: string;
  round: number;
  snapshot: string | null;
  /** The first release noted none. */
  timeline?: number;
}

interface LogRow extends LoggedRow {
  lastId: number;
  lastMs: number;
  xid: string;
  place: number;
  marker: Uint8Array | null;
  comment: Uint8Array | null;
  /** Where to find a row whose images are not in the page. */
  ctid: string | null;
}

const markerText = (bytes: Uint8Array | null): string | null => bytes && Buffer.from(bytes).toString("latin1");

export function triggerFeed(watch: Watch, database: Db, catalog: CatalogReader): Feed {
  const own = ownName(watch);
  const notifier = new Notifier();
  const state = `SELECT id || '/' || '${own}.log'::regclass::oid AS log, pruned_round AS "prunedRound",
    pg_current_snapshot()::text AS snapshot, ${NOW_MS} AS "atMs", ${TIMELINE} AS timeline FROM ${own}.log_state`;
  type State = { log: string; prunedRound: number; snapshot: string; atMs: number; timeline: number };

  // A transaction that changed a row after another has the higher last id.
  function unread(catalog: Catalog): string {
    const small = `coalesce(octet_length(before), 0) + coalesce(octet_length(after), 0) <= ${MAX_PAGED_BYTES}`;
    const texts = {
      schema: "schema",
      name: "name",
      columns: "columns",
      marker: "left(marker, 100)",
      comment: "left(comment, 100)",
      before: `CASE WHEN ${small} THEN before END`,
      after: `CASE WHEN ${small} THEN after END`,
    };
    return `
      SELECT max(id) OVER tx AS "lastId", ${msOf("max(at) OVER tx")} AS "lastMs", xid::text,
        row_number() OVER (PARTITION BY xid ORDER BY id) - 1 AS place, op, relation::int8 AS oid,
        CASE WHEN NOT ${small} THEN ctid::text END AS ctid,
        ${Object.entries(texts).map(([name, text]) => `${bytesSql(catalog, text)} AS ${name}`)}
      FROM ${own}.log WINDOW tx AS (PARTITION BY xid) ORDER BY 1, log.xid, place`;
  }

  /** Pieces keep a large image off the heap: the driver makes each value a string first. */
  async function largeImage(tx: Sql, catalog: Catalog, ctid: string, column: string): Promise<Buffer | null> {
    const pieces = await tx.query<{ piece: Uint8Array }>(
      `SELECT substring(bytes FROM start FOR ${PIECE_BYTES}) AS piece
       FROM (SELECT ${bytesSql(catalog, column)} AS bytes FROM ${own}.log WHERE ctid = $1::text::tid OFFSET 0) image,
         generate_series(1, octet_length(bytes), ${PIECE_BYTES}) start`,
      [ctid],
    );
    return pieces.length > 0 ? Buffer.concat(pieces.map(({ piece }) => piece)) : null;
  }

  /**
   * On another timeline a later transaction can have an id that the snapshot saw. So nothing is pruned there,
   * unless `untilMs` bounds the rows too.
   */
  async function prune({ round, snapshot, timeline }: Cursor, untilMs?: number): Promise<void> {
    await readCommitted(
      database,
      `WITH noted AS (UPDATE ${own}.log_state SET pruned_round = $1
         WHERE pruned_round < $1 AND ${TIMELINE} = $4 RETURNING 1)
       DELETE FROM ${own}.log WHERE EXISTS (SELECT FROM noted) AND pg_visible_in_snapshot(xid, $2::text::pg_snapshot)
         AND ($3::int8 IS NULL OR ${msOf("at")} <= $3)`,
      [round, snapshot, untilMs ?? null, timeline],
    );
    // PGlite has no autovacuum.
    if (database.embedded && round % ROUNDS_PER_VACUUM === 0)
      await database.script(`VACUUM ${own}.log, ${own}.log_state`);
  }

  async function open(stored: Progress | undefined): ReturnType<Feed["open"]> {
    if (!(await catalog()).has.log) throw notSetUp();
    const [{ log, prunedRound, atMs, timeline }] = (await database.query(state)) as [State];
    const cursor: Cursor | undefined = stored?.cursor.startsWith("{") ? JSON.parse(stored.cursor) : undefined;
    const afresh = (round: number): Progress => ({
      cursor: JSON.stringify({ log, round, snapshot: null, timeline }),
      mark: 0n,
      atMs,
    });
    // A round is pruned after all that it read has committed, so a standby that has the pruning has those commits.
    if (stored && cursor?.log === log && (cursor.timeline ?? timeline) !== timeline && cursor.round !== prunedRound) {
      const since = await lostSinceMs(database, stored);
      // One round past the cursor, so that a crash before the gap is stored does not hide it.
      await prune({ ...cursor, round: cursor.round + 1, timeline }, stored.atMs);
      return { from: afresh(cursor.round + 1), lost: FELL_BACK, lostSinceMs: since };
    }
    if (stored && cursor?.log === log && [0, 1].includes(cursor.round - prunedRound)) {
      await prune({ ...cursor, timeline });
      return { from: { ...stored, cursor: JSON.stringify({ ...cursor, timeline }) } };
    }
    return {
      from: afresh(prunedRound),
      lost: "the trigger log was made again or read by another, or the database or the store was restored",
    };
  }

  async function readRound(
    from: Progress,
    { generation, keepUnmarked, store, signal }: ReadOptions,
  ): Promise<Progress> {
    const last: Cursor = JSON.parse(from.cursor);
    const round = last.round + 1;
    const keep = keepUnmarked(from.atMs);
    const assembler = new Assembler(watch.name);

    async function add(tx: Sql, reader: LogReader, row: LogRow): Promise<void> {
      if (row.place === 0) assembler.release();
      if (row.op === "fence") return;
      const marker = parseMarker(markerText(row.marker), "tool") ?? parseMarker(markerText(row.comment), "comment");
      if (!marker && !keep(reader.shapeOf(row).table)) {
        assembler.release();
        return;
      }
      const { ctid, lastId } = row;
      const large = ctid && {
        before: await largeImage(tx, reader.catalog, ctid, "before"),
        after: await largeImage(tx, reader.catalog, ctid, "after"),
      };
      const commit = hex(lastId, 12) + (lastId >= FIRST_CLOCK_ID ? `-${hex(BigInt(row.xid), 10)}` : "");
      const position = positionOf(`${hex(generation, 4)}-${hex(round, 10)}-${commit}`, row.place);
      reader.add(assembler, { ...row, ...large }, { position, committedAtMs: row.lastMs, marker });
      if (assembler.full) await store({ ...assembler.take(), progress: from });
    }

    const progress = await database.transaction(async (tx) => {
      await tx.script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
      const [{ log, prunedRound, snapshot, atMs, timeline }] = (await tx.query(state)) as [State];
      if (timeline !== last.timeline) throw new Error("the database has just failed over");
      if (log !== last.log || prunedRound !== last.round)
        throw new Error("the trigger log was made again or read by another");
      const current = await catalog(tx);
      const reader = new LogReader(current);
      await tx.script(`DECLARE unread NO SCROLL CURSOR FOR ${unread(current)}`);
      let { mark } = from;
      for (;;) {
        signal.throwIfAborted();
        const rows = await tx.query<LogRow>(`FETCH ${PAGE_ROWS} FROM unread`);
        for (const row of rows) await add(tx, reader, row);
        const lastId = BigInt(rows.at(-1)?.lastId ?? 0);
        if (lastId > mark) mark = lastId;
        if (rows.length < PAGE_ROWS) return { cursor: JSON.stringify({ log, round, snapshot, timeline }), mark, atMs };
        await store({ ...assembler.take(), progress: from });
      }
    });
    assembler.release();
    await store({ ...assembler.take(), progress });
    await prune(JSON.parse(progress.cursor));
    return progress;
  }

  return {
    open,
    async read(options) {
      for (let progress = options.from; ; ) {
        options.signal.throwIfAborted();
        const waiting = await readCommitted(database, `SELECT 1 FROM ${own}.log LIMIT 1`);
        if (waiting.length > 0) progress = await readRound(progress, options);
        await notifier.wait(waiting.length > 0 ? BUSY_POLL_MS : POLL_MS);
      }
    },
    async heartbeat() {
      const rows = await database.query(
        `INSERT INTO ${own}.log (op) VALUES ('fence') RETURNING id::text AS mark, ${msOf("at")} AS "atMs"`,
      );
      notifier.notify();
      return watermarkOf(rows);
    },
  };
}
