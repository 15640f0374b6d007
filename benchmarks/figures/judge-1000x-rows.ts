import { type Figure, ratio, spread, takeTurns, whole } from "../support/figure.js";
import { USUAL_ROWS } from "../support/help-desk.js";
import { Rig } from "../support/rig.js";

const RUNS = 2500;
const ROUNDS = 3;

export const judge1000xRows: Figure = {
  name: "judge-1000x-rows",
  target: { atMost: 1.2 },
  async measure(scale) {
    const runs = Math.ceil(RUNS * scale);
    const rows = Math.ceil(USUAL_ROWS * scale);
    const [usualRig, largeRig] = await Promise.all([Rig.start({ rows }), Rig.start({ rows: 1000 * rows })]);
    const msPerVerdict = (rig: Rig) => async (): Promise<number> => 1000 / (await rig.drain(runs)).runsPerSecond;
    for (const rig of [usualRig, largeRig]) await rig.drain(runs);
    const { usual, large } = await takeTurns(ROUNDS, { usual: msPerVerdict(usualRig), large: msPerVerdict(largeRig) });
    return {
      value: ratio(large, usual),
      details: [
        `${whole(1000 * rows)} rows a table: ${spread(large, 2)} ms a verdict`,
        `${whole(rows)} rows a table: ${spread(usual, 2)} ms a verdict`,
      ],
    };
  },
};
