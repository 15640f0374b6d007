// The authorization code flow with PKCE. What must last from start to finish rides in a cookie, so any node can finish.

import type { Request, Response } from "express";
import * as client from "openid-client";
import { z } from "zod";
import { messageOf } from "../../lib/errors.js";
import { isRow, type Json, type Row } from "../../lib/json.js";
import { storable } from "../../store/db.js";
import type { Principal } from "../route.js";
import type { AccessContext } from "./sessions.js";
import { type Cookie, cookieNamed } from "./sessions.js";
import type { OidcSettings } from "./settings.js";

export const CALLBACK_PATH = "/auth/callback";
const ATTEMPT_LIFETIME_MS = 10 * 60_000;
const ASK_AGAIN_MS = 365 * 86_400_000;
/** Providers limit the length of the state. */
const MAX_LINK_IN_STATE = 300;

/** A path of this site. Browsers read `//host` and `/\host` as another one. */
export const LocalPath = z
  .string()
  .max(2000)
  .regex(/^\/(?![/\\])[!-~]*$/)
  .catch("/");

const Attempt = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), next: LocalPath });

const attemptCookie = (access: AccessContext): Cookie => cookieNamed(access, "writewatch_sign_in");
const askAgainCookie = (access: AccessContext): Cookie => cookieNamed(access, "writewatch_ask_again");
const callbackUrl = (access: AccessContext): URL => new URL(CALLBACK_PATH, access.baseUrl());

type AuthMethod = NonNullable<OidcSettings["clientAuth"]>;

/** Asked at each sign-in: they are rare, and a provider that is down must not stop the monitor from starting. */
function discover(
  { issuer, clientId, clientSecret }: OidcSettings,
  method: AuthMethod = "basic",
): Promise<client.Configuration> {
  const url = new URL(issuer);
  const authenticate = !clientSecret
    ? client.None()
    : method === "post"
      ? client.ClientSecretPost(clientSecret)
      : basicAuth(clientSecret);
  const execute = url.protocol === "http:" ? [client.allowInsecureRequests] : [];
  return client.discovery(url, clientId, undefined, authenticate, { execute, timeout: 10 });
}

/** The library also escapes `-`, `.` and `_`, and a provider that does not decode them then finds no such client. */
function basicAuth(secret: string): client.ClientAuth {
  return (_server, { client_id }, _body, headers) =>
    headers.set("authorization", `Basic ${btoa(`${encodeURIComponent(client_id)}:${encodeURIComponent(secret)}`)}`);
}

/** A provider lists the ways that it knows, and not the one that this client was registered with. */
function methodsOf({ clientAuth }: OidcSettings, provider: client.Configuration): AuthMethod[] {
  if (clientAuth) return [clientAuth];
  // A provider that names no method takes Basic, says the specification.
  const listed = provider.serverMetadata().token_endpoint_auth_methods_supported ?? ["client_secret_basic"];
  return listed.includes("client_secret_basic") ? ["basic", "post"] : ["post", "basic"];
}

/** Whether the provider refused the client's id or secret, which it does before it spends the code. */
export function refusesClient(error: unknown): boolean {
  const { error: code, status } = Object(error);
  return code === "invalid_client" || code === "unauthorized_client" || status === 401;
}

/** The provider has a session of its own, and would sign the next person at this browser in as the last one. */
export function askWhoNextTime(access: AccessContext, response: Response): void {
  askAgainCookie(access).set(response, "1", ASK_AGAIN_MS);
}

function attemptOf(access: AccessContext, request: Request): z.infer<typeof Attempt> | undefined {
  try {
    return Attempt.parse(JSON.parse(attemptCookie(access).read(request) ?? ""));
  } catch {
    return undefined;
  }
}

/** The page that a sign-in set out for. Its state still tells once the cookie has expired, or is another tab's. */
export function linkOf(access: AccessContext, request: Request): string {
  const [, link] = String(request.query.state).split(".");
  return link ? LocalPath.parse(Buffer.from(link, "base64url").toString()) : (attemptOf(access, request)?.next ?? "/");
}

/** Gives the provider's page, to which the browser is to go. */
export async function startSignIn(
  access: AccessContext,
  oidc: OidcSettings,
  response: Response,
  next: string,
): Promise<URL> {
  const provider = await discover(oidc);
  const link = next.length <= MAX_LINK_IN_STATE ? `.${Buffer.from(next).toString("base64url")}` : "";
  const attempt = {
    state: client.randomState() + link,
    nonce: client.randomNonce(),
    verifier: client.randomPKCECodeVerifier(),
  };
  attemptCookie(access).set(response, JSON.stringify({ ...attempt, next }), ATTEMPT_LIFETIME_MS);
  return client.buildAuthorizationUrl(provider, {
    redirect_uri: callbackUrl(access).href,
    scope: [...new Set(["openid", ...oidc.scopes])].join(" "),
    state: attempt.state,
    nonce: attempt.nonce,
    code_challenge: await client.calculatePKCECodeChallenge(attempt.verifier),
    code_challenge_method: "S256",
    ...(askAgainCookie(access).read(response.req) && { prompt: "login" }),
  });
}

/** Gives the claims that the provider vouches for, and the page that the person set out for. */
export async function finishSignIn(
  access: AccessContext,
  oidc: OidcSettings,
  request: Request,
  response: Response,
): Promise<{ claims: Row; next: string }> {
  const attempt = attemptOf(access, request);
  if (!attempt) throw new Error("this browser started no sign-in here, or took too long");
  const { state, nonce, verifier, next } = attempt;
  if (request.query.state === state) {
    attemptCookie(access).clear(response);
    askAgainCookie(access).clear(response);
  }
  const url = callbackUrl(access);
  url.search = new URL(request.originalUrl, url).search;
  const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
  const provider = await discover(oidc);
  const [first, second] = methodsOf(oidc, provider);
  const redeem = async (method?: AuthMethod) =>
    client.authorizationCodeGrant(method === "basic" ? provider : await discover(oidc, method), url, checks);
  const tokens = await redeem(first).catch((error) =>
    second && refusesClient(error) ? redeem(second) : Promise.reject(error),
  );

  const idClaims = tokens.claims() as Row;
  const lacks = (claims: Row, name: string): boolean => claimAt(claims, name) === undefined;
  let claims = idClaims;
  if (
    (lacks(claims, oidc.nameClaim) || lacks(claims, oidc.rolesClaim)) &&
    provider.serverMetadata().userinfo_endpoint
  ) {
    // Entra's is Microsoft Graph, which may refuse the token. The ID token can still be enough.
    const more = await client.fetchUserInfo(provider, tokens.access_token, String(claims.sub)).catch((error) => {
      access.log.warn({ reason: messageOf(error) }, "the provider's userinfo endpoint gave no claims");
    });
    claims = { ...(more as Row | undefined), ...claims };
  }
  if (lacks(claims, oidc.rolesClaim)) {
    const roles = claimAt(accessClaims(tokens.access_token, idClaims), oidc.rolesClaim);
    if (roles !== undefined) claims = { ...claims, [oidc.rolesClaim]: roles };
  }
  return { claims, next };
}

/** Keycloak puts roles only in its access token. That came straight from the provider, so it needs no signature check. */
function accessClaims(token: string, { iss, sub }: Row): Row {
  try {
    const claims: Row = JSON.parse(Buffer.from(token.split(".")[1] ?? "", "base64url").toString());
    return claims.iss === iss && claims.sub === sub ? claims : {};
  } catch {
    // Most providers' access tokens are opaque.
    return {};
  }
}

/** Whether the provider left the roles claim out for its size, as Entra does past 200 groups. */
export function hasOverage({ rolesClaim }: OidcSettings, claims: Row): boolean {
  return (
    claimAt(claims._claim_names, rolesClaim) !== undefined || (rolesClaim === "groups" && Boolean(claims.hasgroups))
  );
}

/** The highest role that the claims give, if any. */
export function principalOf(oidc: OidcSettings, claims: Row): Principal | undefined {
  const values = [claimAt(claims, oidc.rolesClaim)].flat();
  const [granted, next] = (["admin", "reviewer", "approver", "viewer"] as const).filter(
    (role) => role === oidc.defaultRole || oidc.roles[role].some((value) => values.includes(value)),
  );
  const [name, login] = [claimAt(claims, oidc.nameClaim), claims.preferred_username];
  // Entra sends no email unless it is asked to. People may choose their login name, so it never stands alone.
  const standIn = typeof login === "string" && login ? `${login} (${claims.sub})` : String(claims.sub);
  const both = granted === "reviewer" && next === "approver" && { approves: true };
  return granted && { name: storable(typeof name === "string" && name ? name : standIn), role: granted, ...both };
}

/** A step of the path may hold dots itself, as a URL or a client's id does. */
function claimAt(claims: Json | undefined, path: string): Json | undefined {
  if (!isRow(claims)) return undefined;
  // Some providers let people type any address.
  if (path === "email" && String(claims.email_verified) === "false") return undefined;
  if (Object.hasOwn(claims, path)) return claims[path] ?? undefined;
  return Object.keys(claims)
    .filter((name) => path.startsWith(`${name}.`))
    .map((name) => claimAt(claims[name], path.slice(name.length + 1)))
    .find((value) => value !== undefined);
}
