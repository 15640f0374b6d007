// What a replay plays, and the verdict that each run must get.
import { setImmediate as nextTurn } from "node:timers/promises";
import { judgeRecorded } from "../../judge/recorded.js";
import type { Verdict } from "../../model/verdict.js";
import type { RecordedRun, Task } from "../../pack/format.js";
import { domainOf, type Pack, taskOf } from "../../pack/pack.js";
import type { RuleSet } from "../../rules/rule-set.js";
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
