import { setTimeout as sleep } from "node:timers/promises";
import { startReceiver } from "../../test/support/receiver.js";
import { later } from "../support/clean-up.js";
import { quantile, quantileOf, spell } from "../support/estimate.js";
import { type Figure, scaled } from "../support/figure.js";
import { startHelpDesk, USUAL_ROWS } from "../support/help-desk.js";
import { prepareLoad } from "../support/load.js";
import { Rig, rateOf } from "../support/rig.js";
import { until } from "../support/time.js";

const BACKLOG_SECONDS = 5;
const SECONDS = 20;
const STRETCHES = 4;
const REQUESTS_PER_SECOND = 40;

export const alertP99Ms: Figure = {
  name: "alert-p99-ms",
  target: { atMost: 250 },
  async measure(scale) {
    const alertedAt = new Map<string, number>();
    const receiver = await startReceiver(({ body }) => {
      if (body.type === "run.failed") alertedAt.set(body.data.run.id, performance.now());
      return 200;
    });
    later(receiver.stop);
    const receivers = [{ name: "benchmark", type: "webhook", url: receiver.url, perRun: true }];
    const rig = await Rig.start(startHelpDesk(), { settings: { alerts: { receivers } } });
    const top = rateOf(await rig.drain(await rig.runsFor(BACKLOG_SECONDS, scale)));

    const rate = top / 2;
    const runs = scaled(rate * SECONDS, scale);
    const perParcel = Math.ceil(rate / REQUESTS_PER_SECOND);
    const parcels = await prepareLoad(runs, USUAL_ROWS, perParcel);
    const endedAt = new Map<string, number>();
    const playing: Promise<void>[] = [];
    const startMs = performance.now();
    // No run waits for an earlier one, so a slow monitor cannot slow its own load.
    for (const [index, parcel] of parcels.entries()) {
      await sleep(Math.max(0, startMs + (1000 * index * perParcel) / rate - performance.now()));
      const play = async (): Promise<void> => {
        await rig.watched.play(parcel, { durable: true });
        for (const [id, verdict] of parcel.verdicts) if (verdict === "fail") endedAt.set(id, performance.now());
        await rig.node.sendSpans(parcel.spans);
      };
      playing.push(play());
    }
    await Promise.all(playing);
    const played = (1000 * runs) / (performance.now() - startMs);
    await until("every alert", () => [...endedAt.keys()].every((id) => alertedAt.has(id)));
    await rig.untilJudged(parcels);

    const delays = [...endedAt].map(([id, atMs]) => (alertedAt.get(id) as number) - atMs);
    const length = Math.ceil(delays.length / STRETCHES);
    const stretches = Array.from({ length: STRETCHES }, (_, at) => delays.slice(at * length, (at + 1) * length));
    return {
      ...quantileOf(stretches, 0.99),
      details: [
        `top load: ${spell(top)} runs/s; played: ${spell(played)} runs/s`,
        `${delays.length} alerts: median ${spell(quantile(delays, 0.5))} ms, slowest ${spell(quantile(delays, 1))} ms`,
      ],
    };
  },
};
