// Runs each kind of canary once each time that it is due, on one of the nodes.

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { createTask } from "node-cron";
import { clearNotice, raiseNotice } from "../../alerts/record.js";
import { messageOf } from "../../lib/errors.js";
import type { Part } from "../../lib/loop.js";
import { startLoop } from "../../lib/loop.js";
import { holdLease } from "../../store/lease.js";
import type { CanaryContext } from "../context.js";
import type { CanaryKind } from "../history/schema.js";
import { NIGHTLY, suiteOf } from "../settings.js";
import {
  advanceSchedule,
  type CanaryLease,
  type CanaryOutcome,
  finishCanaryRun,
  leaseCanaryRun,
  overdueSince,
  releaseCanaryLease,
  renewCanaryLease,
} from "./sql.js";

const LEASE_MS = 120_000;
const RENEW_MS = 20_000;
/** A run that kills its node must not go round all the others for ever. */
const MAX_TRIES = 3;
const LINK = "/canary";

class Schedule {
  private working: Promise<void> | undefined;
  private readonly stopping = new AbortController();
  private readonly suite: string;
  private readonly overdueKey: string;

  constructor(
    private readonly context: CanaryContext,
    private readonly kind: CanaryKind,
  ) {
    const { pack, live } = context.settings;
    this.suite = kind === "live" && live ? suiteOf(live) : pack ? basename(pack) : "demo";
    this.overdueKey = `canary-overdue:${kind}`;
  }

  /** Starts the run that is due, if no node has it, and pages if it is overdue. */
  async tick(line: string, next: Date): Promise<void> {
    const { context, kind, suite } = this;
    await context.db.transaction(async (tx) => {
      await advanceSchedule(tx, { kind, suite, line, next });
      const dueAt = await overdueSince(tx, kind, context.settings.overdue);
      if (!dueAt) return clearNotice(tx, this.overdueKey);
      const message = `The ${kind} canary was due at ${dueAt.toISOString()}, and has not finished.`;
      await raiseNotice(tx, context.alerts, { key: this.overdueKey, rule: "canary-overdue", message, link: LINK });
    });
    const lease = this.working ? undefined : await leaseCanaryRun(context.db, kind, randomUUID(), LEASE_MS);
    if (!lease) return;
    this.working = this.work(lease)
      .catch((err) => context.log.error({ err }, `the ${kind} canary could not be stored, and will be run again`))
      .finally(() => (this.working = undefined));
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.working;
  }

  private async work(lease: CanaryLease): Promise<void> {
    const { context, kind } = this;
    const renew = async (): Promise<void> => {
      // A store that is down for a moment has not given the run to anyone else.
      if (!(await renewCanaryLease(context.db, lease, LEASE_MS).catch(() => true)))
        throw new Error("the lease is lost");
    };
    const outcome = await holdLease({ renew, everyMs: RENEW_MS, stop: this.stopping.signal }, async (signal) => {
      const ended = await this.run(lease, signal).catch(
        (error): CanaryOutcome => ({
          stage: "setup",
          message: `Red at stage "setup": ${messageOf(error)}`,
          results: [],
        }),
      );
      return signal.aborted ? undefined : ended;
    });
    if (!outcome) return releaseCanaryLease(context.db, lease);

    await context.db.transaction(async (tx) => {
      if (!(await finishCanaryRun(tx, lease, outcome))) return;
      await clearNotice(tx, this.overdueKey);
      const key = `canary:${kind}`;
      if (!outcome.stage) return clearNotice(tx, key);
      await raiseNotice(tx, context.alerts, { key, rule: `canary-${kind}`, message: outcome.message, link: LINK });
    });
    context.log.info({ kind, stage: outcome.stage }, `the canary has finished. ${outcome.message}`);
  }

  private async run({ id, tries }: CanaryLease, signal: AbortSignal): Promise<CanaryOutcome> {
    if (tries > MAX_TRIES) throw new Error(`the run was begun ${MAX_TRIES} times, and each time its node fell silent`);
    if (this.kind === "live") return (await import("./nightly-live.js")).liveNight(this.context, id, signal);
    return (await import("./nightly-replay.js")).replayNight(this.context, signal);
  }
}

/** node-cron wakes a node on time. Polling finds what it never makes up, and runs whose node has died. */
const POLL_MS = 30_000;

/** False where the canary has no schedule. */
export function cronLineOf({ settings: canary, sourceSettings: sources, db }: CanaryContext): string | false {
  // A scratch database in one node's process is hidden from the others, and a Postgres store may have others.
  const canReplay = db.embedded || sources.some((source) => source.canary);
  return canary.schedule ?? (canReplay || canary.live || canary.pack ? NIGHTLY : false);
}

export async function startCanary(context: CanaryContext): Promise<Part> {
  const canary = context.settings;
  const line = cronLineOf(context);
  if (line === false) return { stop: async () => {} };

  const kinds: CanaryKind[] = canary.live ? ["replay", "live"] : ["replay"];
  const task = createTask(line, () => loop.wake(), { timezone: canary.timezone, suppressMissedWarning: true });
  await task.start();
  const schedules = kinds.map((kind) => new Schedule(context, kind));
  const loop = startLoop("the canary's schedule", context.log, POLL_MS, async () => {
    const next = task.getNextRun() as Date;
    for (const schedule of schedules) await schedule.tick(`${line} ${canary.timezone}`, next);
  });
  return {
    async stop() {
      await task.destroy();
      await loop.stop();
      await Promise.all(schedules.map((schedule) => schedule.stop()));
    },
  };
}
