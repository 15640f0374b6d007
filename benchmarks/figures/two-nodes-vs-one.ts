import { type Figure, ratio, spread, takeTurns } from "../support/figure.js";
import { Rig } from "../support/rig.js";

const RUNS = 3000;
const ROUNDS = 3;

export const twoNodesVsOne: Figure = {
  name: "two-nodes-vs-one",
  target: { atLeast: 0.9 },
  async measure(scale) {
    const runs = Math.ceil(RUNS * scale);
    const [single, pair] = await Promise.all([Rig.start(), Rig.start({ nodes: 2 })]);
    // Each node gets the same warm-up, so that neither side pays more for compiling.
    await single.drain(runs);
    await pair.drain(2 * runs);
    const perCpuSecond = (rig: Rig) => async (): Promise<number> => {
      const { nodes, store, watched } = (await rig.drain(runs)).cpuMsPerRun;
      return 1000 / (nodes + store + watched);
    };
    const { one, two } = await takeTurns(ROUNDS, { one: perCpuSecond(single), two: perCpuSecond(pair) });
    return {
      value: ratio(two, one),
      details: [`two nodes: ${spread(two)} runs a CPU-second`, `one node: ${spread(one)} runs a CPU-second`],
    };
  },
};
