// Turns the rows that triggers wrote to the log into changes, whether they come from the table or through the WAL.

import { NO_IMAGES, type RawRow, readImages, splitRecord, textDecoderOf } from "../engine/postgres/row-images.js";
import type { Field } from "../engine/postgres/values.js";
import type { Op } from "../model/change.js";
import { type Assembler, type Shape, type Stamp, shapeOf } from "./assembler.js";
import { type Catalog, type Column, fieldsOf } from "./catalog.js";
import { tableName } from "./names.js";

/** Its texts are bytes in the database's encoding. */
export interface LoggedRow {
  op: Op | "fence";
  oid: number;
  schema: Uint8Array | null;
  name: Uint8Array | null;
  columns: Uint8Array | null;
  before: Uint8Array | null;
  after: Uint8Array | null;
}

type Layout = Shape & { fields: Field[] };

export class LogReader {
  readonly #layouts = new Map<string, Layout>();

  constructor(readonly catalog: Catalog) {}

  shapeOf(row: LoggedRow): Layout {
    const text = (bytes: Uint8Array | null): string =>
      bytes ? (textDecoderOf(this.catalog.encoding)(bytes) ?? Buffer.from(bytes).toString()) : "";
    const listed = text(row.columns) || "[]";
    const known = this.#layouts.get(row.oid + listed);
    if (known) return known;
    const columns = (JSON.parse(listed) as [string, number, Column["generated"]][]).map(
      ([name, typeOid, generated]) => ({ name, typeOid, generated }),
    );
    const name = tableName(text(row.schema), text(row.name));
    const shape = shapeOf(row.oid, this.catalog.byOid.get(row.oid), name, columns);
    const layout = { ...shape, fields: fieldsOf(this.catalog, columns) };
    this.#layouts.set(row.oid + listed, layout);
    return layout;
  }

  add(assembler: Assembler, row: LoggedRow, stamp: Stamp): void {
    const layout = this.shapeOf(row);
    const { fields, table } = layout;
    const op = row.op as Op;
    if (op === "truncate") {
      assembler.add(layout, op, NO_IMAGES, stamp);
      return;
    }
    // The trigger logs no image of a row that is too large. A writer whose snapshot is older than a migration
    // lists the columns as they were before it.
    const valuesOf = (record: Uint8Array | null): RawRow => {
      const values = record && splitRecord(record);
      if (values?.length === Math.max(fields.length, 1)) return values;
      assembler.miss(table, stamp.committedAtMs, `A row of ${table} could not be read.`, true);
      return [];
    };
    const before = op === "insert" ? null : valuesOf(row.before);
    const after = op === "delete" ? null : valuesOf(row.after);
    assembler.add(layout, op, readImages(this.catalog.encoding, fields, before, after), stamp);
  }
}
