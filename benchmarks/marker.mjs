// What the SDK costs an agent's writes: pgbench's TPC-B transaction and a one-row update, through a plain `pg`
// client and through a wrapped one. The two take turns, so that both meet the same noise.
//
//   pgbench -i SCRATCH_URL && node benchmarks/marker.mjs SCRATCH_URL [ROUNDS]
import { randomInt } from "node:crypto";
import pg from "pg";
import { createWritewatch } from "writewatch/sdk";

const [url, rounds = 5000] = process.argv.slice(2);
if (!url) throw new Error("Give the URL of a scratch database that `pgbench -i` has filled.");

const discard = { export: (_spans, done) => done({ code: 0 }), shutdown: async () => {} };
const watch = createWritewatch({ exporter: discard });
const [plain, wrapped] = [new pg.Client(url), watch.pg(new pg.Client(url))];
await Promise.all([plain.connect(), wrapped.connect()]);

const updateAccount = ({ account, delta }, client) =>
  client.query("UPDATE pgbench_accounts SET abalance = abalance + $1 WHERE aid = $2", [delta, account]);

async function tpcB({ account, teller, delta }, client) {
  await client.query("BEGIN");
  await updateAccount({ account, delta }, client);
  await client.query("SELECT abalance FROM pgbench_accounts WHERE aid = $1", [account]);
  await client.query("UPDATE pgbench_tellers SET tbalance = tbalance + $1 WHERE tid = $2", [delta, teller]);
  await client.query("UPDATE pgbench_branches SET bbalance = bbalance + $1 WHERE bid = 1", [delta]);
  await client.query("INSERT INTO pgbench_history VALUES ($1, 1, $2, $3, now())", [teller, account, delta]);
  await client.query("COMMIT");
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

for (const [name, work] of Object.entries({ "TPC-B": tpcB, "One-row update": updateAccount })) {
  const headers = watch.tool(name, watch.headers)();
  const ways = {
    plain: (args) => work(args, plain),
    marked: (args) => new Promise((done) => watch.middleware({ headers }, {}, () => done(work(args, wrapped)))),
    "marked, as a tool call of its own": watch.tool(name, async (args) => void (await work(args, wrapped))),
  };
  const samples = Object.entries(ways).map(([way, run]) => ({ way, run, timesMs: [] }));
  for (let round = 0; round < rounds; round++) {
    for (const turn of samples.keys()) {
      const { run, timesMs } = samples[(round + turn) % samples.length];
      const args = { account: randomInt(1, 100_001), teller: randomInt(1, 11), delta: randomInt(-5000, 5001) };
      const startMs = performance.now();
      await run(args);
      timesMs.push(performance.now() - startMs);
    }
  }
  const plainMs = median(samples[0].timesMs);
  for (const { way, timesMs } of samples) {
    const ms = median(timesMs);
    console.log(`${name}, ${way}: median ${ms.toFixed(3)} ms, ${(plainMs / ms).toFixed(2)} of plain speed`);
  }
}
await Promise.all([plain.end(), wrapped.end(), watch.shutdown()]);
