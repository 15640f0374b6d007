import { isMove, keyOf } from "../engine/postgres/row-identity.js";
import type { Images } from "../engine/postgres/row-images.js";
import type { Row } from "../lib/json.js";
import type { Change, Marker, Op } from "../model/change.js";
import type { Table } from "./catalog.js";
import type { Batch, TableGap } from "./feed.js";

export { keyOf };

/** What is known of the table or partition that a row was written to. */
export interface Shape {
  oid: number;
  table: string;
  key: string[] | null;
  partitionColumns: string[];
}

export type Stamp = Pick<Change, "position" | "committedAtMs" | "marker">;

/** A table that has been dropped since the write has only its name. A key of columns that the row lacks is none. */
export function shapeOf(oid: number, table: Table | undefined, name: string, columns: { name: string }[]): Shape {
  const key = table?.root.key ?? null;
  return {
    oid,
    table: table?.name ?? name,
    key: key?.every((part) => columns.some((column) => column.name === part)) ? key : null,
    partitionColumns: table?.relations.flatMap(({ partitionColumns }) => partitionColumns) ?? [],
  };
}

const TRACEPARENT = /^[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-[0-9a-f]{2}$/i;

/** Anything but a traceparent means "nobody's". */
export function parseMarker(text: string | null, via: Marker["via"]): Marker | null {
  const [, traceId, spanId] = TRACEPARENT.exec(text ?? "") ?? [];
  return traceId && spanId ? { traceId: traceId.toLowerCase(), spanId: spanId.toLowerCase(), via } : null;
}

const MAX_BATCH_CHANGES = 2000;
const MAX_BATCH_BYTES = 2 * 1024 ** 2;

/** Turns row events into changes. A move between partitions becomes one update, and their truncates one truncate. */
export class Assembler {
  #changes: Change[] = [];
  #gaps = new Map<string, TableGap>();
  #bytes = 0;
  /** A change that the next event of its transaction may belong to. */
  #held: { change: Change; shape: Shape } | undefined;

  constructor(private readonly source: string) {}

  get size(): number {
    return this.#changes.length + this.#gaps.size;
  }

  get full(): boolean {
    return this.#changes.length >= MAX_BATCH_CHANGES || this.#bytes >= MAX_BATCH_BYTES;
  }

  /** Notes a write that could not be read in full. */
  miss(table: string, atMs: number, reason: string, lost: boolean): void {
    const { fromMs = atMs, toMs = atMs } = this.#gaps.get(table + reason) ?? {};
    this.#gaps.set(table + reason, { table, fromMs: Math.min(fromMs, atMs), toMs: Math.max(toMs, atMs), reason, lost });
  }

  add(shape: Shape, op: Op, { before, after, texts, bytes, hidden }: Images, stamp: Stamp): void {
    this.#bytes += bytes;
    const image = after ?? before;
    // Part of a key would make different rows look like one.
    const keyless = shape.key?.some((column) => [before, after].some((row) => row && !Object.hasOwn(row, column)));
    const key = image && !keyless ? keyOf(shape.key, image) : {};
    if (keyless || (hidden && stamp.marker)) {
      this.miss(shape.table, stamp.committedAtMs, `A write to ${shape.table} has a value that cannot be read.`, false);
    }
    const held = this.#held;
    if (held?.shape.table === shape.table && held.shape.oid !== shape.oid) {
      const { change } = held;
      const sameCall = change.marker?.spanId === stamp.marker?.spanId;
      if (sameCall && op === "truncate" && change.op === "truncate") return;
      if (sameCall && op === "insert" && change.op === "delete" && isMove(shape, change.before, after as Row)) {
        Object.assign(change, { op: "update", key, after });
        if (change.texts && texts?.after) change.texts.after = texts.after;
        this.release();
        return;
      }
    }
    this.release();
    const { position, committedAtMs, marker } = stamp;
    const { table } = shape;
    const change: Change = { source: this.source, table, op, key, before, after, position, committedAtMs, marker };
    if (texts && marker) change.texts = texts;
    if (shape.partitionColumns.length > 0 && !after) this.#held = { change, shape };
    else this.#changes.push(change);
  }

  /** Call it at the end of each transaction. */
  release(): void {
    if (this.#held) this.#changes.push(this.#held.change);
    this.#held = undefined;
  }

  take(): Omit<Batch, "progress"> {
    const gaps = [...this.#gaps.values()];
    this.#gaps.clear();
    this.#bytes = 0;
    return { changes: this.#changes.splice(0), gaps };
  }
}
