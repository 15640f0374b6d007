import { MARKER_PREFIX, MARKER_SETTING } from "../../model/protocol.js";
import type { Effect } from "./statements.js";

/**
 * The statement that marks the rest of its transaction. `value` is SQL: a literal or a parameter.
 * A replica would refuse the message, and every transaction there is read-only.
 */
export function markerStatement(value: string): string {
  return (
    `SELECT pg_catalog.pg_logical_emit_message(true, '${MARKER_PREFIX}', ` +
    `pg_catalog.set_config('${MARKER_SETTING}', ${value}, true)) ` +
    "WHERE pg_catalog.current_setting('transaction_read_only') = 'off'"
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
