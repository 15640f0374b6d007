// Decodes pgoutput, version 1: https://www.postgresql.org/docs/current/protocol-logicalrep-message-formats.html
// The library's parser strips a leading U+FEFF from values, and decodes every row. Most rows are nobody's, and this
// one skips them unread.

import { isUtf8 } from "node:buffer";
import { type Images, NO_IMAGES, type RawRow, readImages, textDecoderOf } from "../engine/postgres/row-images.js";
import type { Field } from "../engine/postgres/values.js";
import type { Row } from "../lib/json.js";
import type { Marker, Op } from "../model/change.js";
import { MARKER_PREFIX } from "../model/protocol.js";
import { Assembler, keyOf, parseMarker, type Shape, type Stamp, shapeOf } from "./assembler.js";
import { type Catalog, fieldsOf } from "./catalog.js";
import { EVERY_TABLE, type Watermark } from "./feed.js";
import { type LoggedRow, LogReader } from "./log-rows.js";
import { CATALOG_PREFIX, COMMENT_MARKER, FENCE_PREFIX, hex, ownName, positionOf, tableName } from "./names.js";

const code = (letter: string): number => letter.charCodeAt(0);
const [BEGIN, COMMIT, MESSAGE, INSERT, UPDATE, DELETE, TRUNCATE] = [..."BCMIUDT"].map(code);
const [NEW_ROW, OLD_ROW, OLD_KEY, NULL_VALUE, UNCHANGED] = [..."NOKnu"].map(code);
export const RELATION = code("R");

const MAX_SLICED_BYTES = 64 * 1024;
const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);

interface Layout extends Shape {
  fields: Field[];
  /** The columns of the replica identity. In an old key, all others read as NULL whatever they held. */
  identity: string[];
  /** Every column of an image, as null. Filling in a copy is much quicker than adding columns one by one. */
  blank: Row;
  /** What it was made from. */
  description: Buffer;
}

function isAscii(bytes: Buffer, start: number, end: number): boolean {
  let bits = 0;
  for (let at = start; at < end; at++) bits |= bytes[at] as number;
  return bits < 0x80;
}

export class PgoutputDecoder {
  readonly assembler: Assembler;
  keepUnmarked: (table: string) => boolean = () => true;
  /** The end of the last whole transaction. */
  committed: Watermark;
  /** The time of the latest transaction, whole or not. */
  latestMs: number;
  inTransaction = false;
  /** A heartbeat has committed. The reader puts this back. */
  fenced = false;
  /** Set-up has changed something. The reader puts this back. */
  wantsCatalog = false;

  readonly #layouts = new Map<number, Layout>();
  readonly #generation: string;
  readonly #logName: string;
  #catalog: Catalog;
  #log: LogReader;
  #commitLsn = 0n;
  #message: Buffer = Buffer.alloc(0);
  #at = 0;
  #commit = "";
  #committedAtMs = 0;
  #place = 0;
  #tool: Marker | null = null;
  #comment: Marker | null = null;
  #heartbeat = false;

  constructor(source: string, generation: number, from: Watermark, catalog: Catalog) {
    this.#logName = `${ownName({ name: source })}.log`;
    this.#catalog = catalog;
    this.#log = new LogReader(catalog);
    this.assembler = new Assembler(source);
    this.#generation = hex(generation, 4);
    this.committed = from;
    this.latestMs = from.atMs;
  }

  /** Names and keys come from the catalog. A table that it has lost keeps those that it had. */
  use(catalog: Catalog): void {
    if (catalog === this.#catalog) return;
    this.#catalog = catalog;
    this.#log = new LogReader(catalog);
    for (const { oid, description } of this.#layouts.values()) if (catalog.byOid.has(oid)) this.describe(description);
  }

  /** Gives up the open transaction, which the server cannot send. */
  skipTransaction(): void {
    const reason = "A transaction has a row that is too large for Postgres to send, and was skipped.";
    this.assembler.release();
    this.assembler.miss(EVERY_TABLE, this.#committedAtMs, reason, true);
    this.committed = { mark: this.#commitLsn + 1n, atMs: this.latestMs };
  }

  /** Takes a RELATION message. It gives the columns at the time of the write, but no key and no partition's root. */
  describe(message: Buffer): void {
    const catalog = this.#catalog;
    this.#start(message);
    const oid = this.#uint32();
    const name = tableName(this.#string(), this.#string());
    const count = message.readUInt16BE(this.#at + 1);
    this.#at += 3;
    const table = catalog.byOid.get(oid);
    const identity: string[] = [];
    const columns = Array.from({ length: count }, () => {
      const flags = message[this.#at++];
      const name = this.#string();
      const typeOid = this.#uint32();
      this.#at += 4;
      if (flags) identity.push(name);
      return { name, typeOid, generated: table?.root.columns.find((column) => column.name === name)?.generated ?? "" };
    });
    const shape = shapeOf(oid, table, name, columns);
    const fields = fieldsOf(catalog, columns);
    const blank = Object.fromEntries(fields.filter(({ decode }) => decode).map(({ name }) => [name, null]));
    this.#layouts.set(oid, { ...shape, fields, identity, blank, description: message });
  }

  /** Takes any other message. */
  decode(message: Buffer): void {
    this.#start(message);
    switch (message[0]) {
      case BEGIN:
        this.inTransaction = true;
        this.#commitLsn = message.readBigUInt64BE(1);
        this.#commit = `${this.#generation}-${message.toString("hex", 1, 9)}`;
        this.#committedAtMs =
          POSTGRES_EPOCH_MS + Math.floor((message.readUInt32BE(9) * 2 ** 32 + message.readUInt32BE(13)) / 1000);
        this.latestMs = Math.max(this.latestMs, this.#committedAtMs);
        this.#place = 0;
        this.#tool = this.#comment = null;
        this.#heartbeat = false;
        break;
      case COMMIT:
        this.inTransaction = false;
        this.assembler.release();
        this.committed = { mark: message.readBigUInt64BE(10), atMs: this.latestMs };
        this.fenced ||= this.#heartbeat;
        break;
      case MESSAGE:
        this.#note();
        break;
      case INSERT:
        this.#row("insert");
        break;
      case UPDATE:
        this.#row("update");
        break;
      case DELETE:
        this.#row("delete");
        break;
      case TRUNCATE:
        for (this.#at = 6; this.#at < message.length; ) this.#row("truncate");
        break;
    }
  }

  #note(): void {
    const transactional = this.#message[1] === 1;
    if (!transactional) return;
    this.#at = 10;
    const prefix = this.#string();
    const content = (): string => this.#message.toString("latin1", this.#at + 4, this.#at + 100);
    if (prefix === MARKER_PREFIX) this.#tool = parseMarker(content(), "tool");
    else if (prefix === COMMENT_MARKER) this.#comment = parseMarker(content(), "comment");
    else if (prefix === FENCE_PREFIX) this.#heartbeat = true;
    else if (prefix === CATALOG_PREFIX) this.wantsCatalog = true;
  }

  #row(op: Op): void {
    const layout = this.#layouts.get(this.#uint32());
    if (!layout) throw new Error("the WAL has a row of a table that it has not described");
    const place = this.#place++;
    const marker = this.#tool ?? this.#comment;
    const isLog = layout.table === this.#logName;
    if (isLog && op !== "insert") return;
    const logged = isLog ? this.#loggedRow(layout) : undefined;
    if (logged?.op === "fence") return;
    const shape = logged ? this.#log.shapeOf(logged) : layout;
    if (!marker && !this.keepUnmarked(shape.table)) {
      this.assembler.release();
      return;
    }
    const stamp: Stamp = { position: positionOf(this.#commit, place), committedAtMs: this.#committedAtMs, marker };
    if (logged) this.#log.add(this.assembler, logged, stamp);
    else this.assembler.add(layout, op, op === "truncate" ? NO_IMAGES : this.#images(layout, op), stamp);
  }

  #images(layout: Layout, op: Op): Images {
    const start = this.#at;
    const kind = this.#message[start];
    let images = this.#plainImages(layout, op);
    if (!images) {
      this.#at = start;
      const before = kind === NEW_ROW ? null : this.#rawTuple(layout, null);
      const after = op === "delete" ? null : this.#rawTuple(layout, kind === OLD_KEY ? null : before);
      images = readImages(this.#catalog.encoding, layout.fields, before, after);
    }
    if (op !== "insert" && kind !== OLD_ROW) {
      images.before = keyOf(layout.identity, (images.before ?? images.after) as Row);
      const reason = `${layout.table} lacked REPLICA IDENTITY FULL, so what its rows held before is not known.`;
      // While the catalog shows it too, the table is reported as unwatched, and not once for each write.
      this.assembler.miss(layout.table, this.#committedAtMs, reason, !this.#catalog.byOid.get(layout.oid)?.fault);
    }
    return images;
  }

  /** The quick way, for a small row whose every value can be read as it stands. */
  #plainImages(layout: Layout, op: Op): Images | undefined {
    const message = this.#message;
    if (message.length > MAX_SLICED_BYTES) return undefined;
    if ((this.#tool ?? this.#comment) && layout.fields.some(({ losesText }) => losesText)) return undefined;
    const text = message.toString("latin1");
    const kind = message[this.#at];
    try {
      const before = kind === NEW_ROW ? null : this.#tuple(layout, text, null);
      if (before === undefined) return undefined;
      const after = op === "delete" ? null : this.#tuple(layout, text, kind === OLD_KEY ? null : before);
      return after === undefined ? undefined : { before, after, bytes: message.length, hidden: false };
    } catch {
      return undefined;
    }
  }

  /** `text` is the message with a character for each byte. Slicing ASCII out of it spares a native call per value. */
  #tuple({ fields, blank }: Layout, text: string, before: Row | null): Row | undefined {
    const message = this.#message;
    const row: Row = { ...blank };
    let at = this.#at + 3;
    for (const { name, decode } of fields) {
      const kind = message[at++];
      if (kind === UNCHANGED) {
        if (before && Object.hasOwn(before, name)) row[name] = before[name] ?? null;
        else delete row[name];
      } else if (kind !== NULL_VALUE) {
        const start = at + 4;
        at = start + message.readUInt32BE(at);
        if (!decode) continue;
        if (isAscii(message, start, at)) row[name] = decode(text.slice(start, at));
        else if (this.#catalog.encoding !== "UTF8" || !isUtf8(message.subarray(start, at))) return undefined;
        else row[name] = decode(message.toString("utf8", start, at));
      }
    }
    this.#at = at;
    return row;
  }

  #rawTuple({ fields }: Layout, before: RawRow | null): RawRow {
    this.#at += 3;
    return fields.map((_, index) => {
      const kind = this.#message[this.#at++];
      if (kind === UNCHANGED) return before?.[index];
      if (kind === NULL_VALUE) return null;
      const length = this.#uint32();
      this.#at += length;
      return this.#message.subarray(this.#at - length, this.#at);
    });
  }

  /** A table that cannot be published has triggers, and its rows come as inserts into the log. */
  #loggedRow(layout: Layout): LoggedRow {
    const values = this.#rawTuple(layout, null);
    const bytes = (column: string): Buffer | null =>
      values[layout.fields.findIndex(({ name }) => name === column)] ?? null;
    return {
      op: String(bytes("op")) as LoggedRow["op"],
      oid: Number(String(bytes("relation"))),
      schema: bytes("schema"),
      name: bytes("name"),
      columns: bytes("columns"),
      before: bytes("before"),
      after: bytes("after"),
    };
  }

  #start(message: Buffer): void {
    this.#message = message;
    this.#at = 1;
  }

  #uint32(): number {
    this.#at += 4;
    return this.#message.readUInt32BE(this.#at - 4);
  }

  #string(): string {
    const start = this.#at;
    this.#at = this.#message.indexOf(0, start) + 1;
    const bytes = this.#message.subarray(start, this.#at - 1);
    return textDecoderOf(this.#catalog.encoding)(bytes) ?? bytes.toString();
  }
}
