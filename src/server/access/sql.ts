import type { Sql } from "../../store/db.js";
import type { Principal, Role } from "../route.js";

export interface StoredToken {
  name: string;
  role: Role;
  createdBy: string;
  createdAt: Date;
  expiresAt: Date | null;
  lastUsedAt: Date | null;
  revokedAt: Date | null;
}

export interface Session extends Principal {
  tokenDigest: string | null;
}

const TOKEN = `name, role, created_by AS "createdBy", created_at AS "createdAt", expires_at AS "expiresAt",
  last_used_at AS "lastUsedAt", revoked_at AS "revokedAt"`;

/** Gives nothing where the name is taken. A revoked token keeps its name, so that the audit trail stays unambiguous. */
export async function insertToken(
  tx: Sql,
  token: Pick<StoredToken, "name" | "role" | "createdBy" | "expiresAt">,
  digest: string,
): Promise<StoredToken | undefined> {
  const [inserted] = await tx.query<StoredToken>(
    `INSERT INTO api_tokens (name, role, created_by, expires_at, digest) VALUES ($1, $2, $3, $4, $5)
     ON CONFLICT (name) DO NOTHING RETURNING ${TOKEN}`,
    [token.name, token.role, token.createdBy, token.expiresAt, digest],
  );
  return inserted;
}

export function selectTokens(sql: Sql): Promise<StoredToken[]> {
  return sql.query(`SELECT ${TOKEN} FROM api_tokens ORDER BY revoked_at IS NOT NULL, name`);
}

export async function markRevoked(tx: Sql, name: string): Promise<StoredToken | undefined> {
  const [token] = await tx.query<StoredToken>(
    `UPDATE api_tokens SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL RETURNING ${TOKEN}`,
    [name],
  );
  return token;
}

/** When the last admin token in force expires: Infinity for never, and -Infinity where there is none. */
export async function adminTokensEndMs(sql: Sql): Promise<number> {
  const [last] = await sql.query<Pick<StoredToken, "expiresAt">>(
    `SELECT expires_at AS "expiresAt" FROM api_tokens
     WHERE role = 'admin' AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())
     ORDER BY expires_at DESC NULLS FIRST LIMIT 1`,
  );
  return last ? (last.expiresAt?.getTime() ?? Infinity) : -Infinity;
}

/** A token that is in force. Its use is noted once a minute, so that busy senders do not queue on its row. */
export async function presentToken(sql: Sql, digest: string): Promise<{ name: string; role: Role } | undefined> {
  const [token] = await sql.query<{ name: string; role: Role }>(
    `WITH token AS (
       SELECT name, role FROM api_tokens
       WHERE digest = $1 AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > now())),
     noted AS (
       UPDATE api_tokens SET last_used_at = now()
       WHERE name = (SELECT name FROM token) AND (last_used_at IS NULL OR last_used_at < now() - interval '1 minute'))
     SELECT name, role FROM token`,
    [digest],
  );
  return token;
}

export async function insertSession(sql: Sql, digest: string, session: Session, lifetimeMs: number): Promise<void> {
  await sql.query(
    `WITH expired AS (DELETE FROM sessions WHERE expires_at < now())
     INSERT INTO sessions (digest, name, role, token_digest, expires_at, approves)
     VALUES ($1, $2, $3, $4, now() + $5::float8 * interval '1 millisecond', $6)`,
    [digest, session.name, session.role, session.tokenDigest, lifetimeMs, session.approves ?? false],
  );
}

export async function findSession(sql: Sql, digest: string): Promise<Session | undefined> {
  const [session] = await sql.query<Session>(
    `SELECT name, role, approves, token_digest AS "tokenDigest" FROM sessions WHERE digest = $1 AND expires_at > now()`,
    [digest],
  );
  return session;
}

export async function deleteSession(sql: Sql, digest: string): Promise<void> {
  await sql.query("DELETE FROM sessions WHERE digest = $1", [digest]);
}
