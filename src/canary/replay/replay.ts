// Plays recorded runs through the whole pipeline, in waves, so that one fence and one batch of verdicts serve many.

import { setTimeout as sleep } from "node:timers/promises";
import { InputError, messageOf } from "../../lib/errors.js";
import { groupBy } from "../../lib/group.js";
import type { Domain } from "../../packs/format.js";
import { answerKey, domainOf } from "../../packs/pack.js";
import type { Stage } from "../history/schema.js";
import type { OnProgress } from "../pool.js";
import { mapPool } from "../pool.js";
import { diagnose, type Problem, type Seen } from "./diagnose.js";
import { perform } from "./perform.js";
import type { Play, Suite } from "./plan.js";
import { Bench, claimScratch, clockOffsetMs, dropSchema } from "./scratch.js";
import { tablesOf } from "./tables.js";
import type { Sender, Target } from "./target.js";
import { awaitVerdicts } from "./verdicts.js";

/** A wider wave means fewer waits for verdicts, and more tables to make and watch. */
const WAVE_SIZE = 24;
const WRITERS = 4;
/** Each wave with a lost run costs a whole timeout, so a replay gives up after this many. */
const MAX_LOST = 10;

export interface ReplayOptions {
  suite: Suite;
  plays: Play[];
  target: Target;
  timeoutMs: number;
  signal: AbortSignal;
  onProgress?: OnProgress;
}

export interface Played {
  play: Play;
  /** Its id in the scope. */
  runId: string;
  /** With neither this nor a problem, the replay ended before the run was played. */
  seen?: Seen;
  problem?: Problem;
}

export interface Replay {
  scope?: string;
  /** In the order of the plays. */
  results: Played[];
  /** What ended the replay early. */
  failure?: { stage: Stage; message: string };
}

interface Lane {
  bench: Bench;
  queue: Played[];
}

/** Throws on bad input and when aborted. Any other failure is in the result, with its stage. */
export async function replay(options: ReplayOptions): Promise<Replay> {
  const { suite, plays, target, signal } = options;
  const outcome: Replay = { results: withRunIds(plays) };
  const lanes = lanesOf(suite, outcome.results, target);
  const progress = { stage: "setup" as Stage };
  let sender: Sender | undefined;
  const made: Bench[] = [];
  try {
    options.onProgress?.(0, plays.length);
    await claimScratch(target.scratch);
    for (const { bench } of lanes) {
      signal.throwIfAborted();
      made.push(bench);
      await bench.create();
    }
    progress.stage = "capture";
    const rules = [...suite.pack.domains.keys()].map((domain) => [domain, suite.rules?.get(domain)?.files ?? []]);
    const { scope, secret } = await target.openScope(Object.fromEntries(rules));
    outcome.scope = scope;
    sender = await target.sender(secret);
    for (let turn = 0, done = 0, lost = 0; done < plays.length && lost < MAX_LOST; turn++) {
      const wave = lanes.flatMap(({ bench, queue }) => (queue[turn] ? { bench, played: queue[turn] as Played } : []));
      await playWave({ ...options, scope, sender, progress }, wave);
      done += wave.length;
      lost += wave.filter(({ played }) => played.problem?.lost).length;
      options.onProgress?.(done, plays.length);
    }
  } catch (error) {
    if (error instanceof InputError || signal.aborted) throw error;
    outcome.failure = { stage: progress.stage, message: messageOf(error) };
  } finally {
    await sender?.close();
    // A database in this process is about to vanish. In any other, the next day's replay drops what this one cannot.
    if (!target.scratch.embedded)
      await mapPool(made, 1, ({ schema }) => dropSchema(target.scratch, schema)).catch(() => {});
  }
  return outcome;
}

async function playWave(
  options: ReplayOptions & { scope: string; sender: Sender; progress: { stage: Stage } },
  wave: { bench: Bench; played: Played }[],
): Promise<void> {
  const { suite, target, sender, progress } = options;
  progress.stage = "setup";
  await mapPool(wave, WRITERS, ({ bench, played }) => bench.seed(played.play.task));
  const offsetMs = await clockOffsetMs(target.scratch);
  // A run starts in a later millisecond than its seeding, or a lookup at its start would take the seed back.
  await sleep(3);
  const spans = await mapPool(wave, WRITERS, ({ bench, played: { play, runId } }) => {
    const expectation = suite.rules ? undefined : answerKey(domainOf(suite.pack, play.task), play.task);
    return perform({ play, bench, runId, expectation, clockOffsetMs: offsetMs });
  });
  progress.stage = "intake";
  await sender.send(spans.flat());
  progress.stage = "runs";
  const seen = await awaitVerdicts(options, new Map(wave.map(({ played }) => [played.runId, played.play])));
  for (const { played } of wave) {
    played.seen = seen.get(played.runId);
    played.problem = diagnose(played.play, played.seen);
  }
}

/** Run files may repeat an id, or hold one that reads badly in a URL. */
function withRunIds(plays: Play[]): Played[] {
  const taken = new Set<string>();
  return plays.map((play, index) => {
    let runId = play.run.id.replace(/^\W|[^\w.:-]/g, "_").slice(0, 120) || "run";
    while (taken.has(runId)) runId += `.${index + 1}`;
    taken.add(runId);
    return { play, runId };
  });
}

/** Each lane has one bench, and a stretch of one domain's runs: neighbours share a task, and so most of their seed. */
function lanesOf({ pack }: Suite, results: Played[], { scratch }: Target): Lane[] {
  const length = Math.max(2, Math.ceil(results.length / WAVE_SIZE));
  return [...groupBy(results, ({ play }) => play.task.domain)].flatMap(([name, own]) => {
    const domain = pack.domains.get(name) as Domain;
    const tasks = [...pack.tasks.values()].filter((task) => task.domain === name);
    const tables = tablesOf(
      domain,
      tasks,
      own.flatMap(({ play }) => play.run.calls.flatMap((call) => call.changes)),
    );
    return Array.from({ length: Math.ceil(own.length / length) }, (_, lane) => ({
      bench: new Bench(scratch, domain, tables),
      queue: own.slice(lane * length, (lane + 1) * length),
    }));
  });
}
