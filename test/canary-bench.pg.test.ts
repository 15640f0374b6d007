// ThinkingBox-Bench through the whole pipeline, on Postgres with WAL capture.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { writewatch } from "./support/cli.js";
import { freshDatabase, needPostgres } from "./support/postgres.js";
import { LONG, needShared, ROOT } from "./support/tools.js";

const BENCH = await needShared("the benchmark's replay", "thinkingbox-bench");
const postgres = await needPostgres("the benchmark's replay");
const verdictsIn = (stdout: string) =>
  stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .map(({ id, verdict }) => [id, verdict]);

async function replay(...flags: string[]) {
  const databases = ["--scratch-url", await freshDatabase(), "--store-url", await freshDatabase()];
  const { status, stdout, stderr } = await writewatch(["canary", "replay", ...flags, ...databases]);
  expect(status, stderr.slice(-2000)).toBe(0);
  return { stdout, stderr };
}

describe.skipIf(!BENCH || !postgres)("ThinkingBox-Bench", { timeout: 900_000 }, () => {
  test("all 507 reference runs pass, and a seeded fault in each is caught", async () => {
    const { stderr } = await replay("--pack", BENCH, "--answer-key");
    expect(stderr).toContain("507 of 507 reference runs passed, and 507 of 507 seeded faults were caught");
  });

  test.runIf(LONG).each([
    ["answer key", ["--answer-key"]],
    ["rules", ["--rules", join(ROOT, "rules/thinkingbox")]],
  ])("every played run gets the same verdict as offline, by %s", async (_, by) => {
    const [runs, ...flags] = [join(BENCH, "runs/played.jsonl.gz"), "--pack", BENCH, "--format", "jsonl", ...by];
    const [online, offline] = await Promise.all([
      replay("--runs", runs, ...flags),
      writewatch(["judge", runs, ...flags]),
    ]);
    const verdicts = verdictsIn(online.stdout);
    expect(verdicts).toHaveLength(530);
    expect(verdicts).toEqual(verdictsIn(offline.stdout));
    expect(verdicts.map(([, verdict]) => verdict)).toEqual(expect.arrayContaining(["pass", "fail"]));
  });
});
