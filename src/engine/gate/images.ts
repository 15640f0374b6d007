// Turns what a gated transaction said of its rows into changes.
import type { Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import { type Described, GATE_PROTOCOL, Image, type Layout, MAX_GATED_ROWS, type Settled } from "../../model/gate.js";
import { isMove, keyOf } from "../postgres/row-identity.js";
import { type RawRow, readImages, splitRecord } from "../postgres/row-images.js";
import { decoderOf, type Field, isStructured } from "../postgres/values.js";

/** Layouts by stamp. */
export type Layouts = Map<string, Layout>;

/** What a call did. Tables are named as changes name them. */
export interface Written {
  changes: RowChange[];
  /** By table. */
  layouts: Map<string, Layout>;
  /** Tables that it may have written unseen, each with the reason as a sentence. */
  unseen: Map<string, string>;
  /** Why any change may be missing. */
  gaps: string[];
}

const fieldsByLayout = new WeakMap<Layout, Field[]>();

function fieldsOf(layout: Layout): Field[] {
  const fields =
    fieldsByLayout.get(layout) ??
    layout.columns.map((column) => ({
      name: column.name,
      decode: column.computed ? undefined : decoderOf(column),
      structured: isStructured(column),
    }));
  fieldsByLayout.set(layout, fields);
  return fields;
}

/** The layout that came with it, which is then kept, or else the one that was kept. */
export function layoutOf({ stamp, layout }: Described, layouts: Layouts): Layout | undefined {
  if (layout) layouts.set(stamp, layout);
  return layouts.get(stamp);
}

/** Undefined unless every value could be read. */
export function readRows(
  layout: Layout,
  before: string | null,
  after: string | null,
): { before: Row | null; after: Row | null } | undefined {
  const fields = fieldsOf(layout);
  const raw = [before, after].map((text) => (text === null ? null : splitRecord(Buffer.from(text))));
  if (raw.every((row) => !row) || raw.some((row) => row && row.length !== Math.max(fields.length, 1))) return undefined;
  const images = readImages("UTF8", fields, ...(raw as [RawRow | null, RawRow | null]));
  const wanted = fields.filter(({ decode }) => decode).length;
  return [images.before, images.after].some((row) => row && Object.keys(row).length < wanted) ? undefined : images;
}

export function readWritten(messages: string[], settled: Settled, known: Layouts): Written {
  const written: Written = { changes: [], layouts: new Map(), unseen: new Map(), gaps: gapsOf(settled) };
  const { changes, unseen, gaps } = written;
  if (gaps.length > 0) return written;
  for (const { table, fault } of settled.relations) {
    if (fault === "altered") {
      gaps.push(`The call truncated, altered or exclusively locked ${table}, so its row changes cannot be seen.`);
    } else if (fault) unseen.set(table, `${table} lacks the gate's trigger. Run \`writewatch setup --apply\`.`);
  }

  const latest = new Map(messages.map((text) => Image.parse(JSON.parse(text))).map((image) => [image.n, image]));
  const relations = new Map(settled.relations.map((relation) => [relation.oid, relation]));
  for (let n = 1; n <= settled.count; n++) {
    const image = latest.get(n);
    const relation = image && relations.get(image.relation);
    if (!image || !relation) return { ...written, gaps: ["Some of the call's row changes did not reach the gate."] };
    const { table } = relation;
    const layout = layoutOf(relation, known);
    const rows = layout && readRows(layout, image.before, image.after);
    if (!layout || !rows) {
      unseen.set(table, `A row of ${table} is too large for the gate, or this role may not read that table.`);
      continue;
    }
    written.layouts.set(table, layout);
    const { before, after } = rows;
    const key = keyOf(layout.key, (after ?? before) as Row);
    const last = changes.at(-1);
    const crossed = last?.op === "delete" && last.table === table && latest.get(n - 1)?.relation !== image.relation;
    if (crossed && after && !before && isMove(layout, last.before, after))
      Object.assign(last, { op: "update", key, after });
    else changes.push({ table, op: image.op, key, before, after });
  }
  return written;
}

function gapsOf({ protocol, intact, count }: Settled): string[] {
  if (protocol !== GATE_PROTOCOL) return ["The database's gate and the SDK are of different versions."];
  if (!intact) return ["The call reset the gate's settings, or closed or added a cursor WITH HOLD."];
  return count > MAX_GATED_ROWS ? [`The call changed more than ${MAX_GATED_ROWS} rows.`] : [];
}
