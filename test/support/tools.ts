// Finds or installs the programs that tests run. What is installed goes under the git-ignored .tools/.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { lock } from "proper-lockfile";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const TOOLS = join(ROOT, ".tools");
export const SHARED = join(ROOT, "..", "shared");
/** Set by `npm run test:long`, which adds the tests that would take CI past its time. */
export const LONG = Boolean(process.env.WRITEWATCH_TEST_LONG);

export function onPath(program: string) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((dir) => join(dir, program))
    .find((path) => existsSync(path));
}

/** Runs `install` unless `result` exists. Test files run side by side, so only one installs. */
export async function installOnce(result: string, install: () => unknown) {
  mkdirSync(TOOLS, { recursive: true });
  const lockfilePath = join(TOOLS, `${result.slice(TOOLS.length).replace(/\W/g, "_")}.lock`);
  const retries = { retries: 1200, factor: 1, minTimeout: 500 };
  const unlock = await lock(result, { lockfilePath, realpath: false, stale: 600_000, retries });
  try {
    if (!existsSync(result)) await install();
  } finally {
    await unlock();
  }
  return result;
}

/** The path of a program from a conda-forge package. */
export function fromConda(name: string, program: string) {
  const prefix = join(TOOLS, name.replace(/[^\w-]/g, ""));
  return installOnce(join(prefix, "bin", program), () => {
    const conda = ["micromamba", "mamba", "conda"].map(onPath).find(Boolean);
    if (!conda) throw new Error(`${program} is not installed, and there is no micromamba or conda to install it`);
    execFileSync(conda, ["create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", name]);
  });
}

let listsUpdated = false;

/** Asks apt about a package. A new machine has no package lists yet, and only root can fetch them. */
export function aptCache(...args: string[]) {
  if (!listsUpdated && process.getuid?.() === 0) execFileSync("apt-get", ["update", "-qq"]);
  listsUpdated = true;
  return execFileSync("apt-cache", args, { stdio: "pipe" }).toString();
}

/** The folder into which these Debian packages are unpacked, without their dependencies. That needs no root. */
export async function fromDebian(...packages: string[]) {
  const root = join(TOOLS, `debian-${packages[0]}`);
  await installOnce(join(root, "usr"), () => {
    aptCache("show", ...packages);
    mkdirSync(root, { recursive: true });
    execFileSync("apt-get", ["download", ...packages], { cwd: root, stdio: "pipe" });
    for (const file of readdirSync(root)) execFileSync("dpkg-deb", ["-x", file, "."], { cwd: root });
  });
  return root;
}

/**
 * Gets what a suite needs. Where it cannot be had, says so and gives undefined, for `describe.skipIf`.
 * Under CI=true that is a failure.
 */
export async function need<T>(suite: string, get: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await get();
  } catch (error) {
    if (process.env.CI === "true") throw error;
    process.stderr.write(`Left out: ${suite}. ${(error as Error).message}\n`);
    return undefined;
  }
}

/** The path of a folder in ../shared. */
export function needShared(suite: string, folder: string) {
  return need(suite, () => {
    if (!existsSync(join(SHARED, folder))) throw new Error(`../shared/${folder} is not there`);
    return join(SHARED, folder);
  });
}

export async function freePort() {
  const server = createServer();
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}
