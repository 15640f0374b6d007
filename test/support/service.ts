import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { stringify } from "yaml";
import { Settings } from "../../src/node/settings.js";
import { startNode as start } from "../../src/node/start.js";
import { CLI, folderWith } from "./cli.js";
import { freshDatabase } from "./postgres.js";

/** A node in this process, on a free port, with a store of its own unless the settings name one. */
export async function startNode(settings = {}) {
  const storeUrl = "storeUrl" in settings ? undefined : await freshDatabase();
  const logLevel = process.env.WRITEWATCH_LOG_LEVEL ?? "silent";
  const node = await start(Settings.parse({ port: 0, logLevel, dataDir: folderWith(), storeUrl, ...settings }));
  return { ...node, get: (path: string) => getJson(node.url + path) };
}

/** A node in a process of its own, for tests that kill it. The settings are taken as they are. */
export async function spawnNode(settings = {}, nodeFlags: string[] = [], env = {}) {
  const dir = folderWith({ "writewatch.yaml": stringify({ port: 0, ...settings }) });
  const child = spawn(process.execPath, [...nodeFlags, CLI, "serve", "--config", join(dir, "writewatch.yaml")], {
    cwd: dir,
    env: { ...process.env, ...env },
  });
  const exited = once(child, "exit");
  const output: string[] = [];
  const url = await new Promise<string>((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) => {
        if (output.push(line) > 5000) output.shift();
        if (line.includes('"msg":"listening"')) resolve(JSON.parse(line).url);
      });
    }
    child.once("close", (status) => reject(new Error(`serve exited with ${status}:\n${output.join("\n")}`)));
  });
  return {
    url,
    child,
    output,
    get: (path: string) => getJson(url + path),
    async stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return (await exited)[0];
    },
  };
}

async function getJson(url: string) {
  return (await fetch(url)).json();
}
