// One node's part in running one kind of canary once each time that it is due.
import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { clearNotice, raiseNotice } from "../../alerts/record.js";
import { messageOf } from "../../model/errors.js";
import type { Monitor } from "../../service/monitor.js";
import {
  advanceSchedule,
  type CanaryLease,
  type CanaryOutcome,
  finishCanaryRun,
  leaseCanaryRun,
  overdueSince,
  releaseCanaryLease,
  renewCanaryLease,
} from "../../store/canary-schedule.js";
import type { CanaryKind } from "../history/schema.js";

const LEASE_MS = 120_000;
const RENEW_MS = 20_000;
/** A run that kills its node must not go round all the others for ever. */
const MAX_TRIES = 3;
const LINK = "/canary";

export class Duty {
  private working: Promise<void> | undefined;
  private readonly stopping = new AbortController();
  private readonly suite: string;
  private readonly overdueKey: string;

  constructor(
    private readonly monitor: Monitor,
    private readonly kind: CanaryKind,
  ) {
    const { pack, live } = monitor.settings.canary;
    this.suite = kind === "live" && live ? live.name : pack ? basename(pack) : "demo";
    this.overdueKey = `canary-overdue:${kind}`;
  }

  /** Starts the run that is due, if no node has it, and pages if it is overdue. */
  async attend(line: string, next: Date): Promise<void> {
    const { monitor, kind, suite } = this;
    await monitor.db.transaction(async (tx) => {
      await advanceSchedule(tx, { kind, suite, line, next });
      const dueAt = await overdueSince(tx, kind, monitor.settings.canary.overdue);
      if (!dueAt) return clearNotice(tx, monitor, this.overdueKey);
      const message = `The ${kind} canary was due at ${dueAt.toISOString()}, and has not finished.`;
      await raiseNotice(tx, monitor, { key: this.overdueKey, rule: "canary-overdue", message, link: LINK });
    });
    const lease = this.working ? undefined : await leaseCanaryRun(monitor.db, kind, randomUUID(), LEASE_MS);
    if (!lease) return;
    this.working = this.work(lease)
      .catch((err) => monitor.log.error({ err }, `the ${kind} canary could not be stored, and will be run again`))
      .finally(() => (this.working = undefined));
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.working;
  }

  private async work(lease: CanaryLease): Promise<void> {
    const { monitor, kind } = this;
    const lost = new AbortController();
    const signal = AbortSignal.any([this.stopping.signal, lost.signal]);
    // A store that is down for a moment has not given the run to anyone else.
    const renew = async () => (await renewCanaryLease(monitor.db, lease, LEASE_MS).catch(() => true)) || lost.abort();
    const renewing = setInterval(renew, RENEW_MS);
    const outcome = await this.run(lease, signal).catch(
      (error): CanaryOutcome => ({ stage: "setup", message: `Red at stage "setup": ${messageOf(error)}`, results: [] }),
    );
    clearInterval(renewing);
    if (signal.aborted) return releaseCanaryLease(monitor.db, lease);

    await monitor.db.transaction(async (tx) => {
      if (!(await finishCanaryRun(tx, lease, outcome))) return;
      await clearNotice(tx, monitor, this.overdueKey);
      const key = `canary:${kind}`;
      if (!outcome.stage) return clearNotice(tx, monitor, key);
      await raiseNotice(tx, monitor, { key, rule: `canary-${kind}`, message: outcome.message, link: LINK });
    });
    monitor.log.info({ kind, stage: outcome.stage }, `the canary has finished. ${outcome.message}`);
  }

  private async run({ id, tries }: CanaryLease, signal: AbortSignal): Promise<CanaryOutcome> {
    if (tries > MAX_TRIES) throw new Error(`the run was begun ${MAX_TRIES} times, and each time its node fell silent`);
    if (this.kind === "live") return (await import("./live-night.js")).liveNight(this.monitor, id, signal);
    return (await import("./replay-night.js")).replayNight(this.monitor, signal);
  }
}
