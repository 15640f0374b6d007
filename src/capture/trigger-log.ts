// Changes from the log table that the triggers fill.

import { Notifier } from "../lib/concurrency.js";
import type { Op } from "../model/change.js";
import type { Db } from "../store/db.js";
import { Assembler, parseMarker, type Shape, shapeOf } from "./assembler.js";
import { type Catalog, type CatalogReader, type Column, fieldsOf } from "./catalog.js";
import { type Feed, msOf, NOW_MS, notSetUp, type Progress, type ReadOptions, watermarkOf } from "./feed.js";
import { hex, ownName, positionOf, tableName } from "./names.js";
import type { Watch } from "./settings.js";
import { decodeRecord, type Field } from "./values.js";

const POLL_MS = 250;
const BUSY_POLL_MS = 25;
const PAGE_ROWS = 1000;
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
}

interface LogRow {
  lastId: number;
  lastMs: number;
  place: number;
  op: Op | "fence";
  oid: number;
  schema: string;
  name: string;
  columns: string;
  marker: string | null;
  comment: string | null;
  before: string | null;
  after: string | null;
}

export function triggerFeed(watch: Watch, database: Db, catalog: CatalogReader): Feed {
  const own = ownName(watch);
  const notifier = new Notifier();
  const state = `SELECT id || '/' || '${own}.log'::regclass::oid AS log, pruned_round AS "prunedRound",
    pg_current_snapshot()::text AS snapshot, ${NOW_MS} AS "atMs" FROM ${own}.log_state`;
  type State = { log: string; prunedRound: number; snapshot: string; atMs: number };

  // A transaction that changed a row after another has the higher last id.
  const unread = `
    SELECT max(id) OVER tx AS "lastId", ${msOf("max(at) OVER tx")} AS "lastMs",
      row_number() OVER (PARTITION BY xid ORDER BY id) - 1 AS place, op, relation::int8 AS oid, schema, name, columns,
      marker, comment, before, after
    FROM ${own}.log WINDOW tx AS (PARTITION BY xid) ORDER BY 1, id`;

  async function prune({ round, snapshot }: Cursor): Promise<void> {
    await database.query(
      `WITH noted AS (UPDATE ${own}.log_state SET pruned_round = $1 WHERE pruned_round < $1 RETURNING 1)
       DELETE FROM ${own}.log WHERE EXISTS (SELECT FROM noted) AND pg_visible_in_snapshot(xid, $2::text::pg_snapshot)`,
      [round, snapshot],
    );
    // PGlite has no autovacuum.
    if (database.embedded && round % ROUNDS_PER_VACUUM === 0)
      await database.script(`VACUUM ${own}.log, ${own}.log_state`);
  }

  async function open(stored: Progress | undefined): ReturnType<Feed["open"]> {
    if (!(await catalog()).has.log) throw notSetUp();
    const [{ log, prunedRound, atMs }] = (await database.query(state)) as [State];
    const cursor: Cursor | undefined = stored?.cursor.startsWith("{") ? JSON.parse(stored.cursor) : undefined;
    if (stored && cursor?.log === log && [0, 1].includes(cursor.round - prunedRound)) {
      await prune(cursor);
      return { from: stored };
    }
    return {
      from: { cursor: JSON.stringify({ log, round: prunedRound, snapshot: null }), mark: 0n, atMs },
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
    const layouts = new Map<string, { shape: Shape; fields: Field[] }>();

    function add(row: LogRow, current: Catalog): void {
      if (row.place === 0) assembler.release();
      if (row.op === "fence") return;
      let layout = layouts.get(row.oid + row.columns);
      if (!layout) {
        const shape = shapeOf(row.oid, current.byOid.get(row.oid), tableName(row.schema, row.name));
        const listed: [string, number, Column["generated"]][] = JSON.parse(row.columns) ?? [];
        const columns = listed.map(([name, typeOid, generated]) => ({ name, typeOid, generated }));
        layout = { shape, fields: fieldsOf(current, columns) };
        layouts.set(row.oid + row.columns, layout);
      }
      const { shape, fields } = layout;
      const marker = parseMarker(row.marker, "tool") ?? parseMarker(row.comment, "comment");
      if (!marker && !keep(shape.table)) {
        assembler.release();
        return;
      }
      const position = positionOf(`${hex(generation, 4)}-${hex(round, 10)}-${hex(row.lastId, 12)}`, row.place);
      const [before, after] = [row.before, row.after].map((text) => (text ? decodeRecord(text, fields) : null));
      assembler.add(shape, row.op, before ?? null, after ?? null, { position, committedAtMs: row.lastMs, marker });
    }

    const progress = await database.transaction(async (tx) => {
      await tx.script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY");
      const [{ log, prunedRound, snapshot, atMs }] = (await tx.query(state)) as [State];
      if (log !== last.log || prunedRound !== last.round)
        throw new Error("the trigger log was made again or read by another");
      const current = await catalog(tx);
      await tx.script(`DECLARE unread NO SCROLL CURSOR FOR ${unread}`);
      let { mark } = from;
      for (;;) {
        signal.throwIfAborted();
        const rows = await tx.query<LogRow>(`FETCH ${PAGE_ROWS} FROM unread`);
        for (const row of rows) add(row, current);
        const lastId = BigInt(rows.at(-1)?.lastId ?? 0);
        if (lastId > mark) mark = lastId;
        if (rows.length < PAGE_ROWS) return { cursor: JSON.stringify({ log, round, snapshot }), mark, atMs };
        await store({ changes: assembler.take(), progress: from });
      }
    });
    assembler.release();
    await store({ changes: assembler.take(), progress });
    await prune(JSON.parse(progress.cursor));
    return progress;
  }

  return {
    open,
    async read(options) {
      for (let progress = options.from; ; ) {
        options.signal.throwIfAborted();
        const waiting = await database.query(`SELECT 1 FROM ${own}.log LIMIT 1`);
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
