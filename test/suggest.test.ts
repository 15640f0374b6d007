import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readAllJsonLines } from "../src/lib/files.js";
import { RecordedRun } from "../src/packs/format.js";
import { folderWith, writewatch } from "./support/cli.js";
import { needShared } from "./support/tools.js";

const pack = await needShared("suggested contracts", "thinkingbox-bench");
const jsonLines = (runs) => runs.map((run) => JSON.stringify(run)).join("\n");

describe.skipIf(!pack)("rules suggest", () => {
  test.each([0, 1])(
    "contracts drafted from half %i of the golden runs catch backend faults in the other",
    async (half) => {
      const read = (name) => readAllJsonLines(join(pack, "runs", `${name}.jsonl.gz`), RecordedRun);
      const golden = await read("golden");
      const taught = golden.filter((_, index) => index % 2 === half);
      const isUnseen = (run) => !taught.some(({ task }) => task === run.task);
      const right = golden.filter(isUnseen);
      const faulty = (await read("varied")).filter(
        (run) => run.kind.startsWith("backend-") && !run.official.pass && isUnseen(run),
      );
      const dir = folderWith({ "taught.jsonl": jsonLines(taught), "unseen.jsonl": jsonLines([...right, ...faulty]) });

      const drafted = await writewatch(["rules", "suggest", "taught.jsonl", "--pack", pack, "--out", "rules"], {
        cwd: dir,
      });
      expect(drafted.status, drafted.stderr).toBe(0);
      const judged = await writewatch(
        ["judge", "unseen.jsonl", "--pack", pack, "--rules", "rules", "--format", "jsonl"],
        { cwd: dir },
      );

      const failed = judged.stdout
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).verdict === "fail");
      expect(failed, judged.stderr).toHaveLength(right.length + faulty.length);
      const [flagged, caught] = [failed.slice(0, right.length), failed.slice(right.length)].map(
        (some) => some.filter(Boolean).length,
      );
      console.log(`half ${half}: caught ${caught}/${faulty.length}, flagged ${flagged}/${right.length}`);
      expect(caught / faulty.length).toBeGreaterThanOrEqual(0.85);
      expect(flagged / right.length).toBeLessThanOrEqual(0.03);
    },
    180_000,
  );
});
