import { setUpSource } from "../../dist/capture/setup.js";
import { startApplication, startBank } from "../support/bank.js";
import { compare, type Figure, scaled } from "../support/figure.js";

const SETTLE_MS = 50;
const TURN_MS = 200;
const WARM_UPS = 4;
const ROUNDS = 34;

export const gateBystanderSpeed: Figure = {
  name: "gate-bystander-speed",
  target: { atLeast: 0.93 },
  async measure(scale) {
    // One server and one process for both sides, since two of either differ by more than the gate costs.
    const { url } = await startBank("logical");
    const run = await startApplication("plain", url);
    const turn = (gate: boolean) => async (): Promise<number> => {
      await setUpSource({ name: "main", url, gate });
      await run(SETTLE_MS);
      return run(TURN_MS);
    };
    return compare({
      unit: "transactions/s",
      warmUps: scaled(WARM_UPS, scale),
      rounds: 2 + scaled(ROUNDS, scale),
      subject: ["with the gate installed, and not used", turn(true)],
      baseline: ["with no gate", turn(false)],
    });
  },
};
