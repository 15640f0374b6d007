import { statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../lib/errors.js";
import { readJsonLines } from "../../lib/files.js";
import { describeIssue } from "../../lib/yaml.js";
import { Attempt } from "../live/attempt.js";
import { fromInferLine, InferLine } from "./tb-infer.js";

export const ATTEMPTS_FILE = "attempts.jsonl";

/** Reads folders that `canary live` wrote, their attempts files, and output of `tb infer`, whose model it is told. */
export async function readAttempts(paths: string[], model = ""): Promise<Attempt[]> {
  const attempts: Attempt[] = [];
  for (const path of paths) {
    const file = statSync(path, { throwIfNoEntry: false })?.isDirectory() ? join(path, ATTEMPTS_FILE) : path;
    for await (const line of readJsonLines(file, z.looseObject({}))) {
      if ("error" in line) throw line.error;
      const schema = "uid" in line.value ? InferLine.transform((value) => fromInferLine(value, model)) : Attempt;
      const parsed = schema.safeParse(line.value);
      if (parsed.success) attempts.push(parsed.data);
      else
        throw new InputError(
          `${line.where}: not an attempt: ${parsed.error.issues.slice(0, 3).map(describeIssue).join("; ")}`,
        );
    }
  }
  if (attempts.length === 0) throw new InputError(`there are no attempts in ${paths.join(", ")}`);
  return attempts;
}
