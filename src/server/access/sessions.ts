// A browser's session: a random cookie whose digest is in the store, so any node can serve it.
import { parseCookie } from "cookie";
import type { CookieOptions, Request, Response } from "express";
import type { Monitor } from "../../service/monitor.js";
import { deleteSession, findSession, insertSession, type Session } from "../../store/access.js";
import type { Principal } from "../route.js";
import { digestOf, holderOf, newSecret } from "./tokens.js";

export interface Cookie {
  read(request: Request): string | undefined;
  set(response: Response, value: string, maxAgeMs: number): void;
  clear(response: Response): void;
}

/** Over HTTPS the `__Host-` prefix keeps a sibling subdomain from planting the cookie. */
export function cookieNamed({ settings }: Monitor, baseName: string): Cookie {
  const secure = /^https:/i.test(settings.publicUrl ?? "");
  const name = secure ? `__Host-${baseName}` : baseName;
  const options: CookieOptions = { httpOnly: true, sameSite: "lax", secure };
  return {
    read: (request) => parseCookie(request.get("cookie") ?? "")[name],
    set: (response, value, maxAge) => void response.cookie(name, value, { ...options, maxAge }),
    clear: (response) => void response.clearCookie(name, options),
  };
}

const sessionCookie = (monitor: Monitor): Cookie => cookieNamed(monitor, "writewatch_session");

export async function openSession(monitor: Monitor, response: Response, session: Session): Promise<void> {
  const secret = newSecret();
  const lifetimeMs = monitor.settings.auth.sessionLifetime;
  await insertSession(monitor.db, digestOf(secret), session, lifetimeMs);
  sessionCookie(monitor).set(response, secret, lifetimeMs);
}

export async function closeSession(monitor: Monitor, request: Request, response: Response): Promise<void> {
  const secret = sessionCookie(monitor).read(request);
  if (secret) await deleteSession(monitor.db, digestOf(secret));
  sessionCookie(monitor).clear(response);
}

export async function signedIn(monitor: Monitor, request: Request): Promise<Principal | undefined> {
  const secret = sessionCookie(monitor).read(request);
  const session = secret ? await findSession(monitor.db, digestOf(secret)) : undefined;
  if (session?.tokenDigest) return holderOf(monitor, session.tokenDigest);
  return session && monitor.settings.auth.oidc && { name: session.name, role: session.role };
}
