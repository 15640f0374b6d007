// Tells receivers of suspects in one message a period. It holds names and counts, and no run's values.
import { plural } from "../engine/judge/wording.js";
import { groupBy } from "../lib/group.js";
import { isSuspicion } from "../model/suspect.js";
import type { Sql } from "../store/db.js";
import { deliveryOf } from "./announce.js";
import type { AlertsContext } from "./context.js";
import { concerns, keepsAlerts, silencedUntil, takesIncidents } from "./routing.js";
import type { Incident, Silence } from "./schemas.js";
import type { Receiver } from "./settings.js";
import { type NewDelivery, queueDeliveries } from "./sql/deliveries.js";
import { claimDigestCheck, closePeriod, type SuspectGroup, swapOpenDigest, waitingSuspects } from "./sql/digests.js";
import { activeSilences } from "./sql/silences.js";

const MAX_LINES = 20;

/** Counting the suspects reads them all, so an open digest is looked into no more often than this. */
const CHECK_MS = 10_000;

/** Queues the digests that are due, and the ends of those that are over. True if there were any. */
export async function queueDigests({ db, settings }: AlertsContext): Promise<boolean> {
  let queued = false;
  for (const receiver of settings.receivers.filter((one) => one.suspects === "digest" && takesIncidents(one))) {
    await db.transaction(async (tx) => {
      const deliveries = await dueFor(tx, receiver, settings.digestEvery);
      await queueDeliveries(tx, deliveries);
      queued ||= deliveries.length > 0;
    });
  }
  return queued;
}

/** A period with no new suspect gets no digest. One that is open ends with the next, or when no suspect waits. */
async function dueFor(tx: Sql, receiver: Receiver, everyMs: number): Promise<NewDelivery[]> {
  const { name } = receiver;
  const since = await closePeriod(tx, name, everyMs);
  if (!since && !(await claimDigestCheck(tx, name, CHECK_MS))) return [];
  const groups = heardBy(receiver, await waitingSuspects(tx, since ?? new Date()), await activeSilences(tx));
  const digest = since && total(groups, "fresh") > 0 ? digestOf(groups) : undefined;
  if (!digest && groups.length > 0) return [];
  const ended = await swapOpenDigest(tx, name, digest && keepsAlerts(receiver) ? JSON.stringify(digest) : null);
  const end = { state: "resolved", resolution: "cleared", resolvedAt: new Date().toISOString() };
  return [
    ...(ended ? [deliveryOf({ ...JSON.parse(ended), ...end }, name, "incident.resolved")] : []),
    ...(digest ? [deliveryOf(digest, name, "suspects.digest")] : []),
  ];
}

const total = (groups: SuspectGroup[], count: "runs" | "fresh"): number =>
  groups.reduce((sum, group) => sum + group[count], 0);

function heardBy(receiver: Receiver, groups: SuspectGroup[], silences: Silence[]): SuspectGroup[] {
  return groups.flatMap((group) => {
    const rules = group.rules.filter((rule) => {
      const subject = { agent: group.agent, rule, severity: "warning" } as const;
      return isSuspicion(subject) && concerns(receiver, subject) && !silencedUntil(silences, subject);
    });
    return rules.length > 0 ? [{ ...group, rules }] : [];
  });
}

/** Receivers take messages about incidents, so a digest is shaped as a notice. None is listed. */
function digestOf(groups: SuspectGroup[]): Incident {
  const hits = groups.flatMap((group) => group.rules.map((rule) => ({ ...group, name: `${group.agent}, ${rule}` })));
  const lines = [...groupBy(hits, ({ name }) => name)]
    .sort(([, a], [, b]) => total(b, "fresh") - total(a, "fresh") || total(b, "runs") - total(a, "runs"))
    .map(([name, own]) => `${name}: ${total(own, "fresh")} new, ${total(own, "runs")} in all`);
  const runs = total(groups, "runs");
  const head = `Suspects to review: ${plural(total(groups, "fresh"), "new run")}, ${runs} in all.`;
  const more = lines.length > MAX_LINES ? [`And ${lines.length - MAX_LINES} more.`] : [];
  const at = new Date().toISOString();
  return {
    id: 0,
    kind: "notice",
    agent: null,
    rule: "suspects-digest",
    severity: "warning",
    state: "open",
    message: [head, ...lines.slice(0, MAX_LINES), ...more].join("\n"),
    link: "/runs?verdict=suspect",
    runCount: runs,
    openRunCount: runs,
    openedAt: at,
    lastFailedAt: at,
    resolvedAt: null,
    resolution: null,
    resolvedBy: null,
    decision: null,
  };
}
