import { sum } from "../support/estimate.js";
import { compare, type Figure, scaled } from "../support/figure.js";
import { startHelpDesk } from "../support/help-desk.js";
import { Rig } from "../support/rig.js";

const RUNS = 2000;
const ROUNDS = 6;

export const twoNodesVsOne: Figure = {
  name: "two-nodes-vs-one",
  target: { atLeast: 0.9 },
  async measure(scale) {
    const [single, pair] = await Promise.all([Rig.start(startHelpDesk()), Rig.start(startHelpDesk(), { nodes: 2 })]);
    const turn = (rig: Rig) => async (): Promise<number> => {
      const { runs, cpuMs } = await rig.drain(scaled(RUNS, scale));
      return (1000 * runs) / sum(Object.values(cpuMs));
    };
    // With this, each node gets the same warm-up, so that neither side pays more for compiling.
    await turn(pair)();
    return compare({
      unit: "runs a CPU-second",
      rounds: ROUNDS,
      subject: ["two nodes", turn(pair)],
      baseline: ["one node", turn(single)],
    });
  },
};
