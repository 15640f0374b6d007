import type { Response } from "express";
import { z } from "zod";
import { HttpError, messageOf } from "../../lib/errors.js";
import { identify } from "../access/guard.js";
import {
  askWhoNextTime,
  CALLBACK_PATH,
  finishSignIn,
  hasOverage,
  LocalPath,
  linkOf,
  principalOf,
  refusesClient,
  startSignIn,
} from "../access/oidc.js";
import type { AccessContext } from "../access/sessions.js";
import { closeSession, openSession } from "../access/sessions.js";
import { hasLogin, type OidcSettings, RoleName } from "../access/settings.js";
import { digestOf, holderOf } from "../access/tokens.js";
import { type Principal, type Route, route } from "../route.js";

export const SessionReply = z.object({
  login: z.enum(["none", "token", "oidc"]),
  principal: z.object({ name: z.string(), role: RoleName, approves: z.boolean().optional() }).nullable(),
});
export type SessionReply = z.infer<typeof SessionReply>;

/** Why a sign-in failed. The console has the words, so that a link cannot put its own on the page. */
export type SignInFailure = "provider" | "refused" | "client" | "too_many_groups" | "no_role";

function replyFor({ auth }: AccessContext, principal: Principal | undefined): SessionReply {
  return { login: auth.oidc ? "oidc" : hasLogin(auth) ? "token" : "none", principal: principal ?? null };
}

function requireOidc({ auth }: AccessContext): OidcSettings {
  if (!auth.oidc) throw new HttpError(404, "auth.oidc is not set up");
  return auth.oidc;
}

/** Sends the browser on to its link, where the console says what went wrong and offers another try. */
function fail(
  { log }: AccessContext,
  response: Response,
  link: string,
  failure: SignInFailure,
  error: unknown,
): undefined {
  const { cause, error: code, error_description: description } = Object(error);
  // The library's errors may hold the provider's whole answer, tokens included.
  const detail = description ?? code ?? (cause instanceof Error ? messageOf(cause) : undefined);
  log.warn({ reason: messageOf(error), detail }, "a sign-in failed");
  response.redirect(link.replace(/^[^#]*/, (page) => `${page}${page.includes("?") ? "&" : "?"}sign_in=${failure}`));
}

export const sessionRoutes = (access: AccessContext): Route[] => [
  route({
    method: "get",
    path: "/api/v1/session",
    summary: "Who the caller is, and how to sign in",
    role: "public",
    reply: SessionReply,
    handle: async ({ request }) => replyFor(access, await identify(access, request)),
  }),
  route({
    method: "post",
    path: "/api/v1/session",
    summary: "Sign a browser in with an API token",
    role: "public",
    body: z.object({ token: z.string().trim() }),
    reply: SessionReply,
    async handle({ body, response }) {
      const tokenDigest = digestOf(body.token);
      const principal = await holderOf(access, tokenDigest);
      if (!principal) throw new HttpError(401, "the token is unknown, expired or revoked");
      if (principal.role === "ingest") throw new HttpError(403, "an ingest token may only send evidence");
      await openSession(access, response, { ...principal, tokenDigest });
      return replyFor(access, principal);
    },
  }),
  route({
    method: "delete",
    path: "/api/v1/session",
    summary: "Sign out",
    role: "public",
    reply: SessionReply,
    async handle({ request, response }) {
      await closeSession(access, request, response);
      if (access.auth.oidc) askWhoNextTime(access, response);
      return replyFor(access, undefined);
    },
  }),
  route({
    method: "get",
    path: "/auth/login",
    summary: "Send a browser to the OIDC provider",
    role: "public",
    query: z.object({ next: LocalPath.describe("The console page to open afterwards") }),
    async handle({ query, response }) {
      await startSignIn(access, requireOidc(access), response, query.next).then(
        (url) => response.redirect(url.href),
        (error) => fail(access, response, query.next, "provider", error),
      );
    },
  }),
  route({
    method: "get",
    path: CALLBACK_PATH,
    summary: "Where the OIDC provider sends a browser back",
    role: "public",
    async handle({ request, response }) {
      const oidc = requireOidc(access);
      const vouched = await finishSignIn(access, oidc, request, response).catch((error) =>
        fail(access, response, linkOf(access, request), refusesClient(error) ? "client" : "refused", error),
      );
      if (!vouched) return;
      const principal = principalOf(oidc, vouched.claims);
      if (!principal) askWhoNextTime(access, response);
      const overage = hasOverage(oidc, vouched.claims);
      const tooMany = `the provider left ${oidc.rolesClaim} out, as ${vouched.claims.sub} has too many. Send only the groups that are assigned to the application, or use app roles with rolesClaim: roles`;
      if (overage && !principal) return fail(access, response, vouched.next, "too_many_groups", tooMany);
      if (overage) access.log.warn({ reason: tooMany }, "someone was given the default role");
      if (!principal)
        return fail(
          access,
          response,
          vouched.next,
          "no_role",
          `${oidc.rolesClaim} gives ${vouched.claims.sub} no role`,
        );
      await openSession(access, response, { ...principal, tokenDigest: null });
      response.redirect(vouched.next);
    },
  }),
];
