// Fifty agents at once behind PgBouncer, beside ungated traffic, while something dies at each step of a gated call.
// Without WRITEWATCH_GATE_ALL=1, the process and the monitor die at only a few of the steps.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { setUpSource } from "../../src/capture/setup.js";
import { findPgBouncer, startPgBouncer } from "../recipes/pgbouncer.js";
import { dropSlots } from "../support/capture.js";
import { folderWith } from "../support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../support/postgres.js";
import { spawnNode } from "../support/service.js";
import { freePort, need } from "../support/tools.js";
import { RULES, SCHEMA } from "./bank.js";

const pgbouncer = (await needPostgres("a crowd at the gate")) && (await need("a crowd at the gate", findPgBouncer));
const ALL = Boolean(process.env.WRITEWATCH_GATE_ALL);
const DATABASE_STEPS = ["opening", "writing", "settling", "looking up", "claiming", "committing"];
const STEPS = [...DATABASE_STEPS, "waiting", "committed"];
const [RIGHT, WRONG, APPROVED, DECLINED] = [10, 20, 600, 700];
const KINDS = [RIGHT, WRONG, APPROVED, RIGHT, WRONG, APPROVED, RIGHT, WRONG, APPROVED, DECLINED];

test.skipIf(!pgbouncer)(
  "nothing unjudged commits, and nothing approved commits twice",
  { timeout: ALL ? 900_000 : 180_000 },
  async () => {
    const url = await freshDatabase();
    await sqlOnce(
      url,
      `${SCHEMA}; INSERT INTO orders SELECT generate_series(501, 2000); UPDATE orders SET total = 99999`,
    );
    const source = { name: "bank", url, gate: true };
    await setUpSource(source);
    const pooled = await startPgBouncer(pgbouncer, url, 8);
    const settings = {
      port: await freePort(),
      storeUrl: await freshDatabase(),
      sources: [source],
      rules: folderWith({ "bank.yaml": RULES }),
    };
    let node = await spawnNode(settings);
    onTestFinished(() => node.stop().then(() => dropSlots(url)));

    let busy = true;
    onTestFinished(() => {
      busy = false;
    });
    async function approver() {
      for (; busy; await sleep(100)) {
        const { items } = await node.get("/api/v1/approvals?state=pending").catch(() => ({ items: [] }));
        for (const { id } of items) {
          const detail = await node.get(`/api/v1/approvals/${id}`).catch(() => undefined);
          if (!detail) break;
          const { args } = detail.preview;
          const body = JSON.stringify({ decision: args.amount === APPROVED ? "approved" : "declined" });
          const request = { method: "POST", headers: { "content-type": "application/json" }, body };
          await fetch(`${node.url}/api/v1/approvals/${id}/decision`, request).catch(() => {});
        }
      }
    }
    async function bystander() {
      const client = new pg.Client(pooled);
      const notices = [];
      client.on("notice", (notice) => notices.push(notice));
      await client.connect();
      let count = 0;
      for (; busy; await sleep(5)) await client.query("INSERT INTO notes VALUES ($1)", [++count]);
      const { rows: cursors } = await client.query("SELECT name FROM pg_cursors");
      await client.end();
      return { count, notices, cursors };
    }
    const background = Promise.all([bystander(), approver()]);

    const all = [];
    function newJobs() {
      const jobs = Array.from({ length: 50 }, (_, index) => KINDS[index % KINDS.length]).map((amount, index) => ({
        order_id: all.length + index + 1,
        amount,
        stores: amount === WRONG ? amount + 1 : amount,
      }));
      all.push(...jobs);
      return jobs;
    }
    async function crowd(jobs, fault, steps) {
      const task = { url: pooled, monitorUrl: node.url, monitorPid: node.child.pid, jobs, fault, steps };
      const child = fork(new URL("./crowd.mjs", import.meta.url), [JSON.stringify(task)], { execArgv: [] });
      onTestFinished(() => void child.kill());
      const struck = [];
      child.on("message", (message) => struck.push(message.struck));
      const ended = once(child, "close");
      if (fault === "monitor") {
        await once(node.child, "exit");
        node = await spawnNode(settings);
      }
      expect(await ended).toEqual(fault === "process" ? [null, "SIGKILL"] : [0, null]);
      expect(struck.sort()).toEqual(steps.toSorted());
    }

    // Each process makes again the calls of the one that died before it.
    let unfinished = [];
    for (const step of ALL ? STEPS : ["settling", "committing"]) {
      const jobs = newJobs();
      await crowd([...unfinished, ...jobs], "process", [step]);
      unfinished = jobs;
    }
    await crowd(newJobs(), "connection", DATABASE_STEPS);
    for (const step of ALL ? STEPS : ["waiting"]) await crowd(newJobs(), "monitor", [step]);
    const approved = all.filter(({ amount }) => amount === APPROVED);
    await crowd(approved, "none", []);
    busy = false;

    const refunds = await sqlOnce(url, "SELECT order_id, amount::int FROM refunds ORDER BY order_id");
    expect(new Set(refunds.map(({ amount }) => amount))).toEqual(new Set([RIGHT, APPROVED]));
    expect(refunds.filter(({ amount }) => amount === APPROVED)).toEqual(
      approved.map(({ order_id, amount }) => ({ order_id, amount })),
    );
    const [{ count, notices, cursors }] = await background;
    expect([await sqlOnce(url, "SELECT count(*)::int FROM notes"), notices, cursors]).toEqual([[{ count }], [], []]);
  },
);
