import { compare, type Figure, scaled, withNotes } from "../support/figure.js";
import { prepareFloor } from "../support/floor.js";
import { startHelpDesk } from "../support/help-desk.js";
import { cpuLineOf, Rig, rateOf } from "../support/rig.js";

const TURN_SECONDS = 3;
const FLOOR_RUNS = 5000;
const ROUNDS = 5;

export const pipelineVsStoreFloor: Figure = {
  name: "pipeline-vs-store-floor",
  target: { atLeast: 0.25 },
  async measure(scale) {
    const rig = await Rig.start(startHelpDesk());
    const floor = await prepareFloor(rig.store.db, scaled(FLOOR_RUNS, scale));
    const runs = await rig.runsFor(TURN_SECONDS, scale);
    const measured = await compare({
      unit: "runs/s",
      rounds: ROUNDS,
      subject: ["pipeline", () => rig.drain(runs).then(rateOf)],
      baseline: ["bare inserts, two writers", () => floor(2)],
      others: [["bare inserts, one writer", () => floor(1)]],
    });
    return withNotes(measured, `backlogs of ${runs} runs`, cpuLineOf(rig.drained.slice(-ROUNDS)));
  },
};
