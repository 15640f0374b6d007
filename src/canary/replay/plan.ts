// What a replay plays, and the verdict that each run must get.
import { setImmediate as nextTurn } from "node:timers/promises";
import { readDomainRules } from "../../authoring/rule-files.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import type { Verdict } from "../../model/verdict.js";
import type { RecordedRun, Task } from "../../packs/format.js";
import { DEMO_PACK, DEMO_RULES, domainOf, type Pack, readPack, taskOf } from "../../packs/pack.js";
import { judgeRecorded } from "../../packs/recorded.js";
import { readReferences } from "../references.js";
import { faultsOf } from "./faults.js";
import { checkFit } from "./fit.js";

export interface Suite {
  pack: Pack;
  /** By domain. Without them, runs are judged by the answer keys. */
  rules?: Map<string, RuleSet>;
}

export interface Play {
  run: RecordedRun;
  task: Task;
  label: string;
  offline: Verdict;
  /** Known apart from any judge. */
  must?: "pass" | "fail";
}

export function playOf({ pack, rules }: Suite, run: RecordedRun, label = run.id): Play {
  const task = taskOf(pack, run);
  checkFit(domainOf(pack, task), task, run);
  return { run, task, label, offline: judgeRecorded(pack, run, rules?.get(task.domain) ?? "answer-key").verdict };
}

/** Each task's reference run, and one seeded fault. Rules need not catch every fault, so they get one that they do. */
export async function defaultPlays(suite: Suite): Promise<Play[]> {
  const plays: Play[] = [];
  for (const reference of await readReferences(suite.pack)) {
    const play = playOf(suite, reference, "reference");
    plays.push({ ...play, must: "pass" });
    for (const { name, apply } of faultsOf(domainOf(suite.pack, play.task), play.task, reference)) {
      // Inside the monitor, this must not hold up production.
      await nextTurn();
      const faulty = playOf(suite, { ...reference, id: `${reference.id}-${name}`, calls: apply() }, name);
      if (suite.rules && faulty.offline.verdict !== "fail") continue;
      plays.push({ ...faulty, must: "fail" });
      break;
    }
  }
  return plays;
}

/** With no pack, the demo shop and its rules. A pack with no rules is judged by its answer keys. */
export async function openSuite(given: { pack?: string; rules?: string; answerKey?: boolean }): Promise<Suite> {
  const pack = await readPack(given.pack ?? DEMO_PACK);
  const rules = given.rules ?? (given.pack === undefined && !given.answerKey ? DEMO_RULES : undefined);
  return { pack, rules: rules === undefined ? undefined : readDomainRules(rules, pack.domains.keys()) };
}
