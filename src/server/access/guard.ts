// Decides who a request is from, and whether a route admits them.

import type { Request } from "express";
import { isLoopback } from "../../lib/address.js";
import { HttpError, InputError } from "../../lib/errors.js";
import type { Principal, Role } from "../route.js";
import type { AccessContext } from "./sessions.js";
import { signedIn } from "./sessions.js";
import { hasLogin } from "./settings.js";
import { digestOf, holderOf } from "./tokens.js";

const LOCAL: Principal = { name: "local", role: "admin" };
/** What a public route is given. It may read nothing. */
const ANONYMOUS: Principal = { name: "anonymous", role: "ingest" };

const ADMITTED: Record<Role, Role[]> = {
  ingest: ["ingest", "admin"],
  viewer: ["viewer", "reviewer", "approver", "admin"],
  reviewer: ["reviewer", "admin"],
  approver: ["approver", "admin"],
  admin: ["admin"],
};

/** Throws an InputError where the settings would let other machines in with no login. */
export function checkExposure(host: string, { auth, publicUrl }: AccessContext): void {
  if (isLoopback(host)) return;
  if (!hasLogin(auth)) {
    throw new InputError(
      `host ${host} can be reached from other machines, and no login is set up. ` +
        "Set auth.tokens or auth.oidc in the settings file, or listen on 127.0.0.1",
    );
  }
  if (auth.oidc && !publicUrl)
    throw new InputError("auth.oidc needs publicUrl, to which the provider sends people back");
}

export async function identify(access: AccessContext, request: Request): Promise<Principal | undefined> {
  if (!hasLogin(access.auth)) return LOCAL;
  const token = bearerOf(request);
  return token ? holderOf(access, digestOf(token)) : signedIn(access, request);
}

export async function admit(access: AccessContext, request: Request, role: Role | "public"): Promise<Principal> {
  checkSite(access, request);
  if (role === "public") return ANONYMOUS;
  const principal = await identify(access, request);
  if (!principal) {
    const refusal = "the token is unknown, expired or revoked";
    throw new HttpError(401, bearerOf(request) ? refusal : "sign in, or send `Authorization: Bearer <API token>`");
  }
  requireRole(principal, role);
  return principal;
}

export function requireRole(principal: Principal, role: Role): void {
  if (!ADMITTED[role].includes(principal.role) && !(role === "approver" && principal.approves)) {
    throw new HttpError(403, `this needs the role ${role}, and ${principal.name} has ${principal.role}`);
  }
}

/**
 * Keeps other web pages from acting through a person's browser. With no login that takes the Host too, since a page
 * can point its own name at 127.0.0.1. A browser never adds a bearer token by itself, so those need no check.
 */
function checkSite({ auth, publicUrl }: AccessContext, request: Request): void {
  const ours = publicUrl ? new URL(publicUrl) : undefined;
  const host = request.get("host")?.toLowerCase() ?? "";
  const origin = request.get("origin");
  if (hasLogin(auth)) {
    if (bearerOf(request) || request.method === "GET" || request.method === "HEAD") return;
    if (origin === undefined && request.get("cookie")) {
      throw new HttpError(403, "a change that is sent with a cookie needs an Origin header");
    }
  } else if (host !== ours?.host && !isLoopback(host.replace(/:\d+$/, ""))) {
    throw new HttpError(403, "no login is set up, so the Host must be localhost or that of publicUrl");
  }
  if (origin !== undefined && ![ours?.origin, `http://${host}`, `https://${host}`].includes(origin)) {
    throw new HttpError(403, "the request comes from another site");
  }
}

function bearerOf(request: Request): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.get("authorization") ?? "")?.[1];
}
