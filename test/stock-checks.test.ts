import { createHash } from "node:crypto";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readAllJsonLines } from "../src/lib/files.js";
import { isSuspicion } from "../src/model/suspect.js";
import { RecordedRun } from "../src/packs/format.js";
import { DEMO_PACK } from "../src/packs/pack.js";
import { folderWith, writewatch } from "./support/cli.js";
import { LONG, needShared } from "./support/tools.js";

const bench = await needShared("stock checks on backend faults", "thinkingbox-bench");
const conversations = await needShared("stock checks on conversations", "tau-airline");

const hashOf = ({ task }) => createHash("sha256").update(task).digest();
/** The checks on rows were written without a look at these tasks. */
const isSetAside = (run) => hashOf(run)[0] % 4 === 0;
const read = (pack, name) => readAllJsonLines(join(pack, "runs", `${name}.jsonl.gz`), RecordedRun);
const unlabelled = (runs) => runs.map(({ official, kind, ...run }) => JSON.stringify(run)).join("\n");

/** The command sees no label. */
async function suspectsAmong(pack, taught, judged) {
  const cwd = folderWith({ "taught.jsonl": unlabelled(taught), "judged.jsonl": unlabelled(judged) });
  const learning = taught.length > 0 ? ["--learn-from", "taught.jsonl"] : [];
  const { stdout, stderr } = await writewatch(
    ["judge", "judged.jsonl", "--pack", pack, "--stock", ...learning, "--format", "jsonl"],
    { cwd },
  );
  const verdicts = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(
    verdicts.map(({ id }) => id),
    stderr,
  ).toEqual(judged.map(({ id }) => id));
  expect(new Set(verdicts.map(({ verdict }) => verdict))).toEqual(new Set(["unchecked"]));
  const suspects = verdicts.map(({ findings }) => findings.some(isSuspicion));
  expect(stderr).toContain(`${suspects.filter(Boolean).length} suspect`);
  return judged.map(({ official }, at) => ({ isRight: official.pass, isSuspect: suspects[at] }));
}

/** The share of suspects among the wrong runs and among the right ones. */
function sharesOf(name, judged) {
  const [wrong, right] = [false, true].map((side) => judged.filter(({ isRight }) => isRight === side));
  const [caught, flagged] = [wrong, right].map((some) => some.filter(({ isSuspect }) => isSuspect).length);
  console.log(`${name}: caught ${caught}/${wrong.length}, flagged ${flagged}/${right.length}`);
  return { caught: caught / wrong.length, flagged: flagged / right.length };
}

describe("judge --stock", () => {
  test.skipIf(!bench).each([
    ["learned", true, 0.02],
    ["nothing learned", false, 0.04],
  ])(
    "suspects backend faults on other tasks (%s)",
    async (name, learns, mostFlagged) => {
      const played = await read(bench, "played");
      const faulty = (await read(bench, "varied")).filter(
        ({ kind, official }) => kind.startsWith("backend-") && !official.pass,
      );
      const judged = [...faulty, ...played.filter(({ official }) => official.pass)].filter(isSetAside);
      const taught = learns ? played.filter((run) => !isSetAside(run)) : [];
      const { caught, flagged } = sharesOf(name, await suspectsAmong(bench, taught, judged));
      expect(caught).toBeGreaterThanOrEqual(0.85);
      expect(flagged).toBeLessThanOrEqual(mostFlagged);
    },
    180_000,
  );

  test.skipIf(!conversations || !LONG)(
    "suspects a model's own mistakes on other tasks, in five folds",
    async () => {
      const runs = await read(conversations, "played");
      const judged = [];
      for (let fold = 0; fold < 5; fold++) {
        const [taught, held] = [false, true].map((side) =>
          runs.filter((run) => (hashOf(run)[1] % 5 === fold) === side),
        );
        if (held.length > 0) judged.push(...(await suspectsAmong(conversations, taught, held)));
      }
      const { caught, flagged } = sharesOf("conversations", judged);
      expect(caught).toBeGreaterThanOrEqual(0.2);
      expect(flagged).toBeLessThanOrEqual(0.08);
    },
    180_000,
  );

  test.each([
    [["--learn-from", "empty.jsonl", "--answer-key"], "--learn-from goes with --stock"],
    [["--learn-from", "empty.jsonl", "--stock"], "empty.jsonl holds no runs"],
  ])(
    "refuses %j",
    async (flags, error) => {
      const cwd = folderWith({ "empty.jsonl": "" });
      const { status, stdout, stderr } = await writewatch(["judge", "empty.jsonl", "--pack", DEMO_PACK, ...flags], {
        cwd,
      });
      expect([status, stdout]).toEqual([2, ""]);
      expect(stderr).toContain(error);
    },
    60_000,
  );
});
