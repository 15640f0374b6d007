// Holds the figures in docs/rule-packs.md and docs/rules-from-policy.md.
import { hash } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { readAllJsonLines } from "../src/lib/files.js";
import { RecordedRun, Task } from "../src/packs/format.js";
import { folderWith, writewatch } from "./support/cli.js";
import { needShared, ROOT } from "./support/tools.js";

const RULES = join(ROOT, "rules/thinkingbox");
const AIRLINE_RULES = join(ROOT, "rules/tau-airline");
const DOMAINS = ["retail", "travel", "insurance", "neobank", "consulting"];
const pack = await needShared("the five rule packs", "thinkingbox-bench");
const airline = await needShared("the model-written airline rules", "tau-airline");

const lines = (values) => values.map((value) => JSON.stringify(value)).join("\n");

test.each([RULES, AIRLINE_RULES])("the cases in %s pass", async (rules) => {
  expect(await writewatch(["rules", "test", rules])).toMatchObject({ status: 0 });
});

test.skipIf(!airline)("the model-written airline rules catch wrong runs, and leave none undecided", async () => {
  const runs = await readAllJsonLines(join(airline, "runs/played.jsonl.gz"), RecordedRun);
  const cwd = folderWith({ "runs.jsonl": lines(runs.map(({ official, kind, ...run }) => run)) });
  const flags = ["--pack", airline, "--rules", AIRLINE_RULES, "--format", "jsonl"];
  const { stdout } = await writewatch(["judge", join(cwd, "runs.jsonl"), ...flags]);
  const counts = {};
  for (const line of stdout.trim().split("\n")) {
    const { id, verdict } = JSON.parse(line);
    const key = `${runs.find((run) => run.id === id).official.pass ? "right" : "wrong"} ${verdict}`;
    counts[key] = (counts[key] ?? 0) + 1;
  }
  expect(counts).toEqual({ "wrong fail": 33, "wrong pass": 14, "right fail": 9, "right pass": 44 });
});

describe.skipIf(!pack)("the five rule packs", () => {
  let runs = [];

  beforeAll(async () => {
    const files = ["golden", "varied", "played"].map((name) => join(pack, "runs", `${name}.jsonl.gz`));
    runs = (await Promise.all(files.map((file) => readAllJsonLines(file, RecordedRun)))).flat();
    // The judge gets no answer, no label and no task name.
    const tasks = await readAllJsonLines(join(pack, "tasks.jsonl.gz"), Task);
    const blind = folderWith({
      "tasks.jsonl": lines(tasks.map(({ id, domain, rows }) => ({ id: hash("sha1", id), domain, rows }))),
      "runs.jsonl": lines(runs.map(({ task, calls }, index) => ({ id: `${index}`, task: hash("sha1", task), calls }))),
    });
    symlinkSync(join(pack, "domains"), join(blind, "domains"));
    const { stdout } = await writewatch([
      "judge",
      join(blind, "runs.jsonl"),
      "--pack",
      blind,
      "--rules",
      RULES,
      "--format",
      "jsonl",
    ]);
    for (const line of stdout.trim().split("\n")) {
      const { id, verdict } = JSON.parse(line);
      runs[id].verdict = verdict;
    }
  });

  const caught = (pick) => {
    const failing = runs.filter((run) => !run.official.pass && pick(run));
    return [failing.filter(({ verdict }) => verdict === "fail").length, failing.length];
  };
  const isPlayed = ({ kind }) => kind.startsWith("played");

  test.each(DOMAINS)("%s names only tables, columns and tools that exist", async (domain) => {
    expect(await writewatch(["rules", "check", join(RULES, domain), "--pack", pack])).toMatchObject({ status: 0 });
  });

  test("flag no passing run, and leave none undecided", () => {
    const passing = runs.filter(({ official }) => official.pass);
    expect(passing).toHaveLength(2306);
    expect(passing.filter(({ verdict }) => verdict !== "pass").map(({ id }) => id)).toEqual([]);
    expect(new Set(runs.map(({ verdict }) => verdict))).toEqual(new Set(["pass", "fail"]));
  });

  test("catch seeded faults", () => {
    expect(caught(({ kind }) => kind.startsWith("backend-"))).toEqual([862, 862]);
    expect(caught((run) => !isPlayed(run))).toEqual([2576, 2599]);
  });

  test("catch a model's own mistakes, on the tasks set aside as on the others", () => {
    const tasks = [...new Set(runs.filter(isPlayed).map(({ task }) => task))];
    tasks.sort((a, b) => (hash("sha256", a) < hash("sha256", b) ? -1 : 1));
    const setAside = new Set(tasks.slice(0, Math.floor(tasks.length / 3)));
    expect(caught((run) => isPlayed(run) && setAside.has(run.task))).toEqual([45, 61]);
    expect(caught((run) => isPlayed(run) && !setAside.has(run.task))).toEqual([86, 119]);
  });
});
