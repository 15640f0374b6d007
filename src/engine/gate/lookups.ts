// Lookups on the gated connection, which sees the call's uncommitted rows.
import { messageOf } from "../../lib/errors.js";
import { isRow, type Row } from "../../lib/json.js";
import type { RowChange } from "../../model/change.js";
import type { Evidence, Lookup, LookupRequest } from "../../model/evidence.js";
import type { Found } from "../../model/gate.js";
import { nameInSource } from "../../model/table-names.js";
import { NotKnown } from "../cel/halt.js";
import { applyChanges, selectRows } from "../judge/rows.js";
import { keyOf } from "../postgres/row-identity.js";
import { type Layouts, layoutOf, readRows } from "./images.js";

const OPPOSITE = { insert: "delete", update: "update", delete: "insert", truncate: "truncate" } as const;

/** The first parameter of GATE_SQL.lookUp. `schema` is the run's. */
export function lookupParameter(requests: LookupRequest[], schema: string | undefined): string {
  return JSON.stringify(
    requests.map(({ table, where }) => {
      const full = nameInSource(table, schema);
      const dot = full.indexOf(".");
      return { schema: dot === -1 ? "public" : full.slice(0, dot), name: full.slice(dot + 1), where: storable(where) };
    }),
  );
}

/** Neither NUL nor half of a surrogate pair can be in a column, and Postgres would refuse the whole parameter. */
function storable(where: LookupRequest["where"]): LookupRequest["where"] {
  const fits = (value: unknown): boolean =>
    typeof value === "string"
      ? !/[\0\p{Surrogate}]/u.test(value)
      : typeof value !== "object" || value === null || Object.entries(value).flat().every(fits);
  return Object.fromEntries(Object.entries(where).map(([column, values]) => [column, values.filter(fits)]));
}

/** The run's start is today's rows with the run's own changes taken back. */
export function readLookup(request: LookupRequest, found: Found, evidence: Evidence, known: Layouts): Lookup {
  if ("error" in found) return { ...request, error: found.error };
  const layout = layoutOf(found, known);
  const rows = found.rows.map((text) => layout && readRows(layout, null, text)?.after).filter(isRow);
  if (!layout || rows.length < found.rows.length) return { ...request, error: "a row could not be read" };
  const { table, where, at } = request;
  const own = at === "start" ? evidence.changes.filter((change) => change.table === table) : [];
  if (own.length === 0) return { ...request, rows };
  const undone = own.toReversed().map(
    ({ op, before, after }): RowChange => ({
      table,
      op: OPPOSITE[op],
      key: keyOf(layout.key, (before ?? after) as Row),
      before: after,
      after: before,
    }),
  );
  try {
    return { ...request, rows: selectRows(applyChanges(rows, table, undone), where, evidence.columns?.[table]) };
  } catch (error) {
    return { ...request, error: error instanceof NotKnown ? error.why : messageOf(error) };
  }
}
