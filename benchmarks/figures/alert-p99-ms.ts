import { setTimeout as sleep } from "node:timers/promises";
import { startReceiver } from "../../test/support/receiver.js";
import { type Figure, later, median, quantile, whole } from "../support/figure.js";
import { type Node, Rig, sendSpans, until } from "../support/rig.js";

const BACKLOG_RUNS = 5000;
const SECONDS = 20;
const REQUESTS_PER_SECOND = 40;

export const alertP99Ms: Figure = {
  name: "alert-p99-ms",
  target: { atMost: 500 },
  async measure(scale) {
    const alertedAt = new Map<string, number>();
    const receiver = await startReceiver(({ body }) => {
      if (body.type === "run.failed") alertedAt.set(body.data.run.id, performance.now());
      return 200;
    });
    later(receiver.stop);
    const receivers = [{ name: "benchmark", type: "webhook", url: receiver.url, perRun: true }];
    const rig = await Rig.start({ settings: { alerts: { receivers } } });
    await rig.drain(Math.ceil(BACKLOG_RUNS * scale));
    const top = (await rig.drain(Math.ceil(BACKLOG_RUNS * scale))).runsPerSecond;

    const rate = top / 2;
    const perParcel = Math.ceil(rate / REQUESTS_PER_SECOND);
    const parcels = await rig.prepare(Math.ceil(rate * SECONDS * scale), perParcel);
    const endedAt = new Map<string, number>();
    const playing: Promise<void>[] = [];
    const startMs = performance.now();
    // No run waits for an earlier one, so a slow monitor cannot slow its own load.
    for (const [index, { writes, spans, wrongIds }] of parcels.entries()) {
      await sleep(Math.max(0, startMs + (1000 * index * perParcel) / rate - performance.now()));
      const play = async (): Promise<void> => {
        await rig.desk.play(writes, { durable: true });
        for (const id of wrongIds) endedAt.set(id, performance.now());
        await sendSpans(rig.nodes[0] as Node, spans);
      };
      playing.push(play());
    }
    await Promise.all(playing);
    const achieved = (1000 * parcels.reduce((sum, { runs }) => sum + runs, 0)) / (performance.now() - startMs);
    await rig.judged();
    await until("every alert", () => [...endedAt.keys()].every((id) => alertedAt.has(id)));

    const delays = [...endedAt].map(([id, atMs]) => (alertedAt.get(id) as number) - atMs);
    return {
      value: quantile(delays, 0.99),
      details: [
        `top load: ${whole(top)} runs/s; played: ${whole(achieved)} runs/s`,
        `${whole(delays.length)} alerts: median ${whole(median(delays))} ms, slowest ${whole(Math.max(...delays))} ms`,
      ],
    };
  },
};
