// Draws a random sample of the runs that nothing flagged, and estimates from its reviews how many of them are wrong.
import { hash } from "node:crypto";
import { z } from "zod";
import { Time } from "../lib/time.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import { isSuspicion } from "../model/suspect.js";
import type { VerdictEvent } from "../model/verdict.js";
import { SPOT_CHECK } from "../runs/sql/lists.js";
import type { Sql } from "../store/db.js";
import type { SpotCheckSettings } from "./settings.js";

const ESTIMATE_DAYS = 30;
const REVIEWS_NEEDED = 20;
/** Of the normal distribution, for an interval of 95%. */
const Z = 1.96;

/** A number from 0 up to 1 that is the run's own, so that judging it again is no second ticket in the draw. */
const lotOf = (runId: string): number => hash("sha256", `spot check ${runId}`, "buffer").readUIntBE(0, 6) / 2 ** 48;

function isUnflagged({ scope, previous, rejudged, verdict: { verdict, findings } }: VerdictEvent): boolean {
  const isFirst = scope === PRODUCTION && previous === "pending" && !rejudged;
  return isFirst && (verdict === "pass" || verdict === "unchecked") && !findings.some(isSuspicion);
}

/** Works in the transaction that stores the verdicts. Each run that is drawn keeps the inverse of its chance. */
export async function drawSpotChecks(
  tx: Sql,
  { share, perDay }: SpotCheckSettings,
  events: VerdictEvent[],
): Promise<void> {
  const entrants = events.filter((event) => isUnflagged(event) && lotOf(event.runId) < share);
  if (entrants.length === 0) return;
  // The weights of a day's draws add up to about the number of that day's runs, which would be costly to count.
  const [lately] = await tx.query<{ runs: number | null }>(
    `SELECT sum(spot_weight) AS runs FROM runs WHERE scope = $1 AND spot_weight IS NOT NULL AND judged_at > now() - interval '1 day'
       AND started_at > now() - interval '${ESTIMATE_DAYS} days'`,
    [PRODUCTION],
  );
  let runsOfDay = lately?.runs ?? 0;
  const drawn: { pk: number; weight: number }[] = [];
  for (const { runId, runPk } of entrants) {
    const chance = Math.min(share, perDay / runsOfDay);
    if (lotOf(runId) >= chance) continue;
    drawn.push({ pk: runPk, weight: 1 / chance });
    runsOfDay += 1 / chance;
  }
  if (drawn.length === 0) return;
  await tx.query(
    `UPDATE runs SET spot_weight = weight FROM json_to_recordset($1::text::json) AS drawn(pk bigint, weight float8)
     WHERE runs.pk = drawn.pk AND spot_weight IS NULL`,
    [JSON.stringify(drawn)],
  );
}

const Estimate = z.object({ share: z.number(), low: z.number(), high: z.number() });
type Estimate = z.infer<typeof Estimate>;

export const SpotChecks = z.object({
  days: z.number().describe("How far back the reviews are counted"),
  from: Time.describe("Runs that started from this time on are counted"),
  waiting: z.number().describe("Spot checks of any age that nobody has reviewed"),
  reviewed: z.number(),
  wrong: z.number(),
  reviewsNeeded: z.number(),
  missed: Estimate.nullable().describe(
    "The share of unflagged runs that are wrong, with its 95% interval. Null with too few reviews",
  ),
});
export type SpotChecks = z.infer<typeof SpotChecks>;

interface Reviewed {
  weight: number;
  wrong: boolean;
}

/** The weighted share, in a Wilson interval at Kish's effective sample size. It is never empty, even with no wrong run. */
export function estimateOf(reviews: Reviewed[]): Estimate {
  const sum = (term: (review: Reviewed) => number): number => reviews.reduce((total, one) => total + term(one), 0);
  const total = sum(({ weight }) => weight);
  const share = sum(({ weight, wrong }) => (wrong ? weight : 0)) / total;
  const size = total ** 2 / sum(({ weight }) => weight ** 2);
  const pull = Z ** 2 / size;
  const centre = (share + pull / 2) / (1 + pull);
  const margin = (Z * Math.sqrt((share * (1 - share) + pull / 4) / size)) / (1 + pull);
  return { share, low: share === 0 ? 0 : centre - margin, high: share === 1 ? 1 : centre + margin };
}

export async function readSpotChecks(sql: Sql, scope: Scope): Promise<SpotChecks> {
  const from = new Date(Date.now() - ESTIMATE_DAYS * 86_400_000);
  const drawn = `FROM runs WHERE scope = $1 AND ${SPOT_CHECK} AND merged_into IS NULL`;
  const [waiting] = await sql.query<{ count: number }>(`SELECT count(*) ${drawn} AND review IS NULL`, [scope]);
  const reviews = await sql.query<Reviewed>(
    `SELECT spot_weight AS weight, review <> 'false_alarm' AS wrong ${drawn}
       AND review IS NOT NULL AND started_at >= $2`,
    [scope, from],
  );
  return {
    days: ESTIMATE_DAYS,
    from: from.toISOString(),
    waiting: waiting?.count ?? 0,
    reviewed: reviews.length,
    wrong: reviews.filter(({ wrong }) => wrong).length,
    reviewsNeeded: REVIEWS_NEEDED,
    missed: reviews.length < REVIEWS_NEEDED ? null : estimateOf(reviews),
  };
}
