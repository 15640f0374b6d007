import { groupBy } from "../../lib/group.js";
import { FindingKind } from "../../model/verdict.js";
import type { Regression } from "../history/schema.js";
import type { Attempt, Usage } from "../live/attempt.js";
import { costOf } from "../live/attempt.js";
import type { Prices } from "../settings.js";
import { isSilent, SIGNATURES, type Signature, signatureOf } from "./failures.js";
import { compareWithBaseline, type Score, scoresOf } from "./regression.js";

const WORST_TOOLS = 10;

/** Rates run from 0 to 1, and are null where nothing stands behind them. System errors are in none of them. */
export interface Figures {
  tasks: number;
  /** Tasks with fewer than k scored attempts, which the three figures at k leave out. */
  tasksShortOfK: number;
  attempts: number;
  passed: number;
  failed: number;
  errors: number;
  passAt1: number | null;
  passAtK: number | null;
  passPowerK: number | null;
  observedKOfK: number | null;
  /** Tasks that passed every one of at least k attempts. */
  dependableTasks: number;
  /** Failed attempts whose last answer ran out of tokens, or was refused. */
  cutOff: number;
  refused: number;
  /** Attempts in OpenEnv, which the next four figures leave out. */
  effectsHidden: number;
  /** By the state alone, whatever the rubrics said. */
  statePassed: number | null;
  silentShare: number | null;
  /** Failed attempts with at least one finding of each kind. */
  findings: Record<FindingKind, number>;
  signatures: Record<Signature, number>;
  /** Of the agent alone, in its scored attempts. */
  costUsd: number | null;
  costPerSuccessUsd: number | null;
  costPerDependableTaskUsd: number | null;
}

export interface Report {
  k: number;
  overall: Figures;
  domains: Record<string, Figures>;
  tools: { tool: string; calls: number; failed: number }[];
  /** With the simulated user, the judge and the attempts that ended in a system error. */
  spentUsd: number | null;
  errors: { source: string; message: string; attempts: number }[];
  /** Attempts on whose state our judge and the sandbox differ. The sandbox's verdict is the one that counts. */
  disagreements: string[];
  realDateTasks: string[];
  regression?: Regression;
}

export function buildReport(attempts: Attempt[], options: { prices: Prices; k?: number; baseline?: Score[] }): Report {
  const { prices, baseline } = options;
  const k =
    options.k ??
    [...groupBy(attempts, ({ task }) => task).values()].reduce((most, { length }) => Math.max(most, length), 1);
  const domains = [...groupBy(attempts, ({ domain }) => domain)].map(([name, own]) => [
    name,
    figuresOf(own, k, prices),
  ]);
  const scored = attempts.filter(({ outcome }) => outcome !== "error");
  const tools = [
    ...groupBy(
      scored.flatMap(({ calls }) => calls),
      ({ tool }) => tool,
    ),
  ]
    .map(([tool, calls]) => ({ tool, calls: calls.length, failed: calls.filter(({ ok }) => !ok).length }))
    .filter(({ failed }) => failed > 0)
    .sort((a, b) => b.failed - a.failed || a.calls - b.calls);
  const errors = [
    ...groupBy(
      attempts.flatMap(({ error }) => error ?? []),
      ({ message }) => message,
    ),
  ]
    .map(([message, same]) => ({ source: same[0]?.source as string, message, attempts: same.length }))
    .sort((a, b) => b.attempts - a.attempts);
  const differs = ({ verdict, official }: Attempt) =>
    verdict && official && verdict !== (official.pass ? "pass" : "fail");
  return {
    k,
    overall: figuresOf(attempts, k, prices),
    domains: Object.fromEntries(domains),
    tools: tools.slice(0, WORST_TOOLS),
    spentUsd: knownCost(
      attempts.flatMap(({ usage }) => usage),
      prices,
    ),
    errors,
    disagreements: attempts.filter(differs).map(({ id }) => id),
    realDateTasks: [...new Set(attempts.filter(({ realDate }) => realDate).map(({ task }) => task))],
    regression: baseline && compareWithBaseline(baseline, scoresOf(attempts)),
  };
}

function figuresOf(attempts: Attempt[], k: number, prices: Prices): Figures {
  const scored = attempts.filter(({ outcome }) => outcome !== "error");
  const failed = scored.filter(({ outcome }) => outcome === "fail");
  const passed = scored.length - failed.length;
  const seen = attempts.filter(({ effectsHidden }) => !effectsHidden);
  const seenFailed = failed.filter(({ effectsHidden }) => !effectsHidden);
  const scores = scoresOf(attempts);
  const full = scores.filter(({ scored }) => scored >= k);
  const dependableTasks = full.filter((score) => score.passed === score.scored).length;
  const tasks = new Set(attempts.map(({ task }) => task)).size;
  const costUsd = knownCost(
    scored.flatMap(({ usage }) => usage.filter(({ role }) => role === "agent")),
    prices,
  );
  const countFailed = <T extends string>(names: readonly T[], has: (attempt: Attempt, name: T) => boolean) =>
    Object.fromEntries(names.map((name) => [name, failed.filter((attempt) => has(attempt, name)).length])) as Record<
      T,
      number
    >;
  return {
    tasks,
    tasksShortOfK: tasks - full.length,
    attempts: attempts.length,
    passed,
    failed: failed.length,
    errors: attempts.length - scored.length,
    passAt1: mean(scores.map((score) => score.passed / score.scored)),
    passAtK: mean(full.map((score) => passAtK(score, k))),
    passPowerK: mean(full.map((score) => (score.passed / score.scored) ** k)),
    observedKOfK: ratio(dependableTasks, full.length),
    dependableTasks,
    cutOff: failed.filter(({ ending }) => ending === "cut-off").length,
    refused: failed.filter(({ ending }) => ending === "refused").length,
    effectsHidden: attempts.length - seen.length,
    statePassed: seen.length > 0 ? scored.filter(({ official }) => official?.pass).length : null,
    silentShare: ratio(seenFailed.filter(isSilent).length, seenFailed.length),
    findings: countFailed(FindingKind.options, ({ findings }, kind) =>
      findings.some((finding) => finding.kind === kind),
    ),
    signatures: countFailed(SIGNATURES, (attempt, signature) => signatureOf(attempt) === signature),
    costUsd,
    costPerSuccessUsd: ratio(costUsd, passed),
    costPerDependableTaskUsd: ratio(costUsd, dependableTasks),
  };
}

/** 1 − C(n−c, k) / C(n, k), as a product that cannot overflow. */
function passAtK({ scored, passed }: Score, k: number): number {
  let allFail = 1;
  for (let drawn = 0; drawn < k; drawn++) allFail *= Math.max(scored - passed - drawn, 0) / (scored - drawn);
  return 1 - allFail;
}

/** No usage at all means that none was reported, not that the run was free. */
function knownCost(usage: Usage[], prices: Prices): number | null {
  return usage.length === 0 ? null : costOf(usage, prices);
}

function ratio(part: number | null, whole: number): number | null {
  return part === null || whole === 0 ? null : part / whole;
}

function mean(values: number[]): number | null {
  return ratio(
    values.reduce((sum, value) => sum + value, 0),
    values.length,
  );
}
