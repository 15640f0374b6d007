import { startApplication, startBank, startMonitor } from "../support/bank.js";
import { compare, type Figure, scaled } from "../support/figure.js";

const TURN_MS = 200;
const WARM_UPS = 20;
const ROUNDS = 30;

export const gateCallCost: Figure = {
  name: "gate-call-cost",
  target: { atMost: 4 },
  async measure(scale) {
    const bank = await startBank("logical", true);
    const node = await startMonitor(bank, true);
    const [ungated, gated] = await Promise.all([
      startApplication("three-writes", bank.url, node.url),
      startApplication("three-writes-gated", bank.url, node.url),
    ]);
    // The gate keeps the rules, and capture would share the two cores with what is measured.
    await gated(TURN_MS);
    await node.stop();
    return compare({
      unit: "ms a call",
      warmUps: scaled(WARM_UPS, scale),
      rounds: 2 + scaled(ROUNDS, scale),
      subject: ["gated by its contract", async () => 1000 / (await gated(TURN_MS))],
      baseline: ["ungated", async () => 1000 / (await ungated(TURN_MS))],
    });
  },
};
