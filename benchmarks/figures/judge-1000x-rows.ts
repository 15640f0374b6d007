import { spell } from "../support/estimate.js";
import { compare, type Figure, scaled, withNotes } from "../support/figure.js";
import { startHelpDesk, USUAL_ROWS } from "../support/help-desk.js";
import { Rig, rateOf } from "../support/rig.js";

const TURN_SECONDS = 1.5;
const ROUNDS = 6;

export const judge1000xRows: Figure = {
  name: "judge-1000x-rows",
  target: { atMost: 1.2 },
  async measure(scale) {
    const rows = scaled(USUAL_ROWS, scale);
    const rigOf = (rows: number): Promise<Rig> => Rig.start(startHelpDesk({ rows, rules: "parcels.yaml" }));
    const [usual, large] = await Promise.all([rigOf(rows), rigOf(1000 * rows)]);
    const [runs] = [await usual.runsFor(TURN_SECONDS, scale), await large.runsFor(TURN_SECONDS, scale)];
    const turn = (rig: Rig) => async (): Promise<number> => 1000 / rateOf(await rig.drain(runs));
    const indexed = await compare({
      unit: "ms a verdict",
      warmUps: 0,
      rounds: ROUNDS,
      subject: [`${spell(1000 * rows)} rows a table`, turn(large)],
      baseline: [`${spell(rows)} rows a table`, turn(usual)],
    });
    await large.watched.server.db.script("DROP INDEX parcels_by_customer, scans_by_code");
    return withNotes(indexed, `large, with no index for the lookups: ${spell(await turn(large)())} ms a verdict, once`);
  },
};
