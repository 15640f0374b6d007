// What the API and the webhook say of incidents. The console imports this too, so it stays free of Node.
import { z } from "zod";
import { Decision } from "../model/decision.js";
import { Finding, Severity } from "../model/verdict.js";

const Time = z.iso.datetime();

/** Why a run left an incident, or why the incident ended: as its last run left, or a notice was `cleared`. */
export const Resolution = z.enum(["reviewed", "revised", "erased", "cleared"]);
export type Resolution = z.infer<typeof Resolution>;

/** Why runs leave their incidents. */
export type Cause = Exclude<Resolution, "reviewed"> | { actor: string; decision: Decision };

export const Incident = z.object({
  id: z.int(),
  /** `runs` groups failed runs. A `notice` is about the monitor or the canary. */
  kind: z.enum(["runs", "notice"]),
  agent: z.string().nullable(),
  rule: z.string(),
  severity: Severity,
  state: z.enum(["open", "resolved"]),
  /** A notice's text, and its path in the console. */
  message: z.string().nullable(),
  link: z.string().nullable(),
  runCount: z.int(),
  openRunCount: z.int(),
  openedAt: Time,
  lastFailedAt: Time,
  resolvedAt: Time.nullable(),
  resolution: Resolution.nullable(),
  /** Who reviewed its last open run, and what they decided. */
  resolvedBy: z.string().nullable(),
  decision: Decision.nullable(),
});
export type Incident = z.infer<typeof Incident>;

/** What a page says of one run: its first findings, cut to size, with no redacted value. */
export const RunPage = z.object({
  id: z.string(),
  agent: z.string(),
  agentVersion: z.string().nullable(),
  /** The schema that its tables live in, where that is not `public`. */
  schema: z.string().optional(),
  revision: z.int(),
  silent: z.boolean(),
  traceIds: z.array(z.string()),
  findingCount: z.int(),
  findings: z.array(Finding),
});
export type RunPage = z.infer<typeof RunPage>;

/** A message that has not reached a receiver. */
export const DeliveryFailure = z.object({
  at: Time,
  error: z.string(),
  /** Otherwise it is still being tried. */
  givenUp: z.boolean(),
});
export type DeliveryFailure = z.infer<typeof DeliveryFailure>;

export const IncidentView = Incident.extend({
  /** When the last silence that covers it expires. */
  silencedUntil: Time.nullable(),
  /** The latest of its runs that is still open. */
  example: RunPage.nullable(),
  /** The receivers that failed to take a message about it, and have taken no later one. */
  undelivered: z.array(DeliveryFailure.extend({ receiver: z.string() })),
});
export type IncidentView = z.infer<typeof IncidentView>;

/** So many of an incident's runs left it in one way. A reviewed run counts under its latest review. */
export const IncidentOutcome = z.object({
  resolution: Resolution,
  decision: Decision.nullable(),
  reviewer: z.string().nullable(),
  runs: z.int(),
});
export type IncidentOutcome = z.infer<typeof IncidentOutcome>;

export const IncidentRun = z.object({
  id: z.string(),
  addedAt: Time,
  resolution: Resolution.nullable(),
  decision: Decision.nullable(),
});
export type IncidentRun = z.infer<typeof IncidentRun>;

export const MessageType = z.enum([
  "incident.opened",
  "incident.updated",
  "incident.repeated",
  "incident.silenced",
  "incident.resumed",
  "incident.resolved",
  "run.failed",
  "suspects.digest",
  "approval.requested",
  "approval.ended",
]);
export type MessageType = z.infer<typeof MessageType>;

export const Delivery = z.object({
  id: z.int(),
  receiver: z.string(),
  type: MessageType,
  state: z.enum(["pending", "delivered", "failed", "withheld"]),
  attempts: z.int(),
  lastError: z.string().nullable(),
  createdAt: Time,
  endedAt: Time.nullable(),
});
export type Delivery = z.infer<typeof Delivery>;

export const ReceiverHealth = z.object({
  name: z.string(),
  type: z.string(),
  /** When it last took a message. */
  deliveredAt: Time.nullable(),
  /** Its latest failure, unless it has taken a message since. */
  failure: DeliveryFailure.nullable(),
  /** Open incidents that name it under `undelivered`. */
  undeliveredIncidents: z.int(),
});
export type ReceiverHealth = z.infer<typeof ReceiverHealth>;

export const Silence = z.object({
  id: z.int(),
  /** Null covers every agent, or every rule. */
  agent: z.string().nullable(),
  rule: z.string().nullable(),
  reason: z.string(),
  createdBy: z.string(),
  createdAt: Time,
  expiresAt: Time,
  active: z.boolean(),
});
export type Silence = z.infer<typeof Silence>;

export const SilenceReach = z.object({
  openIncidents: z.int(),
  /** A sentence for each of its names that fits nothing known. */
  unmatched: z.object({ agent: z.string().optional(), rule: z.string().optional() }),
});
export type SilenceReach = z.infer<typeof SilenceReach>;

export const SilenceView = Silence.extend(SilenceReach.shape);
export type SilenceView = z.infer<typeof SilenceView>;
