import { AuditSettings } from "../../dist/audit/settings.js";
import { expireSome } from "../../dist/retention/expire.js";
import { connectStore } from "../../dist/store/db.js";
import { later } from "../support/clean-up.js";
import { ratioOf } from "../support/estimate.js";
import { type Figure, lineOf, takeTurns } from "../support/figure.js";
import { startHelpDesk } from "../support/help-desk.js";
import { Rig, rateOf } from "../support/rig.js";
import { secondsOf } from "../support/time.js";

const TURN_SECONDS = 2;
const ROUNDS = 3;
const { retention } = AuditSettings.parse({ retention: { runs: "30d" } });
/** Late enough for the whole of today to be due. */
const LATER_MS = 32 * 86_400_000;

export const expiryVsIngest: Figure = {
  name: "expiry-vs-ingest",
  target: { atLeast: 10 },
  async measure(scale) {
    const rig = await Rig.start(startHelpDesk());
    const runs = await rig.runsFor(TURN_SECONDS, scale);
    const db = connectStore(rig.store.url);
    later(() => db.close());

    async function round(): Promise<Record<"ingest" | "expiry" | "vacuumed", number>> {
      const ingest = rateOf(await rig.drain(runs));
      await rig.untilSealed();
      const seconds = await secondsOf(async () => {
        while (await expireSome(db, retention, Date.now() + LATER_MS));
      });
      const left = await db.query(
        "SELECT FROM runs UNION ALL SELECT FROM audit_entries WHERE kind = 'verdict' AND payload IS NOT NULL LIMIT 1",
      );
      if (left.length > 0) throw new Error("expiry has left runs or their evidence");
      const vacuumSeconds = await secondsOf(() => db.script("VACUUM"));
      return { ingest, expiry: runs / seconds, vacuumed: runs / (seconds + vacuumSeconds) };
    }
    await round();
    const { rounds } = await takeTurns(ROUNDS, { rounds: round });
    const [ingest = [], expiry = [], vacuumed = []] = (["ingest", "expiry", "vacuumed"] as const).map((side) =>
      rounds.map((rates) => rates[side]),
    );
    return {
      ...ratioOf(expiry, ingest),
      details: [
        lineOf("removed", "runs/s", expiry),
        lineOf("taken in", "runs/s", ingest),
        lineOf("removed, counting the VACUUM that frees their space", "runs/s", vacuumed, ingest),
      ],
    };
  },
};
