// The released commits, each built from its own lock file, and how to run a build as its users do.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { installOnce, need, ROOT, TOOLS } from "../support/tools.js";

/** Add each release here. `settingsModule` exports its schema as `Settings`, since no command prints that. */
const RELEASES = [{ commit: "50949a0aa3e14121f545a7fea7abe95417f41c64", settingsModule: "dist/settings/schema.js" }];

export const exec = promisify(execFile);

/** A build is known by its package's folder. */
export const TODAY = { name: "today", root: ROOT };
export type Build = typeof TODAY;

/** Every release. `release` is undefined where it cannot be had, for `describe.skipIf`. */
export async function needReleases(suite: string) {
  const found = [];
  for (const { commit, settingsModule } of RELEASES) {
    const name = commit.slice(0, 7);
    const root = await need(`${suite} of ${name}`, () => build(commit));
    found.push({ name, release: root && { name, root, settingsModule } });
  }
  return found;
}

async function build(commit: string) {
  const root = join(TOOLS, `released-${commit.slice(0, 7)}`);
  const built = join(root, "built");
  await installOnce(built, async () => {
    await exec("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd: ROOT }).catch(() => {
      throw new Error(`commit ${commit} is not in this clone. If it is shallow, run: git fetch --unshallow`);
    });
    rmSync(root, { recursive: true, force: true });
    mkdirSync(root);
    // Biome refuses a second root configuration inside the project.
    await exec("git", ["archive", "-o", join(root, "source.tar"), commit, ":!biome.json"], { cwd: ROOT });
    await exec("tar", ["-xf", "source.tar"], { cwd: root });
    await exec("npm", ["ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit"], { cwd: root });
    await exec(process.execPath, [".ci/build.mjs", "--no-console"], { cwd: root });
    writeFileSync(built, "");
  });
  return root;
}

const main = ({ root }: Build) => join(root, "dist/cli/main.js");

/** Runs a build's command line to its end. */
export function cli(build: Build, args: string[], env: Record<string, string> = {}) {
  return new Promise<{ status: number; stdout: string; stderr: string }>((resolve) => {
    const options = { env: { ...process.env, ...env }, maxBuffer: 1 << 28 };
    execFile(process.execPath, [main(build), ...args], options, (error, stdout, stderr) =>
      resolve({ status: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
    );
  });
}

/** What a command prints, where it must succeed. */
export async function printed(build: Build, args: string[], env?: Record<string, string>) {
  const { status, stdout, stderr } = await cli(build, args, env);
  if (status !== 0) throw new Error(`${build.name}: \`${args.join(" ")}\` exited with ${status}:\n${stdout}${stderr}`);
  return stdout;
}

/** A release's help never changes, so it is kept beside the build. */
export async function helpOf(release: Build, words: string[]) {
  const file = join(release.root, `${["help", ...words].join("-")}.txt`);
  await installOnce(file, async () => writeFileSync(file, await printed(release, [...words, "--help"])));
  return readFileSync(file, "utf8");
}

export async function serve(build: Build, env: Record<string, string>) {
  const child = spawn(process.execPath, [main(build), "serve"], { env: { ...process.env, ...env } });
  const closed = once(child, "close");
  const output: string[] = [];
  const url = await new Promise<string>((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        output.push(line);
        if (line.includes('"msg":"listening"')) resolve(JSON.parse(line).url);
      });
    }
    closed.then(([status]) => reject(new Error(`${build.name}: serve exited with ${status}:\n${output.join("\n")}`)));
  });
  return {
    url,
    async stop() {
      child.kill();
      await closed;
    },
  };
}

/** A build's `writewatch/sdk`, found through its package's exports. */
export function sdkOf({ root }: Build) {
  return import(createRequire(join(root, "package.json")).resolve("writewatch/sdk"));
}

export const jsonLines = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
