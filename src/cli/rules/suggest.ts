import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { draftRules } from "../../engine/learn/draft.js";
import { Learner } from "../../engine/learn/learner.js";
import { InputError } from "../../lib/errors.js";
import { domainOf, readPack, taskOf } from "../../packs/pack.js";
import { recordedEvidence } from "../../packs/recorded.js";
import { visitRuns } from "../run-files.js";
import { type StoredFlags, visitStoredRuns } from "./stored-runs.js";

export interface SuggestFlags extends StoredFlags {
  pack?: string;
  out?: string;
}

interface Traffic {
  learner: Learner;
  ignored: Map<string, string[]>;
}

const FILE_NAME = "suggested.yaml";

/** Gives the exit status. */
export async function suggest(files: string[], flags: SuggestFlags): Promise<number> {
  if (files.length > 0 !== (flags.pack !== undefined)) throw new InputError("run files and --pack go together");
  const byFolder = new Map<string, Traffic>();
  const trafficOf = (folder: string): Traffic => {
    const traffic = byFolder.get(folder) ?? {
      learner: new Learner(undefined, flags.pack ? "oldest-first" : "newest-first"),
      ignored: new Map(),
    };
    byFolder.set(folder, traffic);
    return traffic;
  };
  let clean = true;
  if (flags.pack) {
    const pack = await readPack(flags.pack);
    clean = await visitRuns(files, (run) => {
      const task = taskOf(pack, run);
      const traffic = trafficOf(flags.out ? task.domain : "");
      for (const [table, { ignore }] of Object.entries(domainOf(pack, task).tables))
        if (ignore.length > 0) traffic.ignored.set(table, ignore);
      traffic.learner.add(recordedEvidence(run, task.domain));
    });
  } else {
    await visitStoredRuns(flags, ({ verdict, evidence }) => {
      if (verdict.verdict !== "fail") trafficOf("").learner.add(evidence);
    });
  }
  const drafts = [...byFolder].filter(([, traffic]) => traffic.learner.soundCalls().size > 0);
  if (drafts.length === 0) {
    throw new InputError("there is nothing to learn from: no run has a successful call whose writes could be seen");
  }
  const pathOf = (folder: string): string => join(flags.out ?? "", folder, FILE_NAME);
  const taken = flags.out && drafts.map(([folder]) => pathOf(folder)).find((path) => existsSync(path));
  if (taken) throw new InputError(`${taken} is already there, and may have been edited. Move it away first`);
  for (const [folder, { learner, ignored }] of drafts) {
    const text = draftRules(learner.soundCalls(), { ignored });
    if (flags.out) save(pathOf(folder), text);
    else process.stdout.write(text);
  }
  return clean ? 0 : 2;
}

function save(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  console.error(`Wrote ${path}.`);
}
