import { folderWith } from "../../test/support/cli.js";
import { BANK_RULES, startApplication, startBank } from "../support/bank.js";
import { type Figure, ratio, spread, takeTurns } from "../support/figure.js";
import { startNode } from "../support/rig.js";
import { startServer } from "../support/server.js";

const WARM_UP_MS = 4000;
const TURN_MS = 250;
const ROUNDS = 30;

export const gateCallCost: Figure = {
  name: "gate-call-cost",
  target: { atMost: 4 },
  async measure(scale) {
    const [bank, store] = await Promise.all([startBank("logical", true), startServer("replica")]);
    const sources = [{ name: "main", url: bank.url, gate: true }];
    const node = await startNode({ storeUrl: store.url, sources, rules: folderWith({ "bank.yaml": BANK_RULES }) });
    const [ungated, gated] = await Promise.all([
      startApplication("three-writes", bank.url, node.url),
      startApplication("three-writes-gated", bank.url, node.url),
    ]);
    // The gate keeps the rules, and capture would share the two cores with what is measured.
    await gated(TURN_MS);
    await node.stop();
    for (const run of [ungated, gated]) await run(WARM_UP_MS * scale);
    const ms = await takeTurns(Math.ceil(ROUNDS * scale), {
      ungated: async () => 1000 / (await ungated(TURN_MS)),
      gated: async () => 1000 / (await gated(TURN_MS)),
    });
    return {
      value: ratio(ms.gated, ms.ungated),
      details: [
        `ungated: ${spread(ms.ungated, 2)} ms a call`,
        `gated by its contract: ${spread(ms.gated, 2)} ms a call`,
      ],
    };
  },
};
