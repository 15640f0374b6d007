/** `production`, or `canary:<id>` for one canary run. The server assigns it. */
export type Scope = string;

export const PRODUCTION: Scope = "production";

export type ScopeKind = "production" | "canary";

export function scopeKind(scope: Scope): ScopeKind {
  return scope === PRODUCTION ? "production" : "canary";
}
