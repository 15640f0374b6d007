import { createHash, randomBytes } from "node:crypto";
import type { Scope } from "../model/scope.js";
import type { Sql } from "../store/db.js";

export type AuditKind =
  "verdict" | "verify" | "merge" | "review" | "silence" | "rules" | "token" | "erasure" | "export";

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

/** Appends entries in the caller's transaction, and gives their ids in order. */
export async function appendAudit(tx: Sql, entries: NewAuditEntry[]): Promise<number[]> {
  if (entries.length === 0) return [];
  const rows = entries.map((entry) => {
    const salt = randomBytes(16).toString("hex");
    const payload = JSON.stringify(entry.payload);
    return { ...entry, salt, payload, digest: createHash("sha256").update(salt).update(payload).digest("hex") };
  });
  const inserted = await tx.query<{ id: number }>(
    `INSERT INTO audit_entries (at, kind, scope, run_pk, actor, digest, salt, payload)
     SELECT $2, kind, scope, "runPk", actor, digest, salt, payload
     FROM json_to_recordset($1::text::json)
       AS e(kind text, scope text, "runPk" bigint, actor text, digest text, salt text, payload text)
     RETURNING id`,
    [JSON.stringify(rows), new Date()],
  );
  return inserted.map(({ id }) => id);
}

/** A run's entries, oldest first. */
export function entriesOfRun(sql: Sql, runPk: number): Promise<AuditEntry[]> {
  return sql.query("SELECT id, at, kind, actor, payload FROM audit_entries WHERE run_pk = $1 ORDER BY id", [runPk]);
}
