// Learns one agent afresh from a sample of its stored runs. Nothing is kept in memory, so any node can do the next.
import { hash } from "node:crypto";
import { parse } from "yaml";
import type { LearnedSet } from "../engine/learn/learned-set.js";
import { Learner } from "../engine/learn/learner.js";
import { pause } from "../lib/concurrency.js";
import { piecesOf } from "../lib/group.js";
import type { Judgement } from "../model/verdict.js";
import { payloadsOf } from "../runs/sql/lists.js";
import type { LearningContext } from "./context.js";
import type { ToolProgress } from "./schemas.js";
import { type ClaimedAgent, claimAgent, releaseAgent, renewLease, saveLearned } from "./sql/agents.js";
import { type Sampled, takeSample } from "./sql/sample.js";

const READ_BYTES = 512 * 1024;
/** After this much work, judging gets the process for as long. */
const TURN_MS = 15;
/** An agent rests this many times as long as it took to learn. */
const REST_FACTOR = 5;
const REST_AFTER_A_FAILURE_MS = 60_000;

/** Learns the agent that has waited longest, and gives its name. */
export async function learnNext(context: LearningContext, stop: AbortSignal): Promise<string | undefined> {
  const { db } = context;
  const claimed = await claimAgent(db);
  if (!claimed) return undefined;
  const startedAt = performance.now();
  try {
    await learn(context, claimed, stop);
  } catch (error) {
    await releaseAgent(db, claimed.agent, stop.aborted ? 0 : REST_AFTER_A_FAILURE_MS);
    if (stop.aborted) return undefined;
    throw error;
  }
  await releaseAgent(db, claimed.agent, (performance.now() - startedAt) * REST_FACTOR, claimed.newsEntry);
  return claimed.agent;
}

/** A contract without its comments, which hold the counts. */
const termsOf = (yaml = ""): string => JSON.stringify(parse(yaml));

async function learn(context: LearningContext, claimed: ClaimedAgent, stop: AbortSignal): Promise<void> {
  const { db, log, rules } = context;
  const { agent } = claimed;
  const runs = await takeSample(db, agent);
  const sample = hash("sha1", JSON.stringify([rules.current.version, runs]), "base64url");
  if (sample === claimed.sample) return;
  const set = await replay(context, agent, runs, stop);
  const before = new Map((JSON.parse(claimed.tools ?? "[]") as ToolProgress[]).map((one) => [one.tool, one]));
  const tools = set.tools.map(({ tool, state, callsSeen, callsNeeded, yaml, change }): ToolProgress => {
    const earlier = before.get(tool);
    // The sentence is worded from the sample, which moves on. It stands as first noticed until the tool changes again.
    const changedAgain = earlier?.yaml && change !== earlier.change && termsOf(yaml) !== termsOf(earlier.yaml);
    const isNews = change && (!earlier?.change || changedAgain);
    const last = isNews ? { change, changedAt: new Date().toISOString() } : earlier;
    return { tool, state, callsSeen, callsNeeded, yaml, change: last?.change, changedAt: last?.changedAt };
  });
  await db.transaction((tx) => saveLearned(tx, claimed, { set, tools, sample }));
  for (const { tool, state, changedAt } of tools) {
    const earlier = before.get(tool);
    if (changedAt !== earlier?.changedAt) log.warn({ agent, tool }, "a tool has changed, and is learned again");
    if (state === "learned" && earlier?.state !== state) log.info({ agent, tool }, "a tool's contract was learned");
  }
}

async function replay(
  { db, log, rules }: LearningContext,
  agent: string,
  runs: Sampled[],
  stop: AbortSignal,
): Promise<LearnedSet> {
  const learner = new Learner(rules.current);
  let workedMs = 0;
  for (const piece of piecesOf(runs, READ_BYTES, ({ bytes }) => bytes)) {
    await renewLease(db, agent);
    const payloads = await payloadsOf(
      db,
      piece.map(({ entryId }) => entryId),
    );
    for (const { entryId, falseAlarm } of piece) {
      const payload = payloads.get(entryId);
      const startedAt = performance.now();
      try {
        if (payload) learner.add((JSON.parse(payload) as Judgement).evidence, { falseAlarm });
      } catch (err) {
        log.warn({ err, agent, entry: entryId }, "a run could not be learned from");
      }
      workedMs += performance.now() - startedAt;
      if (workedMs < TURN_MS) continue;
      await pause(workedMs, stop);
      stop.throwIfAborted();
      workedMs = 0;
    }
  }
  return learner.learned();
}
