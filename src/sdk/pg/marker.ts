import { MARKER_PREFIX, MARKER_SETTING } from "../../model/protocol.js";
import type { Effect } from "./statements.js";

/** A replica would refuse the message, and every transaction there is read-only. */
const WRITABLE = "pg_catalog.current_setting('transaction_read_only') = 'off'";
/** `pg_logical_emit_message` for text, whose signature differs between versions. */
const EMIT_OID = "CAST(3577 AS pg_catalog.oid)";

const setMarker = (value: string): string => `pg_catalog.set_config('${MARKER_SETTING}', ${value}, true)`;

/** The statement that marks the rest of its transaction. `value` is SQL: a literal or a parameter. */
export function markerStatement(value: string): string {
  return `SELECT pg_catalog.pg_logical_emit_message(true, '${MARKER_PREFIX}', ${setMarker(value)}) WHERE ${WRITABLE}`;
}

/**
 * The same for a role that may not be allowed to emit a message. Its one column is "all" where every role is, "own"
 * where this one is, and else "none". Postgres checks the right to each function that a statement names, called or
 * not, so the call is handed as text to `ts_stat`: the one function of every build that runs a query.
 */
export function guardedMarkerStatement(value: string): string {
  const emit =
    `SELECT CAST(NULL AS pg_catalog.tsvector) FROM pg_catalog.pg_logical_emit_message(true, ''${MARKER_PREFIX}'', ` +
    `pg_catalog.current_setting(''${MARKER_SETTING}''))`;
  return (
    `SELECT CASE WHEN ${setMarker(value)} IS NULL OR NOT pg_catalog.has_function_privilege(${EMIT_OID}, 'execute') ` +
    `THEN 'none' WHEN EXISTS (SELECT FROM pg_catalog.ts_stat('${emit}')) ` +
    `OR pg_catalog.has_function_privilege('public', ${EMIT_OID}, 'execute') THEN 'all' ELSE 'own' END WHERE ${WRITABLE}`
  );
}

/** Added to a marker, it makes that fail before a procedure of this name that may commit has done anything. */
export function unlessItCommits(procedure: string): string {
  return (
    " AND 1 / CAST(NOT EXISTS (SELECT FROM pg_catalog.pg_proc WHERE prokind = 'p' " +
    `AND pg_catalog.lower(proname) = '${procedure}' AND prosrc ~* '[[:<:]](commit|rollback)[[:>:]]') AS integer) = 1`
  );
}

/** Which marker is in force on one connection, so that a call is marked once in a transaction and not per write. */
export class MarkerState {
  /** Undefined where it cannot be known, as after a rollback to a savepoint. */
  private inForce: string | undefined = "";
  private everMarked = false;

  transactionEnded(): void {
    this.inForce = "";
    this.everMarked = false;
  }

  forget(): void {
    if (this.everMarked) this.inForce = undefined;
  }

  /** Notes a statement that is about to be sent, and says whether `marker` must go before it. */
  needsMarker(effect: Effect, marker: string): boolean {
    if (effect === "boundary") this.forget();
    if (effect === "boundary" || effect === "other" || this.inForce === marker) return false;
    this.inForce = marker;
    this.everMarked = true;
    return true;
  }
}
