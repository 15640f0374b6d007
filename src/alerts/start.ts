import { setMaxListeners } from "node:events";
import type { Loop } from "../lib/loop.js";
import { startLoop } from "../lib/loop.js";
import { announceDue } from "./announce.js";
import type { AlertsContext } from "./context.js";
import { deliverDue } from "./deliver.js";
import { queueDigests } from "./digest.js";
import type { Publish } from "./publish.js";
import { publishVerdicts } from "./publish.js";
import { pruneDeliveries } from "./sql/deliveries.js";

/** A node is woken for its own verdicts. It finds retries, reviews and a dead node's messages this often. */
const POLL_MS = 1000;
const SWEEP_MS = 2000;
const PRUNE_MS = 60_000;
const KEEP_DELIVERIES_MS = 30 * 24 * 3600_000;
/** How long requests in flight get to finish when the node stops. */
const STOP_GRACE_MS = 2000;

export interface Alerting extends Loop {
  /** Says that a silence has begun or ended. One that runs out, or that a node did not make, is found by the sweep. */
  onSilence(): void;
}

export function startAlerts(alerts: AlertsContext, publish?: Publish): Alerting {
  const { db, log } = alerts;
  const { receivers, giveUpAfter } = alerts.settings;
  const stopping = new AbortController();
  // Every request in flight listens to it.
  setMaxListeners(0, stopping.signal);

  // A loop for each receiver, so that one that hangs holds up no other.
  const senders = receivers.map((receiver) =>
    startLoop(`delivery to ${receiver.name}`, log, POLL_MS, () => deliverDue(alerts, receiver, stopping.signal)),
  );
  if (publish) senders.push(startLoop("publishing verdicts", log, POLL_MS, () => publishVerdicts(alerts, publish)));
  const wake = (): void => {
    for (const sender of senders) sender.wake();
  };

  const sweep = async (): Promise<boolean> => {
    const digested = await queueDigests(alerts);
    const queued = await announceDue(alerts);
    if (queued || digested) wake();
    return queued;
  };
  const names = receivers.map(({ name }) => name);
  const sweeper = receivers.length > 0 ? startLoop("announcing incidents", log, SWEEP_MS, sweep) : undefined;
  const loops = [
    ...senders,
    ...(sweeper ? [sweeper] : []),
    startLoop("pruning deliveries", log, PRUNE_MS, () => pruneDeliveries(db, KEEP_DELIVERIES_MS, names, giveUpAfter)),
  ];

  return {
    wake,
    onSilence: () => sweeper?.wake(),
    async stop() {
      const timer = setTimeout(() => stopping.abort(), STOP_GRACE_MS);
      await Promise.all(loops.map((loop) => loop.stop()));
      clearTimeout(timer);
    },
  };
}
