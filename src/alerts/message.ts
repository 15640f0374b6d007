import type { Json } from "../lib/json.js";
import type { Decision } from "../model/decision.js";
import { isSuspicion } from "../model/suspect.js";
import { type Finding, TOO_LARGE_RULE } from "../model/verdict.js";
import { storable } from "../store/db.js";
import { clip } from "./page.js";
import type { Incident, MessageType, Resolution, RunPage } from "./schemas.js";

export interface Links {
  run?: string;
  incident: string;
  trace?: string;
  runbook?: string;
}

/** What every message has, whatever it is about. */
export interface Envelope {
  /** The same at every attempt. */
  id: string;
  type: MessageType;
  createdAt: Date;
  /** One line. */
  summary: string;
  /** What is wrong, as plain text. */
  details: string;
  links: Partial<Links> & { approval?: string };
}

export interface Message extends Envelope {
  incident: Incident;
  run: RunPage | null;
  links: Links;
}

const ENDINGS: Record<Resolution, string> = {
  reviewed: "Its last open run was reviewed.",
  revised: "A revised verdict cleared its last open run.",
  erased: "Its last open run was erased or has expired.",
  cleared: "The problem is no longer seen.",
};

const DECISIONS: Record<Decision, string> = { confirmed: "confirmed", false_alarm: "a false alarm", fixed: "fixed" };

const PREFIXES: Partial<Record<MessageType, string>> = {
  "incident.silenced": "Silenced: ",
  "incident.resumed": "Still open after a silence: ",
  "incident.resolved": "Resolved: ",
};

export function runUrl(baseUrl: string, runId: string): string {
  return `${baseUrl}/runs/${encodeURIComponent(storable(runId))}`;
}

export function composeMessage(
  parts: Pick<Message, "id" | "type" | "createdAt" | "incident" | "run">,
  site: { baseUrl: string; traceUrl?: string },
): Message {
  const { incident, run } = parts;
  const [traceId] = run?.traceIds ?? [];
  const runbook = run?.findings.find((finding) => /^https?:\/\//.test(finding.runbook ?? ""))?.runbook;
  const links: Links = {
    run: run ? runUrl(site.baseUrl, run.id) : undefined,
    incident: site.baseUrl + (incident.link ?? `/incidents/${incident.id}`),
    trace: traceId && site.traceUrl?.replaceAll("{traceId}", encodeURIComponent(traceId)),
    runbook,
  };
  return { ...parts, summary: summaryOf(parts.type, incident, run), details: detailsOf(incident, run), links };
}

function subjectOf({ kind, agent, rule, severity }: Incident, runs: string): string {
  const [who, what] = [clip(agent ?? "", 200), clip(rule, 200)];
  if (kind === "notice") return what;
  if (severity === "warning") return `${who} is suspected by ${what} in ${runs}`;
  return rule === TOO_LARGE_RULE ? `${who} had ${runs} that no rule could check` : `${who} broke ${what} in ${runs}`;
}

function summaryOf(type: MessageType, incident: Incident, run: RunPage | null): string {
  if (type === "suspects.digest") return incident.message?.split("\n")[0] ?? "";
  const runs = type === "run.failed" || incident.runCount === 1 ? "a run" : `${incident.runCount} runs`;
  const what = subjectOf(incident, runs) + (run?.schema && runs === "a run" ? ` (schema ${run.schema})` : "");
  const why = incident.message ?? run?.findings[0]?.message;
  const line = `${PREFIXES[type] ?? ""}${what}${why ? `: ${why}` : ""}`;
  return clip(line.replace(/\s+/g, " "), 1000);
}

function detailsOf(incident: Incident, run: RunPage | null): string {
  const { resolvedBy, decision } = incident;
  if (resolvedBy && decision) return `${clip(resolvedBy, 200)} marked its last open run as ${DECISIONS[decision]}.`;
  if (incident.resolution) return ENDINGS[incident.resolution];
  if (!run) return incident.message ?? "The run was erased or has expired.";
  const version = run.agentVersion === null ? "" : `, version ${run.agentVersion}`;
  const schema = run.schema ? `, in schema ${run.schema}` : "";
  const silent = run.silent ? " It ended cleanly, with no final tool error." : "";
  const unlisted = run.findingCount - run.findings.length;
  return [
    `Run ${clip(run.id, 200)} of ${run.agent}${version}${schema}.${silent}`,
    ...run.findings.map(findingLine),
    ...(unlisted > 0 ? [`And ${unlisted} more.`] : []),
  ].join("\n");
}

function findingLine({ kind, rule, table, key, column, expected, actual, message }: Finding): string {
  if (table === null || rule === TOO_LARGE_RULE || isSuspicion({ rule })) return message;
  const labelled = (label: string, value: Json | undefined): string[] =>
    value === undefined ? [] : [`${label} ${JSON.stringify(value)}`];
  const place = [table, key && JSON.stringify(key), column].filter(Boolean).join(" ");
  return `${place}: ${[kind.replace("_", " "), ...labelled("expected", expected), ...labelled("actual", actual)].join(", ")}`;
}

/** Names an incident at a receiver. The time tells apart two monitors that share one, as both count from 1. */
export function alertKeyOf({ id, openedAt }: Incident): string {
  return `writewatch-${id}-${Date.parse(openedAt)}`;
}

/** The links that a message has, each with its label. */
export function labelledLinks({
  approval,
  run,
  incident,
  trace,
  runbook,
}: Envelope["links"]): { text: string; href: string }[] {
  const links = { "See the rows": approval, Run: run, Incident: incident, Trace: trace, Runbook: runbook };
  return Object.entries(links).flatMap(([text, href]) => (href ? [{ text, href }] : []));
}
