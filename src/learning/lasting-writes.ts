// Whether undo could put a call's writes back. It is asked of every write, so the common answer must cost little.
import { LRUCache } from "lru-cache";
import { type RunChange, SNAPSHOTS } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";
import { nameInSource } from "../model/table-names.js";
import type { Redactor } from "../redaction/redact.js";
import { refusalOf, rowsOf } from "../reviews/undo-rows.js";

const MAX_TABLES = 2000;
/** How soon a new column is noticed. */
const FRESH_MS = 5000;

interface Redaction {
  dropped: string | undefined;
  hashes: boolean;
}

export class LastingWrites {
  private readonly redactions = new LRUCache<string, Redaction>({ max: MAX_TABLES, ttl: FRESH_MS });

  constructor(private readonly redactor: Redactor) {}

  /** Why undo could not put one call's changes back. It names tables and columns, and no value. */
  why(changes: RunChange[], evidence: Evidence): string | undefined {
    const foreign = changes.find(({ source }) => source === SNAPSHOTS);
    if (foreign) return `${foreign.table}: it is another system's record`;
    const tables = new Set(changes.map(({ table }) => table));
    let needsLook = !changes.every(isWhole) || (tables.size < changes.length && changes.some(({ before }) => before));
    for (const table of tables) {
      const { dropped, hashes } = this.redactionOf(table, evidence);
      if (dropped) return `${table}: ${JSON.stringify(dropped)} is dropped by redaction`;
      needsLook ||= hashes;
    }
    // Undo refuses a row only where a value is missing or hashed, or where the row was changed more than once.
    for (const row of needsLook ? rowsOf(changes) : []) {
      const refusal = refusalOf(row);
      if (refusal) return `${row.table}: ${refusal}`;
    }
    return undefined;
  }

  private redactionOf(table: string, { columns = {}, run }: Evidence): Redaction {
    const name = nameInSource(table, run.schema);
    const known = this.redactions.get(name);
    if (known) return known;
    const names = Object.keys(columns[table] ?? {});
    const kept = this.redactor.row(name, Object.fromEntries(names.map((column) => [column, ""])));
    const dropped = names.find((column) => !Object.hasOwn(kept, column));
    if (names.length === 0) return { dropped, hashes: true };
    const redaction = { dropped, hashes: Object.values(kept).some((value) => value !== "") };
    this.redactions.set(name, redaction);
    return redaction;
  }
}

function isWhole({ op, before, after }: RunChange): boolean {
  return op !== "truncate" && (!before || !after || Object.keys(before).length === Object.keys(after).length);
}
