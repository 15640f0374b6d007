import { join } from "node:path";
import { InputError } from "../lib/errors.js";
import { readAllJsonLines } from "../lib/files.js";
import { RecordedRun } from "../packs/format.js";
import { findJsonLines, type Pack, taskOf } from "../packs/pack.js";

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
