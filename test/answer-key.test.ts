import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { readAllJsonLines } from "../src/lib/files.js";
import { RecordedRun } from "../src/packs/format.js";
import { writewatch } from "./support/cli.js";
import { needShared } from "./support/tools.js";

const pack = await needShared("the answer key", "thinkingbox-bench");

describe.skipIf(!pack)("judge --answer-key", () => {
  test("gives the official verdict on every run but the one whose hash tells -0.0 from 0.0", async () => {
    const files = ["golden", "varied", "played"].map((name) => join(pack, "runs", `${name}.jsonl.gz`));
    const { status, stdout } = await writewatch([
      "judge",
      ...files,
      "--pack",
      pack,
      "--answer-key",
      "--format",
      "jsonl",
    ]);
    const lines = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    const runs = (await Promise.all(files.map((file) => readAllJsonLines(file, RecordedRun)))).flat();

    expect(status).toBe(1);
    expect(lines.map(({ id }) => id)).toEqual(runs.map(({ id }) => id));
    expect(lines).toHaveLength(5085);
    const differing = lines.filter(({ verdict }, index) => verdict !== (runs[index].official.pass ? "pass" : "fail"));
    expect(differing.map(({ id, verdict }) => [id, verdict])).toEqual([["played-316", "pass"]]);
  }, 180_000);
});
