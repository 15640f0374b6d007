// `writewatch-sdk` as an agent gets it: packed, and installed in an empty project with neither optional peer.
import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import * as sdk from "../src/sdk/index.js";
import { folderWith } from "./support/cli.js";
import { startNode } from "./support/service.js";
import { ROOT } from "./support/tools.js";

const exec = promisify(execFile);

const AGENT = `
import { createWritewatch, type VerifyReply, type WritewatchOptions } from "writewatch-sdk";

const watch = createWritewatch({ agent: "support", url: process.argv[2] });
const double = watch.tool("double", async ({ amount }: { amount: number }) => amount * 2);
const check: VerifyReply = await watch.run({ id: "one" }, async (run) => {
  await double({ amount: 21 });
  return run.verify({ timeoutMs: 60_000 });
});
await watch.shutdown();
console.log(check.verdict);
// @ts-expect-error: the options keep their types
export const wrong: WritewatchOptions = { kafka: { brokers: 1 } };
`;
const compilerOptions = { strict: true, module: "nodenext", target: "es2022", types: ["node"] };
const cwd = folderWith({
  "package.json": JSON.stringify({ type: "module", private: true }),
  "tsconfig.json": JSON.stringify({
    compilerOptions: { ...compilerOptions, typeRoots: [join(ROOT, "node_modules/@types")] },
  }),
  "agent.ts": AGENT,
});
const evaluate = async (code) => (await exec(process.execPath, ["--input-type=module", "-e", code], { cwd })).stdout;

beforeAll(async () => {
  const destination = join(cwd, "packed here");
  await exec("npm", ["run", "pack:sdk", "--", "--pack-destination", destination], { cwd: ROOT });
  expect(readdirSync(destination)).toEqual(["writewatch-sdk-0.1.0.tgz"]);
  const tarball = join(destination, "writewatch-sdk-0.1.0.tgz");
  await exec("npm", ["install", "--prefer-offline", "--no-audit", tarball], { cwd });
}, 600_000);

test("installs at most 20 packages, itself included", async () => {
  const { stdout } = await exec("npm", ["ls", "--all", "--parseable"], { cwd });
  const installed = stdout.trim().split("\n").slice(1);
  expect(installed).toContainEqual(expect.stringMatching(/writewatch-sdk$/));
  expect(installed.length, stdout).toBeLessThanOrEqual(20);
});

test("its types compile, declarations included, and it sends a run", async () => {
  await exec(join(ROOT, "node_modules/.bin/tsc"), [], { cwd }).catch((error) => expect.fail(error.stdout));
  const node = await startNode();
  onTestFinished(() => node.stop());
  expect((await exec(process.execPath, ["agent.js", node.url], { cwd })).stdout).toBe("unchecked\n");
  await expect
    .poll(() => node.get("/api/v1/runs/one"))
    .toMatchObject({ calls: [{ tool: "double", args: { amount: 21 }, result: 42 }] });
});

test("has the exports of writewatch/sdk, and an engine that loads", async () => {
  const printed = await evaluate(`
    const inPackage = (path) => import(new URL(path, import.meta.resolve("writewatch-sdk")));
    const { compileRules } = await inPackage("../engine/rules/rule-set.js");
    const { judge } = await inPackage("../engine/judge/judge.js");
    compileRules([]);
    console.log(JSON.stringify([Object.keys(await import("writewatch-sdk")), typeof judge]));`);
  expect(JSON.parse(printed)).toEqual([Object.keys(sdk).sort(), "function"]);
});

test.each([
  ["kafka: { brokers: [] }", "npm install kafkajs"],
  ["startOpenTelemetry: true", "npm install @opentelemetry/sdk-node"],
])("with %s, says what to install", async (option, advice) => {
  const started = evaluate(`(await import("writewatch-sdk")).createWritewatch({ ${option} })`);
  await expect(started).rejects.toMatchObject({ stderr: expect.stringContaining(advice) });
});
