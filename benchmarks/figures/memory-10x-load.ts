import { spell } from "../support/estimate.js";
import { compare, type Figure, scaled } from "../support/figure.js";
import { startHelpDesk } from "../support/help-desk.js";
import { peakMemoryMb } from "../support/processes.js";
import { Rig } from "../support/rig.js";

const RUNS = 1500;
const ROUNDS = 3;

export const memory10xLoad: Figure = {
  name: "memory-10x-load",
  target: { atMost: 1.5 },
  async measure(scale) {
    const rig = await Rig.start(startHelpDesk(), { nodes: 0 });
    const newNodeMeets = (runs: number): [string, () => Promise<number>] => [
      `backlog of ${spell(runs)} runs`,
      async () => {
        await rig.replaceNode();
        await rig.drain(runs);
        return peakMemoryMb(rig.node.pid);
      },
    ];
    const runs = scaled(RUNS, scale);
    return compare({
      unit: "MB at the peak",
      warmUps: 0,
      rounds: ROUNDS,
      subject: newNodeMeets(10 * runs),
      baseline: newNodeMeets(runs),
    });
  },
};
