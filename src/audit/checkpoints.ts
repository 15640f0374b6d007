import { existsSync } from "node:fs";
import { readJsonLines } from "../files/jsonl.js";
import { InputError } from "../model/errors.js";
import type { Settings } from "../settings/schema.js";
import { Checkpoint } from "./schemas.js";

/** A file with none is refused, or a failed download would pass for a check. */
export async function* readCheckpoints(paths: string[]): AsyncGenerator<Checkpoint> {
  for (const path of paths) {
    let count = 0;
    for await (const checkpoint of checkpointsIn(path)) {
      count++;
      yield checkpoint;
    }
    if (count === 0) throw new InputError(`${path}: holds no checkpoint`);
  }
}

/** The given checkpoints, and then those of `audit.checkpointFile`. */
export async function* keptCheckpoints(
  { audit: { checkpointFile } }: Pick<Settings, "audit">,
  given: Iterable<Checkpoint> | AsyncIterable<Checkpoint>,
): AsyncGenerator<Checkpoint> {
  yield* given;
  if (checkpointFile && existsSync(checkpointFile)) yield* checkpointsIn(checkpointFile);
}

async function* checkpointsIn(path: string): AsyncGenerator<Checkpoint> {
  for await (const line of readJsonLines(path, Checkpoint)) {
    if ("error" in line) throw line.error;
    yield line.value;
  }
}
