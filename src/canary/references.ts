import { join } from "node:path";
import { readAllJsonLines } from "../files/jsonl.js";
import { InputError } from "../model/errors.js";
import { RecordedRun } from "../pack/format.js";
import { findJsonLines, type Pack, taskOf } from "../pack/pack.js";

/** Each task's reference run, in the order of the tasks. */
export async function readReferences(pack: Pack): Promise<RecordedRun[]> {
  const file = findJsonLines(join(pack.dir, "runs"), "golden");
  if (!file) throw new InputError(`${pack.dir} has no reference runs: it needs runs/golden.jsonl or golden.jsonl.gz`);
  const runs = new Map((await readAllJsonLines(file, RecordedRun)).map((run) => [taskOf(pack, run).id, run]));
  if (pack.tasks.size === 0) throw new InputError(`${pack.dir} has no tasks`);
  return [...pack.tasks.keys()].map((task) => {
    const run = runs.get(task);
    if (!run) throw new InputError(`${file} has no run for task "${task}"`);
    return run;
  });
}
