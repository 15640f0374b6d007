import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../support/cli.js";
import { needPostgres } from "../support/postgres.js";
import { ROOT } from "../support/tools.js";

/** The command line of each process that works in the folder, or was told of it. */
function processesIn(folder) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const inside = readlinkSync(`/proc/${pid}/cwd`) + readFileSync(`/proc/${pid}/environ`);
      return inside.includes(folder) ? [readFileSync(`/proc/${pid}/cmdline`, "utf8")] : [];
    } catch {
      return [];
    }
  });
}

const canRun = process.platform === "linux" && (await needPostgres("stopping the benchmark"));

describe.skipIf(!canRun)("the benchmark", () => {
  const signals = ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP"];

  test.each(signals)("leaves no process and no file after %s, and spares a bystander", async (signal) => {
    const folder = folderWith();
    chmodSync(folder, 0o755);
    const options = { cwd: ROOT, env: { ...process.env, TMPDIR: folder, TSX_DISABLE_CACHE: "1" }, stdio: "ignore" };
    const bystander = spawn("sleep", ["600"], options);
    const args = ["--import", "tsx", "benchmarks/main.ts", "--only", "stored-kb-per-run"];
    const benchmark = spawn(process.execPath, args, options);
    onTestFinished(() => void [bystander, benchmark].map((child) => child.kill()));
    await expect.poll(() => processesIn(folder).join("\n")).toMatch(/\0serve\0/);
    expect(processesIn(folder).filter((command) => command.includes("checkpointer"))).toHaveLength(2);

    await Promise.all([once(benchmark, "exit"), benchmark.kill(signal)]);
    const left = () => readdirSync(folder).filter((name) => name.startsWith("writewatch"));
    if (signal !== "SIGKILL") expect(left()).toEqual([]);
    await expect.poll(() => [...left(), ...processesIn(folder)]).toEqual(["sleep\u0000600\0"]);
  });
});
