// A live run: k attempts at each task, by a real agent, in the benchmark's own sandbox.
import { setMaxListeners } from "node:events";
import { InputError, messageOf } from "../../lib/errors.js";
import { didYouMean } from "../../lib/yaml.js";
import type { RecordedRun } from "../../packs/format.js";
import { answerKey, domainOf, type Pack, taskOf } from "../../packs/pack.js";
import type { OnProgress } from "../pool.js";
import { mapPool } from "../pool.js";
import { readReferences } from "../references.js";
import type { SandboxAddress } from "../sandbox/proxy.js";
import type { LiveSettings, ModelSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import { modelAgent } from "./agent.js";
import type { Attempt } from "./attempt.js";
import { Budget, SpendingLimit } from "./budget.js";
import { attemptsIn, type Journal } from "./journal.js";
import { openModel } from "./model.js";
import { openEnvVenue } from "./openenv-venue.js";
import { openOwnAgent } from "./own-agent.js";
import { playAttempt } from "./play.js";
import { sandboxVenue } from "./sandbox-venue.js";
import type { Venue } from "./venue.js";

/** After this many system errors in a row something is down, and going on would only use up the tasks. */
const ERRORS_IN_A_ROW = 10;

export interface LiveOptions {
  pack: Pack;
  settings: LiveSettings;
  journal: Journal;
  /** Ids of tasks or names of domains. The default is every task. */
  only?: string[];
  retryErrors?: boolean;
  signal: AbortSignal;
  onProgress?: OnProgress;
}

export interface LiveRun {
  /** The finished ones, earlier sittings included, in the order of the tasks. */
  attempts: Attempt[];
  planned: number;
  /** Why some attempts were not made. */
  stopped?: { message: string; badInput: boolean };
}

export async function runLive(options: LiveOptions): Promise<LiveRun> {
  const { pack, settings, journal, signal } = options;
  const references = await chooseTasks(pack, options.only ?? []);
  checkPrices(settings);
  await checkSetup(journal, settings);
  // Round by round, so that a run that stops early has spread its attempts evenly.
  const plan = Array.from({ length: settings.attempts }, (_, round) =>
    references.map((reference) => ({ reference, id: `${reference.task}#${round + 1}` })),
  ).flat();
  const finished = attemptsIn(journal.entries);
  const todo = plan.filter(({ id }) => !finished.has(id) || (options.retryErrors && finished.get(id)?.error));
  let done = plan.length - todo.length;
  options.onProgress?.(done, plan.length);

  const agent =
    settings.agent.provider === "http"
      ? await openOwnAgent(settings.agent)
      : modelAgent(openModel("agent", settings.agent));
  const venue = venueOf(pack, settings);
  const cast = { pack, settings, agent, venue, budget: new Budget(journal, settings), signal };
  setMaxListeners(0, signal);
  let errorsInARow = 0;
  let stopped: LiveRun["stopped"];
  try {
    if (todo.length > 0) await venue.checkReady?.(signal);
    await mapPool(todo, settings.concurrency, async ({ reference, id }) => {
      const attempt = await playAttempt(cast, reference, id);
      await journal.append({ type: "attempt", attempt });
      finished.set(id, attempt);
      options.onProgress?.(++done, plan.length);
      errorsInARow = attempt.error ? errorsInARow + 1 : 0;
      if (attempt.error && errorsInARow >= ERRORS_IN_A_ROW) {
        throw new SystemError(attempt.error.source, `${errorsInARow} system errors in a row: ${attempt.error.message}`);
      }
    });
  } catch (error) {
    if (!signal.aborted && !(error instanceof SystemError || error instanceof SpendingLimit)) throw error;
    const message = signal.aborted ? "interrupted" : messageOf(error);
    stopped = { message, badInput: error instanceof SystemError && error.lasting };
  } finally {
    await agent.close();
  }
  const attempts = references.flatMap(({ task }) =>
    Array.from({ length: settings.attempts }, (_, round) => finished.get(`${task}#${round + 1}`) ?? []).flat(),
  );
  return { attempts, planned: plan.length, stopped };
}

function venueOf(pack: Pack, { openenv, sandbox, policies, user, judge = user }: LiveSettings): Venue {
  if (!sandbox || !user || !judge) return openEnvVenue(openenv as SandboxAddress);
  return sandboxVenue({ pack, sandbox, policies, user: openModel("user", user), judge: openModel("judge", judge) });
}

async function chooseTasks(pack: Pack, only: string[]): Promise<RecordedRun[]> {
  const known = [...pack.domains.keys(), ...pack.tasks.keys()];
  const unknown = only.find((name) => !known.includes(name));
  if (unknown) throw new InputError(`${pack.dir} has no task or domain "${unknown}".${didYouMean(unknown, known)}`);
  return (await readReferences(pack)).filter((reference) => {
    const task = taskOf(pack, reference);
    if (only.length > 0 && !only.includes(task.id) && !only.includes(task.domain)) return false;
    const domain = domainOf(pack, task);
    if (!domain.scenario) throw new InputError(`domain "${task.domain}" has no "scenario", so no sandbox can play it`);
    if (!task.query) throw new InputError(`task "${task.id}" has no "query", which a live run needs`);
    return answerKey(domain, task);
  });
}

function checkPrices({ agent, user, judge, prices, maxCostUsd }: LiveSettings): void {
  for (const part of [agent, user, judge]) {
    if (maxCostUsd === undefined || !part || !("model" in part) || Object.hasOwn(prices, part.model)) continue;
    throw new InputError(`canary.live.maxCostUsd needs a price for "${part.model}" in canary.live.prices`);
  }
}

/** Attempts by two agents must not end up in one report. */
async function checkSetup(
  journal: Journal,
  { name, agent, user, judge = user, policies }: LiveSettings,
): Promise<void> {
  const describe = ({ model, temperature, reasoningEffort }: ModelSettings) =>
    model + (temperature === undefined ? "" : ` at ${temperature}`) + (reasoningEffort ? `, ${reasoningEffort}` : "");
  const setup = {
    name,
    agent: agent.provider === "http" ? "your own" : describe(agent),
    user: user ? describe(user) : "OpenEnv's",
    judge: judge ? describe(judge) : "OpenEnv's",
    policies,
  };
  const earlier = journal.entries.find((entry) => entry.type === "setup")?.setup;
  if (!earlier) return journal.append({ type: "setup", setup });
  for (const [part, value] of Object.entries(setup)) {
    if (earlier[part] === value) continue;
    throw new InputError(
      `this run began with ${part} "${earlier[part]}", and cannot go on with "${value}". Start a new one`,
    );
  }
}
