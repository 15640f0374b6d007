import { z } from "zod";
import { isLoopback } from "../../lib/address.js";
import { Duration } from "../../lib/time.js";

export const RoleName = z.enum(["ingest", "viewer", "reviewer", "approver", "admin"]);

export const TokenName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.@-]{0,63}$/, "expected up to 64 letters, digits or . _ @ -, starting with a letter or digit");

const FixedToken = z.strictObject({
  name: TokenName,
  role: RoleName,
  token: z
    .string()
    .trim()
    .regex(/^[!-~]{16,}$/, "expected at least 16 characters with no space, such as from `openssl rand -hex 32`"),
});

const ClaimValues = z.array(z.string()).default([]);

const OidcSettings = z
  .strictObject({
    issuer: z
      .url({ protocol: /^https?$/, abort: true })
      .refine((url) => /^https:/i.test(url) || isLoopback(new URL(url).hostname), "expected an https:// URL"),
    clientId: z.string().min(1),
    /** Left out for a public client. */
    clientSecret: z.string().min(1).optional(),
    /** How the secret is sent. Without it, the other way is tried where the provider refuses the first. */
    clientAuth: z.enum(["basic", "post"]).optional(),
    scopes: z.array(z.string()).default(["openid", "email", "profile"]),
    /** The claim that names a person in the audit trail. Without it, `sub` does. */
    nameClaim: z.string().default("email"),
    /** A claim's name, or a dotted path such as `realm_access.roles`. */
    rolesClaim: z.string().default("groups"),
    /** The values of that claim that give each role. */
    roles: z
      .strictObject({ admin: ClaimValues, reviewer: ClaimValues, approver: ClaimValues, viewer: ClaimValues })
      .prefault({}),
    /** The role of anyone else whom the provider signs in. Without it they are refused. */
    defaultRole: RoleName.exclude(["ingest"]).optional(),
  })
  .refine(({ roles, defaultRole }) => defaultRole || Object.values(roles).flat().length > 0, {
    message: "nobody could sign in: give `roles` or `defaultRole`",
  });
export type OidcSettings = z.infer<typeof OidcSettings>;

const distinct = (values: string[]): boolean => new Set(values).size === values.length;

export const AuthSettings = z.strictObject({
  /** Requires a login where the only tokens are those in the store. `oidc` and `tokens` imply it. */
  required: z.literal(true, "expected true. Leave it out for no login").optional(),
  oidc: OidcSettings.optional(),
  tokens: z
    .array(FixedToken)
    .refine((tokens) => distinct(tokens.map(({ name }) => name)), "two tokens share a name")
    .refine((tokens) => distinct(tokens.map(({ token }) => token)), "two entries hold the same token")
    .default([]),
  sessionLifetime: Duration.prefault("12h"),
});
export type AuthSettings = z.infer<typeof AuthSettings>;

export function hasLogin({ required, oidc, tokens }: AuthSettings): boolean {
  return required === true || oidc !== undefined || tokens.length > 0;
}
