import type { Incident, Silence } from "./schemas.js";
import type { Receiver } from "./settings.js";

type Subject = Pick<Incident, "agent" | "rule" | "severity">;

function fits(pattern: string, name: string | null): boolean {
  return pattern.endsWith("*") ? (name ?? "").startsWith(pattern.slice(0, -1)) : pattern === name;
}

function anyFits(patterns: string[] | undefined, name: string | null): boolean {
  return patterns?.some((pattern) => fits(pattern, name)) ?? true;
}

export function concerns({ match }: Receiver, { agent, rule }: Pick<Subject, "agent" | "rule">): boolean {
  return anyFits(match.agents, agent) && anyFits(match.rules, rule);
}

export function takesIncidents(receiver: Receiver): boolean {
  return !("approvals" in receiver && receiver.approvals === "only");
}

/** Whether a receiver is paged for a subject. Only suspects have the severity `warning`. */
export function receives(receiver: Receiver, subject: Subject): boolean {
  const { severity } = subject;
  const wanted = severity === "warning" ? receiver.suspects === "page" : anyFits(receiver.match.severities, severity);
  return wanted && takesIncidents(receiver) && concerns(receiver, subject);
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
