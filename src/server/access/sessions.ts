// A browser's session: a random cookie whose digest is in the store, so any node can serve it.

import { parseCookie } from "cookie";
import type { CookieOptions, Request, Response } from "express";
import type { Logger } from "pino";
import type { Principal } from "../route.js";
import { deleteSession, findSession, insertSession, type Session } from "./sql.js";
import type { TokenStore } from "./tokens.js";
import { digestOf, holderOf, newSecret } from "./tokens.js";

/** What sign-in is handed by its node. */
export interface AccessContext extends TokenStore {
  log: Logger;
  publicUrl?: string;
  /** `publicUrl`, or else where the node listens. */
  baseUrl(): string;
}

export interface Cookie {
  read(request: Request): string | undefined;
  set(response: Response, value: string, maxAgeMs: number): void;
  clear(response: Response): void;
}

/** Over HTTPS the `__Host-` prefix keeps a sibling subdomain from planting the cookie. */
export function cookieNamed({ publicUrl }: AccessContext, baseName: string): Cookie {
  const secure = /^https:/i.test(publicUrl ?? "");
  const name = secure ? `__Host-${baseName}` : baseName;
  const options: CookieOptions = { httpOnly: true, sameSite: "lax", secure };
  return {
    read: (request) => parseCookie(request.get("cookie") ?? "")[name],
    set: (response, value, maxAge) => void response.cookie(name, value, { ...options, maxAge }),
    clear: (response) => void response.clearCookie(name, options),
  };
}

const sessionCookie = (access: AccessContext): Cookie => cookieNamed(access, "writewatch_session");

async function endSession(access: AccessContext, request: Request): Promise<void> {
  const secret = sessionCookie(access).read(request);
  if (secret) await deleteSession(access.db, digestOf(secret));
}

/** It takes the place of the session that the browser had. */
export async function openSession(access: AccessContext, response: Response, session: Session): Promise<void> {
  await endSession(access, response.req);
  const secret = newSecret();
  const lifetimeMs = access.auth.sessionLifetime;
  await insertSession(access.db, digestOf(secret), session, lifetimeMs);
  sessionCookie(access).set(response, secret, lifetimeMs);
}

export async function closeSession(access: AccessContext, request: Request, response: Response): Promise<void> {
  await endSession(access, request);
  sessionCookie(access).clear(response);
}

export async function signedIn(access: AccessContext, request: Request): Promise<Principal | undefined> {
  const secret = sessionCookie(access).read(request);
  const session = secret ? await findSession(access.db, digestOf(secret)) : undefined;
  if (session?.tokenDigest) return holderOf(access, session.tokenDigest);
  return (
    session && access.auth.oidc && { name: session.name, role: session.role, approves: session.approves || undefined }
  );
}
