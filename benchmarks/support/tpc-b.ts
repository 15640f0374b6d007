// An application that runs pgbench's TPC-B transaction on one `pg` client. Each way has a process of its own, since
// the SDK's async context also slows the code around it. Told a time in milliseconds, it answers with its rate.
import { randomInt } from "node:crypto";
import pg from "pg";

export type Way = "plain" | "marked" | "traced" | "monitored" | "three-writes" | "three-writes-gated";

const [way, url, monitorUrl] = process.argv.slice(2) as [Way, string, string?];
const client = new pg.Client(url);
const DISCARD = {
  export: (_spans: unknown, done: (result: { code: 0 }) => void) => done({ code: 0 }),
  shutdown: async () => {},
};

async function transfer({ account, teller, delta }: Record<"account" | "teller" | "delta", number>): Promise<void> {
  await client.query("BEGIN");
  await client.query("UPDATE pgbench_accounts SET abalance = abalance + $1 WHERE aid = $2", [delta, account]);
  await client.query("SELECT abalance FROM pgbench_accounts WHERE aid = $1", [account]);
  await client.query("UPDATE pgbench_tellers SET tbalance = tbalance + $1 WHERE tid = $2", [delta, teller]);
  await client.query("UPDATE pgbench_branches SET bbalance = bbalance + $1 WHERE bid = 1", [delta]);
  await client.query("INSERT INTO pgbench_history VALUES ($1, 1, $2, $3, now())", [teller, account, delta]);
  await client.query("COMMIT");
}

/** A tool as most are written: on a pool, with one transaction around its writes. */
async function threeWrites(): Promise<typeof transfer> {
  const { createWritewatch } = await import("../../dist/sdk/index.js");
  const watch = createWritewatch({ url: monitorUrl, exporter: DISCARD });
  const pool = watch.pg(new pg.Pool({ connectionString: url }));
  const deposit: typeof transfer = async ({ account, teller, delta }) => {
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

async function wrapped(): Promise<typeof transfer> {
  const { createWritewatch } = await import("../../dist/sdk/index.js");
  const watch = createWritewatch(way === "monitored" ? { url: monitorUrl } : { exporter: DISCARD });
  watch.pg(client);
  const tool = watch.tool("transfer", transfer);
  if (way === "traced") return tool;
  if (way === "monitored") return (args) => watch.run({}, () => tool(args));
  // A service behind a tool: the call arrives in the request's headers.
  const request = { headers: watch.tool("transfer", watch.headers)() };
  return (args) => new Promise((resolve) => watch.middleware(request, {}, () => resolve(transfer(args))));
}

const transact = way === "plain" ? transfer : await (way.startsWith("three-writes") ? threeWrites() : wrapped());
await client.connect();
process.on("message", async (durationMs: number) => {
  const startMs = performance.now();
  let count = 0;
  for (; performance.now() - startMs < durationMs; count++) {
    await transact({ account: randomInt(1, 100_001), teller: randomInt(1, 11), delta: randomInt(1, 5000) });
  }
  process.send?.((1000 * count) / (performance.now() - startMs));
});
process.on("disconnect", () => process.exit());
process.send?.("ready");
