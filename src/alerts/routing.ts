import type { Incident, Silence } from "./schemas.js";
import type { Receiver } from "./settings.js";

type Subject = Pick<Incident, "agent" | "rule" | "severity">;

export function fits(pattern: string, name: string | null): boolean {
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

/** Whether an alert stays open there, and may go on paging, until it is told otherwise. */
export function keepsAlerts({ type }: Receiver): boolean {
  return type === "pagerduty" || type === "opsgenie" || type === "alertmanager";
}

/** Whether a receiver is paged for a subject. Only suspects have the severity `warning`. */
export function receives(receiver: Receiver, subject: Subject): boolean {
  const { severity } = subject;
  const wanted = severity === "warning" ? receiver.suspects === "page" : anyFits(receiver.match.severities, severity);
  return wanted && takesIncidents(receiver) && concerns(receiver, subject);
}

export function covers({ agent, rule }: Pick<Silence, "agent" | "rule">, subject: Subject): boolean {
  return fits(agent ?? "*", subject.agent) && fits(rule ?? "*", subject.rule);
}

/** When the last of the silences that cover a subject expires, or null if none does. */
export function silencedUntil(silences: Silence[], subject: Subject): string | null {
  const ends = silences.filter((silence) => covers(silence, subject)).map(({ expiresAt }) => expiresAt);
  return ends.sort().at(-1) ?? null;
}
