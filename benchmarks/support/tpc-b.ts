// An application that runs pgbench's TPC-B transaction on `pg` clients. Each way has a process of its own, since the
// SDK's async context also slows the code around it. Told a time and a number of clients, it answers with its rate.
import { randomInt } from "node:crypto";
import pg from "pg";

export type Way = "plain" | "marked" | "traced" | "monitored" | "three-writes" | "three-writes-gated";
type Transact = (args: Record<"branch" | "account" | "teller" | "delta", number>) => Promise<unknown>;

const ACCOUNTS_PER_BRANCH = 100_000;
const TELLERS_PER_BRANCH = 10;

const [way, url, monitorUrl] = process.argv.slice(2) as [Way, string, string?];
const DISCARD = {
  export: (_spans: unknown, done: (result: { code: 0 }) => void) => done({ code: 0 }),
  shutdown: async () => {},
};
const watch =
  way === "plain"
    ? undefined
    : (await import("../../dist/sdk/index.js")).createWritewatch({
        url: monitorUrl,
        exporter: way === "monitored" ? undefined : DISCARD,
      });
type Watch = NonNullable<typeof watch>;

function transferOn(client: pg.Client): Transact {
  return async ({ branch, account, teller, delta }) => {
    await client.query("BEGIN");
    await client.query("UPDATE pgbench_accounts SET abalance = abalance + $1 WHERE aid = $2", [delta, account]);
    await client.query("SELECT abalance FROM pgbench_accounts WHERE aid = $1", [account]);
    await client.query("UPDATE pgbench_tellers SET tbalance = tbalance + $1 WHERE tid = $2", [delta, teller]);
    await client.query("UPDATE pgbench_branches SET bbalance = bbalance + $1 WHERE bid = $2", [delta, branch]);
    await client.query("INSERT INTO pgbench_history VALUES ($1, $2, $3, $4, now())", [teller, branch, account, delta]);
    await client.query("COMMIT");
  };
}

/** A tool as most are written: on a pool, with one transaction around its writes. */
function threeWrites(watch: Watch): Transact {
  const pool = watch.pg(new pg.Pool({ connectionString: url }));
  const deposit: Transact = async ({ account, teller, delta }) => {
    const tx = await pool.connect();
    await tx.query("BEGIN");
    await tx.query("UPDATE pgbench_accounts SET abalance = abalance + $1 WHERE aid = $2", [delta, account]);
    await tx.query("UPDATE pgbench_tellers SET tbalance = tbalance + $1 WHERE tid = $2", [delta, teller]);
    await tx.query("INSERT INTO pgbench_history VALUES ($1, 1, $2, $3, now())", [teller, account, delta]);
    await tx.query("COMMIT");
    tx.release();
  };
  const tool = watch.tool("deposit", deposit, { gate: way === "three-writes-gated" });
  return (args) => watch.run({}, () => tool(args));
}

async function connect(): Promise<Transact> {
  if (watch && way.startsWith("three-writes")) return threeWrites(watch);
  const client = new pg.Client(url);
  watch?.pg(client);
  await client.connect();
  const transfer = transferOn(client);
  if (!watch) return transfer;
  const tool = watch.tool("transfer", transfer);
  if (way === "traced") return tool;
  if (way === "monitored") return (args) => watch.run({}, () => tool(args));
  // A service behind a tool: the call arrives in the request's headers.
  const request = { headers: watch.tool("transfer", watch.headers)() };
  return (args) => new Promise((resolve) => watch.middleware(request, {}, () => resolve(transfer(args))));
}

const connected: Transact[] = [];
process.on("message", async ({ ms, clients }: { ms: number; clients: number }) => {
  while (connected.length < clients) connected.push(await connect());
  const startMs = performance.now();
  let count = 0;
  async function work(transact: Transact, place: number): Promise<void> {
    const pick = (perBranch: number): number => place * perBranch + randomInt(perBranch) + 1;
    for (; performance.now() - startMs < ms; count++) {
      const [account, teller] = [pick(ACCOUNTS_PER_BRANCH), pick(TELLERS_PER_BRANCH)];
      await transact({ branch: place + 1, account, teller, delta: randomInt(1, 5000) });
    }
  }
  await Promise.all(connected.slice(0, clients).map(work));
  process.send?.((1000 * count) / (performance.now() - startMs));
});
process.on("disconnect", () => process.exit());
process.send?.("ready");
