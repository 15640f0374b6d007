// `npm run bench`. docs/performance.md gives each figure's method.
import { availableParallelism, cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Command, InvalidArgumentError, Option } from "commander";
import { alertP99Ms } from "./figures/alert-p99-ms.js";
import { applicationSpeed } from "./figures/application-speed.js";
import { captureVsDebezium } from "./figures/capture-vs-debezium.js";
import { expiryVsIngest } from "./figures/expiry-vs-ingest.js";
import { gateBystanderSpeed } from "./figures/gate-bystander-speed.js";
import { gateCallCost } from "./figures/gate-call-cost.js";
import { judge1000xRows } from "./figures/judge-1000x-rows.js";
import { memory10xLoad } from "./figures/memory-10x-load.js";
import { millionRuns } from "./figures/million-runs.js";
import { pipelineRealRules } from "./figures/pipeline-real-rules.js";
import { pipelineVsStoreFloor } from "./figures/pipeline-vs-store-floor.js";
import { storedKbPerRun } from "./figures/stored-kb-per-run.js";
import { twoNodesVsOne } from "./figures/two-nodes-vs-one.js";
import { cleanUp, sweepAtExit } from "./support/clean-up.js";
import { outcomeOf, rounded, spellEstimate } from "./support/estimate.js";
import type { Figure, Measured } from "./support/figure.js";
import { busyCores } from "./support/processes.js";

const USUAL = [
  applicationSpeed,
  captureVsDebezium,
  pipelineVsStoreFloor,
  pipelineRealRules,
  storedKbPerRun,
  expiryVsIngest,
  alertP99Ms,
  judge1000xRows,
  memory10xLoad,
  twoNodesVsOne,
  gateBystanderSpeed,
  gateCallCost,
];
/** The last takes minutes and gigabytes of disk, so it is measured only when it is named. */
const ALL = [...USUAL, millionRuns];

const MAX_BUSY_CORES = 0.25;
/** Until then, the process that sweeps up would be taken for other work. */
const WATCHDOG_START_MS = 2000;

function parseScale(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Expected a number above zero.");
}

const { format, only, scale } = new Command("npm run bench --")
  .description("Measures each figure beside its baseline, on Postgres servers of its own. It needs Linux.")
  .addOption(new Option("--format <format>", "with jsonl, the text goes to standard error").choices(["text", "jsonl"]))
  .addOption(new Option("--only <name...>", "measure only these").choices(ALL.map(({ name }) => name)))
  .option("--scale <factor>", "multiply every size and duration", parseScale, 1)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
  .parse()
  .opts<{ format?: string; only?: string[]; scale: number }>();
const say = format === "jsonl" ? console.error : console.log;

function report({ name, target }: Figure, measured: Measured, seconds: number): void {
  const goal = "atLeast" in target ? `at least ${target.atLeast}` : `at most ${target.atMost}`;
  const outcome = outcomeOf(measured, target);
  say(`\n${name}: ${spellEstimate(measured)}. Target: ${goal}, ${outcome}. Measured in ${Math.round(seconds)} s.`);
  for (const line of measured.details) say(`  ${line}`);
  const [value, low, high] = [measured.value, measured.low, measured.high].map(rounded);
  if (format === "jsonl") console.log(JSON.stringify({ name, value, low, high, outcome }));
}

sweepAtExit();
await sleep(WATCHDOG_START_MS);
say(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}. Intervals are in brackets.`);
for (const figure of only ? ALL.filter(({ name }) => only.includes(name)) : USUAL) {
  const busy = await busyCores();
  if (busy > MAX_BUSY_CORES) say(`\nOther work keeps ${busy.toFixed(1)} cores busy, and will distort ${figure.name}.`);
  const startMs = performance.now();
  try {
    report(figure, await figure.measure(scale), (performance.now() - startMs) / 1000);
  } catch (error) {
    console.error(`\n${figure.name} could not be measured:`, error);
    process.exitCode = 1;
  } finally {
    await cleanUp();
  }
}
