import type { Incident, Silence } from "./schemas.js";
import type { Receiver } from "./settings.js";

type Subject = Pick<Incident, "agent" | "rule" | "severity">;

function fits(pattern: string, name: string | null): boolean {
  return pattern.endsWith("*") ? (name ?? "").startsWith(pattern.slice(0, -1)) : pattern === name;
}

export function receives({ match }: Receiver, subject: Subject): boolean {
  const anyFits = (patterns: string[] | undefined, name: string | null): boolean =>
    patterns?.some((pattern) => fits(pattern, name)) ?? true;
  return (
    anyFits(match.agents, subject.agent) &&
    anyFits(match.rules, subject.rule) &&
    anyFits(match.severities, subject.severity)
  );
}

/** When the last of the silences that cover a subject expires, or null if none does. */
export function silencedUntil(silences: Silence[], subject: Subject): string | null {
  const covering = silences.filter(
    ({ agent, rule }) => fits(agent ?? "*", subject.agent) && fits(rule ?? "*", subject.rule),
  );
  return (
    covering
      .map(({ expiresAt }) => expiresAt)
      .sort()
      .at(-1) ?? null
  );
}
