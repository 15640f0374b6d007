import { spell, sum } from "../support/estimate.js";
import { compare, type Figure, scaled, withNotes } from "../support/figure.js";
import { startHelpDesk } from "../support/help-desk.js";
import { cpuLineOf, type Drained, Rig, rateOf } from "../support/rig.js";
import { withCaptureHeld } from "../support/slot.js";
import { type Business, startThinkingBox } from "../support/thinkingbox.js";
import { until } from "../support/time.js";

/** No business has more recorded runs. */
const RUNS_AT_HAND = 1100;
const WARM_UP_RUNS = 80;
const TURN_SECONDS = 2;
const ROUNDS = 3;
const SIMPLE_SECONDS = 3;

const overall = (some: Drained[]): number =>
  sum(some.map(({ runs }) => runs)) / sum(some.map(({ seconds }) => seconds));

export const pipelineRealRules: Figure = {
  name: "pipeline-real-rules",
  target: { atLeast: 0.33 },
  async measure(scale) {
    const [real, simple] = await Promise.all([
      Rig.start(startThinkingBox(scaled(RUNS_AT_HAND, scale))),
      Rig.start(startHelpDesk()),
    ]);
    const { server, businesses, pointRulesAt } = real.watched;
    const turns: (Drained & { business: Business; otherRows: number })[] = [];

    async function drain(business: Business, runs: number): Promise<void> {
      const inForce = async (): Promise<boolean> =>
        (await real.node.get<{ version: string }>("rules?days=1")).version === business.rules.version;
      const parcels = await withCaptureHeld(server, async () => {
        pointRulesAt(business);
        const committed = await business.commit(runs);
        await until(`the rules of ${business.name} to come into force`, inForce, 100);
        return committed;
      });
      const { result, rows } = await business.traffic(() => real.judge(parcels));
      turns.push({ ...result, business, otherRows: rows });
    }
    async function round(runs: number): Promise<number> {
      for (const business of businesses) await drain(business, runs);
      return overall(turns.slice(-businesses.length));
    }

    const simpleRuns = await simple.runsFor(SIMPLE_SECONDS, scale);
    const runs = scaled(TURN_SECONDS * (await round(scaled(WARM_UP_RUNS, scale))), scale);
    const measured = await compare({
      unit: "runs/s",
      warmUps: 0,
      rounds: ROUNDS,
      subject: ["ThinkingBox's runs and rules", () => round(runs)],
      baseline: ["the simple pipeline", () => simple.drain(simpleRuns).then(rateOf)],
    });
    const timed = turns.slice(businesses.length);
    const each = businesses.map(
      (one) => `${one.name} ${spell(overall(timed.filter(({ business }) => business === one)))}`,
    );
    const otherRate = sum(timed.map(({ otherRows }) => otherRows)) / sum(timed.map(({ seconds }) => seconds));
    return withNotes(
      measured,
      `runs/s, in backlogs of ${runs}: ${each.join(", ")}`,
      `other traffic: ${spell(otherRate)} rows/s; all ${sum(turns.map((turn) => turn.runs))} verdicts are the offline judge's`,
      cpuLineOf(timed),
    );
  },
};
