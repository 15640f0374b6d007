import { type Figure, whole } from "../support/figure.js";
import { peakMemoryMb } from "../support/processes.js";
import { type Node, Rig } from "../support/rig.js";

const RUNS = 3000;

/** The peak resident memory of a new node that meets a backlog. */
async function peakMb(runs: number): Promise<number> {
  const rig = await Rig.start();
  await rig.drain(runs);
  return peakMemoryMb((rig.nodes[0] as Node).pid);
}

export const memory10xLoad: Figure = {
  name: "memory-10x-load",
  target: { atMost: 1.5 },
  async measure(scale) {
    const runs = Math.ceil(RUNS * scale);
    const usual = await peakMb(runs);
    const large = await peakMb(10 * runs);
    return {
      value: large / usual,
      details: [
        `backlog of ${whole(10 * runs)} runs: ${whole(large)} MB`,
        `backlog of ${whole(runs)} runs: ${whole(usual)} MB`,
      ],
    };
  },
};
