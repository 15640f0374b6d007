import { sum } from "../support/estimate.js";
import { compare, type Figure } from "../support/figure.js";
import { startHelpDesk } from "../support/help-desk.js";
import { Rig } from "../support/rig.js";

const TURN_SECONDS = 1.5;
const ROUNDS = 6;

export const twoNodesVsOne: Figure = {
  name: "two-nodes-vs-one",
  target: { atLeast: 0.9 },
  async measure(scale) {
    const [single, pair] = await Promise.all([Rig.start(startHelpDesk()), Rig.start(startHelpDesk(), { nodes: 2 })]);
    const runs = await single.runsFor(TURN_SECONDS, scale);
    const turn = (rig: Rig) => async (): Promise<number> => {
      const { cpuMs } = await rig.drain(runs);
      return (1000 * runs) / sum(Object.values(cpuMs));
    };
    // With this, each node gets the same warm-up, so that neither side pays more for compiling.
    await pair.drain(2 * sum(single.drained.map(({ runs }) => runs)) + runs);
    return compare({
      unit: "runs a CPU-second",
      rounds: ROUNDS,
      subject: ["two nodes", turn(pair)],
      baseline: ["one node", turn(single)],
    });
  },
};
