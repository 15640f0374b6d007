// The benchmark's recorded calls, each judged as the gate would have judged it.
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { loadRules } from "../src/authoring/rule-files.js";
import { evidenceAt, judgeCall } from "../src/engine/judge/gate.js";
import { readAllJsonLines } from "../src/lib/files.js";
import { RecordedRun } from "../src/packs/format.js";
import { domainOf, type Pack, readPack, taskOf } from "../src/packs/pack.js";
import { recordedEvidence, recordedLookups } from "../src/packs/recorded.js";
import { needShared, ROOT } from "./support/tools.js";

const dir = await needShared("the gate's rules", "thinkingbox-bench");

describe.skipIf(!dir)("the packs' contracts at the gate", () => {
  let pack: Pack;
  let runs = [];

  beforeAll(async () => {
    pack = await readPack(dir);
    const files = ["golden", "varied", "played"].map((name) => join(dir, "runs", `${name}.jsonl.gz`));
    runs = (await Promise.all(files.map((file) => readAllJsonLines(file, RecordedRun)))).flat();
  });

  test.each(["retail", "travel", "insurance", "neobank", "consulting"])(
    "stop every backend fault in %s, and no call of a correct run",
    (domain) => {
      const rules = loadRules(join(ROOT, "rules/thinkingbox", domain));
      const outcomesOf = (run) => {
        const task = taskOf(pack, run);
        const evidence = recordedEvidence(run, domain);
        return evidence.calls
          .filter(({ ok }) => ok)
          .map(({ id }) => {
            const soFar = evidenceAt(evidence, id);
            return judgeCall(soFar, id, rules, recordedLookups(domainOf(pack, task), task, soFar.changes)).outcome;
          });
      };
      const ofDomain = runs.filter((run) => taskOf(pack, run).domain === domain);
      const isFault = ({ kind }) => kind.startsWith("backend-");
      const faulty = ofDomain.filter((run) => isFault(run) && !run.official.pass);
      // A fault that a later call overwrote leaves a passing run, and is rightly blocked.
      const correct = ofDomain.filter((run) => !isFault(run) && run.official.pass);
      expect(Math.min(faulty.length, correct.length)).toBeGreaterThan(100);
      expect(faulty.filter((run) => !outcomesOf(run).includes("block")).map(({ id }) => id)).toEqual([]);
      expect(correct.filter((run) => outcomesOf(run).some((one) => one !== "allow")).map(({ id }) => id)).toEqual([]);
    },
  );
});
