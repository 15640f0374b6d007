import { randomBytes } from "node:crypto";
import type { Scope } from "../model/scope.js";
import { type Sql, storable } from "../store/db.js";
import { payloadDigest } from "./chain.js";
import type { AuditKind } from "./schemas.js";

export type { AuditKind };

/** The actor of what the monitor does by itself. */
export const MONITOR_ACTOR = "writewatch";

export interface NewAuditEntry {
  kind: AuditKind;
  scope: Scope;
  runPk?: number;
  /** Who did it. The monitor itself is "writewatch". */
  actor: string;
  payload: unknown;
}

export interface AuditEntry {
  id: number;
  at: Date;
  kind: AuditKind;
  actor: string;
  /** JSON text, or null once it has expired or was erased. */
  payload: string | null;
}

const SALT_BYTES = 16;

/** Appends entries in the caller's transaction, and gives their ids in order. */
export async function appendAudit(tx: Sql, entries: NewAuditEntry[]): Promise<number[]> {
  if (entries.length === 0) return [];
  const salts = randomBytes(SALT_BYTES * entries.length);
  const payloads = entries.map((entry) => JSON.stringify(entry.payload ?? null));
  const rows = entries.map(({ kind, scope, runPk, actor }, index) => {
    const salt = salts.toString("hex", index * SALT_BYTES, (index + 1) * SALT_BYTES);
    return { kind, scope, runPk, actor: storable(actor), salt, digest: payloadDigest(salt, payloads[index] as string) };
  });
  // JSON text holds no raw line break, so payloads travel as lines, and are not escaped and parsed a second time.
  const inserted = await tx.query<{ id: number }>(
    `WITH inserted AS (
       INSERT INTO audit_entries (at, kind, scope, run_pk, actor, digest, salt, payload)
       SELECT $3, kind, scope, run_pk, actor, digest, salt, payload
       FROM ROWS FROM (
         json_to_recordset($1::text::json) AS (kind text, scope text, "runPk" bigint, actor text, digest text, salt text),
         string_to_table($2::text COLLATE "C", chr(10))
       ) AS e(kind, scope, run_pk, actor, digest, salt, payload)
       RETURNING id)
     INSERT INTO audit_unsealed SELECT id FROM inserted RETURNING entry_id AS id`,
    [JSON.stringify(rows), payloads.join("\n"), new Date()],
  );
  return inserted.map(({ id }) => id);
}
