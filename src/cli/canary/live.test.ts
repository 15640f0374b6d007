import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { CLI, writewatch } from "../../../test/support/cli.js";
import { deskScript } from "../../../test/support/desk.js";
import { PRICES, rig } from "../../../test/support/live-rig.js";

describe("the command", () => {
  test("goes on after a kill without paying for any reply twice, and its attempts can be judged and reported", async () => {
    let child: ChildProcess | undefined;
    const script = (step) => {
      if (!child || !step.said[0].endsWith("2") || step.results.length === 0) return deskScript()(step);
      child.kill("SIGKILL");
      child = undefined;
      return new Promise(() => {});
    };
    const { command, models, out, dir } = await rig({ tasks: 3, script });
    child = spawn(process.execPath, [CLI, ...command({ concurrency: 1 })]);
    await once(child, "exit");
    appendFileSync(join(out, "journal.jsonl"), '{"type":"rep');

    const { status, stdout } = await writewatch([...command({ prices: PRICES }), "--format", "json"]);
    expect([status, JSON.parse(stdout).overall]).toMatchObject([0, { passed: 3, costUsd: 6 }]);
    // Three replies an attempt, and the one request that was never answered.
    expect(models.requests).toHaveLength(10);
    expect(readFileSync(join(out, "junit.xml"), "utf8")).toContain('tests="3" failures="0"');
    expect((await writewatch(["canary", "report", out])).stdout).toMatch(/pass@1 +100.00%/);
    expect((await writewatch(["judge", join(out, "attempts.jsonl"), "--pack", dir, "--answer-key"])).status).toBe(0);
  });

  test("stops at a wrong key, says so without the key, and keeps what is finished", async () => {
    const refusal = { status: 401, body: { error: { message: "Incorrect key: sk-secret" } } };
    const script = (step) => (step.said[0].endsWith("2") ? refusal : deskScript()(step));
    const { command } = await rig({ tasks: 3, script });
    const { status, stderr } = await writewatch(command({ concurrency: 1 }));
    expect(status).toBe(2);
    expect(stderr).toMatch(/refused the API key \(401\).*\n1 of 3 attempts are kept/);
    expect(stderr).not.toContain("sk-secret");
  });

  test("names the line of a malformed pack", async () => {
    const { command, dir } = await rig();
    appendFileSync(join(dir, "tasks.jsonl"), '{"id": 7}\n');
    expect(await writewatch(command())).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("tasks.jsonl:2: id"),
    });
  });
});
