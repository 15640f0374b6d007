// The authorization code flow with PKCE. What must last from start to finish rides in a cookie, so any node can finish.

import type { Request, Response } from "express";
import * as client from "openid-client";
import { z } from "zod";
import { isRow, type Json, type Row } from "../../lib/json.js";
import { storable } from "../../store/db.js";
import type { Principal } from "../route.js";
import type { AccessContext } from "./sessions.js";
import { type Cookie, cookieNamed } from "./sessions.js";
import type { OidcSettings } from "./settings.js";

export const CALLBACK_PATH = "/auth/callback";
const ATTEMPT_LIFETIME_MS = 10 * 60_000;

/** A path of this site. Browsers read `//host` and `/\host` as another one. */
export const LocalPath = z
  .string()
  .max(2000)
  .regex(/^\/(?![/\\])[!-~]*$/)
  .catch("/");

const Attempt = z.object({ state: z.string(), nonce: z.string(), verifier: z.string(), next: LocalPath });

const attemptCookie = (access: AccessContext): Cookie => cookieNamed(access, "writewatch_sign_in");
const callbackUrl = (access: AccessContext): URL => new URL(CALLBACK_PATH, access.baseUrl());

/** Asked at each sign-in: they are rare, and a provider that is down must not stop the monitor from starting. */
async function discover({ issuer, clientId, clientSecret }: OidcSettings): Promise<client.Configuration> {
  const url = new URL(issuer);
  const authenticate: client.ClientAuth = (server, ...request) => {
    if (!clientSecret) return client.None()(server, ...request);
    // A provider that names no method takes Basic, says the specification.
    const basic = server.token_endpoint_auth_methods_supported?.includes("client_secret_basic") ?? true;
    return (basic ? client.ClientSecretBasic : client.ClientSecretPost)(clientSecret)(server, ...request);
  };
  const execute = url.protocol === "http:" ? [client.allowInsecureRequests] : [];
  return client.discovery(url, clientId, undefined, authenticate, { execute, timeout: 10 });
}

/** Gives the provider's page, to which the browser is to go. */
export async function startSignIn(
  access: AccessContext,
  oidc: OidcSettings,
  response: Response,
  next: string,
): Promise<URL> {
  const provider = await discover(oidc);
  const attempt = {
    state: client.randomState(),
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
  });
}

/** Gives the claims that the provider vouches for, and the page that the person set out for. */
export async function finishSignIn(
  access: AccessContext,
  oidc: OidcSettings,
  request: Request,
  response: Response,
): Promise<{ claims: Row; next: string }> {
  const saved = attemptCookie(access).read(request);
  if (!saved) throw new Error("this browser started no sign-in here, or took too long");
  attemptCookie(access).clear(response);
  const { state, nonce, verifier, next } = Attempt.parse(JSON.parse(saved));
  const provider = await discover(oidc);
  const url = callbackUrl(access);
  url.search = new URL(request.originalUrl, url).search;
  const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier };
  const tokens = await client.authorizationCodeGrant(provider, url, checks);
  const claims = tokens.claims() as Row;
  const complete = [oidc.nameClaim, oidc.rolesClaim].every((name) => claimAt(claims, name) !== undefined);
  if (complete || !provider.serverMetadata().userinfo_endpoint) return { claims, next };
  const more = (await client.fetchUserInfo(provider, tokens.access_token, String(claims.sub))) as Row;
  return { claims: { ...more, ...claims }, next };
}

/** The highest role that the claims give, if any. */
export function principalOf(oidc: OidcSettings, claims: Row): Principal | undefined {
  const values = [claimAt(claims, oidc.rolesClaim)].flat();
  const granted = (["admin", "reviewer", "viewer"] as const).find(
    (role) => role === oidc.defaultRole || oidc.roles[role].some((value) => values.includes(value)),
  );
  const name = claimAt(claims, oidc.nameClaim);
  return granted && { name: storable(String(typeof name === "string" && name ? name : claims.sub)), role: granted };
}

function claimAt(claims: Row, name: string): Json | undefined {
  // Some providers let people type any address.
  if (name === "email" && String(claims.email_verified) === "false") return undefined;
  const nested = name.split(".").reduce<Json | undefined>((at, step) => (isRow(at) ? at[step] : undefined), claims);
  return claims[name] ?? nested;
}
