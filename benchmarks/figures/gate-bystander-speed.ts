import { setUpSource } from "../../dist/capture/setup.js";
import { startApplication, startBank } from "../support/bank.js";
import { type Figure, ratio, spread, takeTurns } from "../support/figure.js";

const WARM_UP_MS = 2000;
const SETTLE_MS = 50;
const TURN_MS = 250;
const ROUNDS = 40;

export const gateBystanderSpeed: Figure = {
  name: "gate-bystander-speed",
  target: { atLeast: 0.93 },
  async measure(scale) {
    // One server and one process for both sides, since two of either differ by more than the gate costs.
    const { url } = await startBank("logical");
    const run = await startApplication("plain", url);
    await run(WARM_UP_MS * scale);
    async function turn(gate: boolean): Promise<number> {
      await setUpSource({ name: "main", url, gate });
      await run(SETTLE_MS);
      return run(TURN_MS);
    }
    const { without, installed } = await takeTurns(Math.ceil(ROUNDS * scale), {
      without: () => turn(false),
      installed: () => turn(true),
    });
    return {
      value: ratio(installed, without),
      details: [
        `with no gate: ${spread(without)} transactions/s`,
        `with the gate installed, and not used: ${spread(installed)} transactions/s`,
      ],
    };
  },
};
