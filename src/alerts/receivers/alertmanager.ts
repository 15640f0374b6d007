// https://prometheus.io/docs/alerting/latest/alerts_api/
import type { Outgoing } from "../http.js";
import type { Message } from "../message.js";
import { clip } from "../page.js";
import type { ReceiverOf } from "../settings.js";

/** Alertmanager resolves an alert after this many missed repeats, which outlasts a restart of the monitor. */
const MISSED_REPEATS = 15;

export function alertmanagerApi({ url, headers }: ReceiverOf<"alertmanager">, path: string): Outgoing {
  const target = new URL(url);
  target.pathname = target.pathname.replace(/(\/api\/v2\/alerts)?\/*$/, `/api/v2/${path}`);
  return { url: target.href, headers };
}

function alertnameOf({ kind, severity }: Message["incident"]): string {
  if (severity === "warning") return "WritewatchSuspect";
  return kind === "runs" ? "WritewatchRunFailed" : "WritewatchNotice";
}

export function alertmanagerRequest(
  receiver: ReceiverOf<"alertmanager">,
  { type, createdAt, incident, run, summary, details, links }: Message,
  resendEveryMs: number,
): Outgoing {
  const endedAt = type === "incident.silenced" ? createdAt : incident.resolvedAt;
  const alert = {
    // Labels are the alert's identity, so they hold only what an incident never changes.
    labels: {
      alertname: alertnameOf(incident),
      agent: incident.agent ? clip(incident.agent, 200) : undefined,
      rule: clip(incident.rule, 200),
      severity: incident.severity,
      incident: String(incident.id),
    },
    annotations: {
      summary,
      description: details,
      run_count: String(incident.runCount),
      agent_version: run?.agentVersion ?? undefined,
      run_url: links.run,
      trace_url: links.trace,
      runbook_url: links.runbook,
    },
    startsAt: incident.openedAt,
    endsAt: endedAt ?? new Date(Date.now() + MISSED_REPEATS * resendEveryMs),
    generatorURL: links.incident,
  };
  return { ...alertmanagerApi(receiver, "alerts"), body: JSON.stringify([alert]) };
}
