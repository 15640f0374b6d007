// Decodes pgoutput, version 1: https://www.postgresql.org/docs/current/protocol-logicalrep-message-formats.html
// The library's parser strips a leading U+FEFF from values, and decodes every row. Most rows are nobody's, and this
// one skips them unread.

import type { Row } from "../lib/json.js";
import type { Marker, Op } from "../model/change.js";
import { MARKER_PREFIX } from "../model/protocol.js";
import { Assembler, keyOf, parseMarker, type Shape, type Stamp, shapeOf } from "./assembler.js";
import { type Catalog, fieldsOf } from "./catalog.js";
import type { Watermark } from "./feed.js";
import { COMMENT_MARKER, FENCE_PREFIX, hex, positionOf, tableName } from "./names.js";
import type { Field } from "./values.js";

const code = (letter: string): number => letter.charCodeAt(0);
const [BEGIN, COMMIT, MESSAGE, INSERT, UPDATE, DELETE, TRUNCATE] = [..."BCMIUDT"].map(code);
const [NEW_ROW, OLD_KEY, NULL_VALUE, UNCHANGED] = [..."NKnu"].map(code);
export const RELATION = code("R");

const MAX_SLICED_BYTES = 64 * 1024;
const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);

interface Layout extends Shape {
  fields: Field[];
  /** The columns of the replica identity. In an old key, all others read as NULL whatever they held. */
  identity: string[];
  /** Every column of an image, as null. Filling in a copy is much quicker than adding columns one by one. */
  blank: Row;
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

  readonly #layouts = new Map<number, Layout>();
  readonly #generation: string;
  #message: Buffer = Buffer.alloc(0);
  #at = 0;
  #commit = "";
  #committedAtMs = 0;
  #place = 0;
  #tool: Marker | null = null;
  #comment: Marker | null = null;
  #heartbeat = false;

  constructor(source: string, generation: number, from: Watermark) {
    this.assembler = new Assembler(source);
    this.#generation = hex(generation, 4);
    this.committed = from;
    this.latestMs = from.atMs;
  }

  /** Takes a RELATION message. It gives the columns at the time of the write, but no key and no partition's root. */
  describe(message: Buffer, catalog: Catalog): void {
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
    const shape = shapeOf(oid, table, name);
    if (!shape.key?.every((key) => columns.some((column) => column.name === key))) shape.key = null;
    const fields = fieldsOf(catalog, columns);
    const blank = Object.fromEntries(fields.filter(({ decode }) => decode).map(({ name }) => [name, null]));
    this.#layouts.set(oid, { ...shape, fields, identity, blank });
  }

  /** Takes any other message. */
  decode(message: Buffer): void {
    this.#start(message);
    switch (message[0]) {
      case BEGIN:
        this.inTransaction = true;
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
  }

  #row(op: Op): void {
    const layout = this.#layouts.get(this.#uint32());
    if (!layout) throw new Error("the WAL has a row of a table that it has not described");
    const place = this.#place++;
    const marker = this.#tool ?? this.#comment;
    if (!marker && !this.keepUnmarked(layout.table)) {
      this.assembler.release();
      return;
    }
    let before: Row | null = null;
    let after: Row | null = null;
    if (op !== "truncate") {
      const kind = this.#message[this.#at];
      const text = this.#message.length <= MAX_SLICED_BYTES ? this.#message.toString("latin1") : undefined;
      if (kind !== NEW_ROW) before = this.#tuple(layout, text, null);
      if (before && kind === OLD_KEY) before = keyOf(layout.identity, before);
      if (op !== "delete") after = this.#tuple(layout, text, before);
      if (after && op === "update") before ??= keyOf(layout.identity, after);
    }
    const stamp: Stamp = { position: positionOf(this.#commit, place), committedAtMs: this.#committedAtMs, marker };
    this.assembler.add(layout, op, before, after, stamp);
  }

  /** `text` is the message with a character for each byte. Slicing ASCII out of it spares a native call per value. */
  #tuple({ fields, blank }: Layout, text: string | undefined, before: Row | null): Row {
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
        row[name] = decode(
          text && isAscii(message, start, at) ? text.slice(start, at) : message.toString("utf8", start, at),
        );
      }
    }
    this.#at = at;
    return row;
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
    return this.#message.toString("utf8", start, this.#at - 1);
  }
}
