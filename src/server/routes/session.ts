import type { Response } from "express";
import { z } from "zod";
import { messageOf } from "../../model/errors.js";
import type { Monitor } from "../../service/monitor.js";
import { identify } from "../access/guard.js";
import { CALLBACK_PATH, finishSignIn, LocalPath, principalOf, startSignIn } from "../access/oidc.js";
import { closeSession, openSession } from "../access/sessions.js";
import { digestOf, holderOf } from "../access/tokens.js";
import { hasLogin, type OidcSettings, RoleName } from "../auth-settings.js";
import { HttpError, type Principal, type Route, route } from "../route.js";

export const SessionReply = z.object({
  login: z.enum(["none", "token", "oidc"]),
  principal: z.object({ name: z.string(), role: RoleName }).nullable(),
});
export type SessionReply = z.infer<typeof SessionReply>;

/** Why a sign-in failed. The console has the words, so that a link cannot put its own on the page. */
export type SignInFailure = "provider" | "refused" | "no_role";

function replyFor({ settings: { auth } }: Monitor, principal: Principal | undefined): SessionReply {
  return { login: auth.oidc ? "oidc" : hasLogin(auth) ? "token" : "none", principal: principal ?? null };
}

function requireOidc({ settings }: Monitor): OidcSettings {
  if (!settings.auth.oidc) throw new HttpError(404, "auth.oidc is not set up");
  return settings.auth.oidc;
}

function fail({ log }: Monitor, response: Response, failure: SignInFailure, error: unknown): undefined {
  const { cause, error: code, error_description: description } = Object(error);
  // The library's errors may hold the provider's whole answer, tokens included.
  const detail = description ?? code ?? (cause instanceof Error ? messageOf(cause) : undefined);
  log.warn({ reason: messageOf(error), detail }, "a sign-in failed");
  response.redirect(`/?sign_in=${failure}`);
}

export const routes: Route[] = [
  route({
    method: "get",
    path: "/api/v1/session",
    summary: "Who the caller is, and how to sign in",
    role: "public",
    reply: SessionReply,
    handle: async ({ monitor, request }) => replyFor(monitor, await identify(monitor, request)),
  }),
  route({
    method: "post",
    path: "/api/v1/session",
    summary: "Sign a browser in with an API token",
    role: "public",
    body: z.object({ token: z.string().trim() }),
    reply: SessionReply,
    async handle({ monitor, body, response }) {
      const tokenDigest = digestOf(body.token);
      const principal = await holderOf(monitor, tokenDigest);
      if (!principal) throw new HttpError(401, "the token is unknown, expired or revoked");
      if (principal.role === "ingest") throw new HttpError(403, "an ingest token may only send evidence");
      await openSession(monitor, response, { ...principal, tokenDigest });
      return replyFor(monitor, principal);
    },
  }),
  route({
    method: "delete",
    path: "/api/v1/session",
    summary: "Sign out",
    role: "public",
    reply: SessionReply,
    async handle({ monitor, request, response }) {
      await closeSession(monitor, request, response);
      return replyFor(monitor, undefined);
    },
  }),
  route({
    method: "get",
    path: "/auth/login",
    summary: "Send a browser to the OIDC provider",
    role: "public",
    query: z.object({ next: LocalPath.describe("The console page to open afterwards") }),
    async handle({ monitor, query, response }) {
      await startSignIn(monitor, requireOidc(monitor), response, query.next).then(
        (url) => response.redirect(url.href),
        (error) => fail(monitor, response, "provider", error),
      );
    },
  }),
  route({
    method: "get",
    path: CALLBACK_PATH,
    summary: "Where the OIDC provider sends a browser back",
    role: "public",
    async handle({ monitor, request, response }) {
      const oidc = requireOidc(monitor);
      const vouched = await finishSignIn(monitor, oidc, request, response).catch((error) =>
        fail(monitor, response, "refused", error),
      );
      if (!vouched) return;
      const principal = principalOf(oidc, vouched.claims);
      if (!principal)
        return fail(monitor, response, "no_role", `${oidc.rolesClaim} gives ${vouched.claims.sub} no role`);
      await openSession(monitor, response, { ...principal, tokenDigest: null });
      response.redirect(vouched.next);
    },
  }),
];
