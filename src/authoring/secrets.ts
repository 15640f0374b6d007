// A working folder is handed to a coding agent, and may be committed. So its examples are redacted once more.
import { randomUUID } from "node:crypto";
import { isRow, type Json, type Row } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { Evidence } from "../model/evidence.js";
import type { Span } from "../model/span.js";
import { redactChange } from "../redaction/change.js";
import { hashValue, type Redactor } from "../redaction/redact.js";

const SECRET_NAME =
  /pass(word|phrase|code)|secret|token$|(api|private|access)_?key|authorization$|cookie|(^|_)(ssn|cvv|cvc|iban|pin)$|card_?number/i;
/** Equal secrets still look equal, and the key is never kept. */
const KEY = randomUUID();

function masked(value: Json): Json {
  if (Array.isArray(value)) return value.map(masked);
  if (!isRow(value)) return value;
  const isSecret = (name: string, inner: Json): boolean =>
    SECRET_NAME.test(name) && inner !== null && typeof inner !== "boolean";
  return Object.fromEntries(
    Object.entries(value).map(([name, inner]) => [name, isSecret(name, inner) ? hashValue(KEY, inner) : masked(inner)]),
  );
}

export function shownRow(redactor: Redactor, table: string, row: Row): Row {
  return masked(redactor.row(table, row)) as Row;
}

/** The settings' redaction, which recorded runs have not been through, and a hash of fields that are named like secrets. */
export function shownEvidence(redactor: Redactor, evidence: Evidence): Evidence {
  const shownCall = (given: Call): Call => {
    const { args, result, error } = redactor.span({ call: given } as unknown as Span).call ?? given;
    return { ...given, args: args && masked(args), result: result && masked(result), error };
  };
  return {
    ...evidence,
    calls: evidence.calls.map(shownCall),
    changes: evidence.changes.map((change) => redactChange(change, (row) => shownRow(redactor, change.table, row))),
    lookups: evidence.lookups.map((lookup) => ({
      ...lookup,
      rows: lookup.rows?.map((row) => shownRow(redactor, lookup.table, row)),
    })),
  };
}
