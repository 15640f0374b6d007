// pgbench's bank, and the application that works on it.
import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { setUpSource } from "../../dist/capture/setup.js";
import { folderWith } from "../../test/support/cli.js";
import { later } from "./clean-up.js";
import { type Node, startNode } from "./node.js";
import { type Server, startServer } from "./server.js";
import type { Way } from "./tpc-b.js";

/** Each client works at a branch of its own. */
export const MAX_CLIENTS = 4;

const BANK_RULES = `
contracts:
  transfer:
    writes:
      - { update: pgbench_accounts, where: { aid: args.account }, expect: { abalance: before.abalance + args.delta } }
      - { update: pgbench_tellers, where: { tid: args.teller }, expect: { tbalance: before.tbalance + args.delta } }
      - { update: pgbench_branches, expect: { bbalance: before.bbalance + args.delta } }
      - { insert: pgbench_history, expect: { aid: args.account, delta: args.delta } }
  deposit:
    writes:
      - { update: pgbench_accounts, where: { aid: args.account }, expect: { abalance: before.abalance + args.delta } }
      - { update: pgbench_tellers, where: { tid: args.teller }, expect: { tbalance: before.tbalance + args.delta } }
      - { insert: pgbench_history, expect: { aid: args.account, delta: args.delta } }`;

export async function startBank(walLevel: "replica" | "logical", gate = false): Promise<Server> {
  const server = await startServer(walLevel);
  await promisify(execFile)(join(server.bin, "pgbench"), [
    "--initialize",
    "--quiet",
    `--scale=${MAX_CLIENTS}`,
    server.url,
  ]);
  await server.db.script("CHECKPOINT");
  if (walLevel === "logical") await setUpSource({ name: "main", url: server.url, gate });
  return server;
}

export async function startMonitor(bank: Server, gate = false): Promise<Node> {
  const store = await startServer("replica");
  const sources = [{ name: "main", url: bank.url, gate }];
  return startNode({ storeUrl: store.url, sources, rules: folderWith({ "bank.yaml": BANK_RULES }) });
}

/** Runs the application for a time, and gives its transactions a second. */
export type Application = (ms: number, clients?: number) => Promise<number>;

export async function startApplication(way: Way, ...urls: string[]): Promise<Application> {
  const child = fork(new URL("./tpc-b.ts", import.meta.url), [way, ...urls]);
  later(() => child.kill());
  const died = once(child, "exit").then(() => Promise.reject(new Error(`the ${way} application has stopped`)));
  const answer = async (): Promise<number> => (await Promise.race([once(child, "message"), died]))[0];
  await answer();
  return (ms, clients = 1) => {
    child.send({ ms, clients });
    return answer();
  };
}
