// The package as a user gets it: installed outside the checkout, with none of its development tools.
import { execFile } from "node:child_process";
import { cpSync, existsSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folderWith, writewatch } from "./support/cli.js";
import { fromConda, LONG, need, ROOT } from "./support/tools.js";

const exec = promisify(execFile);
const INSTALL_MS = 600_000;
const lts = LONG && (await need("the package on the current LTS of Node", () => fromConda("nodejs=26", "node")));
const repository = await need("the package from a git URL", () => exec("git", ["rev-parse", "HEAD"], { cwd: ROOT }));

const AGENT = `
import { createWritewatch, type VerifyReply } from "writewatch/sdk";

const watch = createWritewatch({ agent: "support", exporter: { export() {}, shutdown: async () => {} } });
const double = watch.tool("double", async ({ amount }: { amount: number }) => amount * 2);
const doubled: number = await watch.run({ id: "one" }, () => double({ amount: 21 }));
// @ts-expect-error: the tool keeps its types
const wrong: () => Promise<string> = () => double({ amount: 1 });
const verdict: VerifyReply["verdict"] = "pass";
console.log(doubled, typeof wrong, verdict);
process.exit(0);
`;

async function installAndTry(source, node) {
  const compilerOptions = { strict: true, module: "nodenext", target: "es2022", skipLibCheck: true, types: ["node"] };
  const cwd = folderWith({
    "package.json": JSON.stringify({ type: "module", private: true }),
    "tsconfig.json": JSON.stringify({
      compilerOptions: { ...compilerOptions, typeRoots: [join(ROOT, "node_modules/@types")] },
    }),
    "agent.ts": AGENT,
  });
  await exec("npm", ["install", "--prefer-offline", "--no-audit", source], { cwd });
  expect(existsSync(join(cwd, "node_modules/writewatch/dist/console/index.html"))).toBe(true);

  await exec(join(ROOT, "node_modules/.bin/tsc"), [], { cwd }).catch((error) => expect.fail(error.stdout));
  expect((await exec(node, ["agent.js"], { cwd })).stdout).toBe("42 function pass\n");

  const env = { ...process.env, PATH: dirname(node) + delimiter + process.env.PATH };
  const installed = (...args) => exec(join(cwd, "node_modules/.bin/writewatch"), args, { cwd, env });
  expect((await installed("demo", "--once")).stdout).toContain("7 runs, 3 silent wrong writes.");
}

test.runIf(LONG)(
  "from npm pack, the demo runs and the SDK imports with its types",
  async () => {
    // Packing runs the build, which would pull dist/ away from the tests that run beside this one.
    const copy = folderWith();
    const { files } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
    for (const path of ["package.json", ...files]) cpSync(join(ROOT, path), join(copy, path), { recursive: true });
    await exec("npm", ["pkg", "delete", "scripts.prepare"], { cwd: copy });
    const tarball = (await exec("npm", ["pack", "--silent"], { cwd: copy })).stdout.trim();
    await installAndTry(join(copy, tarball), process.execPath);
  },
  INSTALL_MS,
);

test.skipIf(!repository || !lts)(
  "the same from a git URL, on the current LTS of Node",
  () => installAndTry(`git+${pathToFileURL(ROOT)}#${repository.stdout.trim()}`, lts),
  INSTALL_MS,
);

test.runIf(LONG)("every command has help that describes it and each of its options", async () => {
  async function check(words) {
    const { status, stdout } = await writewatch([...words, "--help"]);
    expect([words, status]).toEqual([words, 0]);
    expect(stdout).toMatch(new RegExp(`^Usage: ${["writewatch", ...words].join(" ")} .*\n\n(?!Options|Arguments)\\w`));
    expect(stdout).not.toMatch(/^ {2}--?[\w-]+(?: <[^>]+>)? *\n(?! {10})/m);
    const commands = [...(stdout.split("\nCommands:\n")[1] ?? "").matchAll(/^ {2}(?!help)([a-z]+)/gm)];
    let count = 1;
    for (const [, name] of commands) count += await check([...words, name]);
    return count;
  }
  expect(await check([])).toBeGreaterThan(25);
});
