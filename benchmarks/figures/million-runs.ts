import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { CLI } from "../../test/support/cli.js";
import { quantile, quantileOf, spell } from "../support/estimate.js";
import type { Figure } from "../support/figure.js";
import { DAYS, type LargeStore, REAL_RUNS, startLargeStore } from "../support/large-store.js";
import { peakMemoryMb } from "../support/processes.js";
import type { Rig } from "../support/rig.js";
import { secondsOf } from "../support/time.js";

const RUNS = 1_000_000;
const ROUNDS = 5;

/** By page, the requests that it makes. Where one names a run, a row or a time, each round names another. */
async function requestsOf({ rig, copies }: LargeStore): Promise<Record<string, (round: number) => string[]>> {
  const firstOf = async (path: string): Promise<string> =>
    (await rig.node.get<{ items: { id: string }[] }>(path)).items[0]?.id as string;
  // Tickets are numbered on from those of any figure that was measured before.
  const [wrong] = await rig.store.db.query<{ ticket: number }>(
    "SELECT min(split_part(id, '-', 2)::int) AS ticket FROM real.runs WHERE verdict = 'fail'",
  );
  const ticket = wrong?.ticket as number;
  const run = (round: number): string => `${1 + Math.floor((round * (copies - 1)) / ROUNDS)}-ticket-${ticket}`;
  const row = (round: number): string => encodeURIComponent(`{"id":${ticket + round}}`);
  const before = (round: number): string => new Date(Date.now() - (round * DAYS * 86_400_000) / ROUNDS).toISOString();
  const [incident, entry] = [await firstOf("incidents"), await firstOf("audit/entries?kind=verdict")];
  const { version } = await rig.node.get<{ version: string }>("rules?days=1");
  const rule = "priority-follows-tier";
  return {
    "every page": () => ["session", "overview?range=1h", "approvals?limit=1", "pipeline", "sources"],
    "get started": () => ["first-run"],
    overview: () => [
      ...["24h", "7d", "30d"].map((range) => `overview?range=${range}`),
      ...["incidents?state=open", "receivers", "checks?days=1"],
      ...["called=update_ticket", "called=a_rare_tool"].map((filter) => `runs?verdict=judged&${filter}`),
      ...["verdict=unjudged", `silent=true&review=standing&failing=true&rule=${rule}`].map(
        (filter) => `runs?${filter}`,
      ),
    ],
    queue: (round) => [
      ...["run-filters", "runs", "runs?review=any", "runs?review=open&spotCheck=true"],
      ...["", `&rule=${rule}`, "&agent=support", "&tool=update_ticket", "&q=priority", `&to=${before(round)}`].map(
        (filter) => `runs?review=open${filter}`,
      ),
      `runs?q=${run(round)}`,
    ],
    run: (round) => [`runs/${run(round)}`, `incidents?run=${run(round)}`, `rule-versions/${version}`],
    "row history": (round) => [`row-history?table=refunds&key=${row(round)}`],
    rules: () => [...[1, 30, 365].map((days) => `rules?days=${days}`), `runs?rule=${rule}&review=any&limit=5`],
    checks: () => ["checks?days=30"],
    tools: () => ["tool-report?days=30", "tool-report?days=90"],
    incidents: () => [
      "incidents",
      ...["", "/runs", "/deliveries", "/outcomes"].map((part) => `incidents/${incident}${part}`),
    ],
    audit: (round) => [
      ...["", "?kind=verdict", `?run=${run(round)}`, `/${entry}`].map((rest) => `audit/entries${rest}`),
      "audit/status",
    ],
    canary: () => ["canary/runs?limit=1", "canary/trend?limit=60", "canary/grid"],
    "approvals, silences and tokens": () => ["approvals", "silences", "receivers", "tokens"],
  };
}

/** These lists must have something in them, or their speed would say nothing. */
const FILLED = /^(runs\?(review=open(?!&spot)|q=)|row-history|incidents(\?|\/\d+\/runs)|audit\/entries(\?|$))/;

function checkFound(path: string, reply: unknown): void {
  if (FILLED.test(path) && !(reply as { items?: unknown[] }).items?.length) throw new Error(`${path} found nothing`);
}

async function verify({ store, dataDir }: Rig, runs: number): Promise<string> {
  let peakMb = 0;
  const seconds = await secondsOf(async () => {
    const args = [CLI, "audit", "verify", "--store-url", store.url, "--data-dir", dataDir];
    const verifying = promisify(execFile)(process.execPath, args);
    while ((await Promise.race([verifying, sleep(50)])) === undefined) {
      peakMb = peakMemoryMb(verifying.child.pid as number) || peakMb;
    }
  });
  return `audit verify, ${spell(runs)} runs: ${spell(seconds)} s, peak ${spell(peakMb)} MB`;
}

/** Waits for what a node does in the background with runs that it did not store itself. */
async function settle(rig: Rig): Promise<void> {
  await rig.untilSealed();
  const stale = "SELECT FROM stale_slices WHERE from_at < (SELECT closed_before FROM rollup_horizon) LIMIT 1";
  while ((await rig.store.db.query(stale)).length > 0) await sleep(500);
  await rig.store.db.script("VACUUM ANALYZE");
}

export const millionRuns: Figure = {
  name: "million-runs",
  target: { atMost: 300 },
  async measure(scale) {
    const store = await startLargeStore(RUNS * scale);
    const { rig, copies } = store;
    const tenth = Math.ceil(copies / 10);
    let building = await secondsOf(() => store.growTo(tenth));
    await rig.untilSealed();
    const verifiedTenth = await verify(rig, tenth * REAL_RUNS);
    building += await secondsOf(() => store.growTo(copies));
    const settling = await secondsOf(() => settle(rig));

    const details = [`copied in ${spell(building)} s; sealed, rolled up and vacuumed ${spell(settling)} s later`];
    const rounds: number[][] = Array.from({ length: ROUNDS }, () => []);
    for (const [page, pathsIn] of Object.entries(await requestsOf(store))) {
      const answers: { path: string; ms: number }[] = [];
      for (const [round, times] of rounds.entries()) {
        for (const path of pathsIn(round)) {
          const ms = 1000 * (await secondsOf(() => rig.node.get(path).then((reply) => checkFound(path, reply))));
          answers.push({ path, ms });
          times.push(ms);
        }
      }
      const { path, ms } = answers.reduce((slowest, one) => (one.ms > slowest.ms ? one : slowest));
      const median = quantile(
        answers.map(({ ms }) => ms),
        0.5,
      );
      details.push(`${page}: median ${spell(median)} ms, slowest ${spell(ms)} ms (${path})`);
    }
    return { ...quantileOf(rounds, 1), details: [...details, verifiedTenth, await verify(rig, copies * REAL_RUNS)] };
  },
};
