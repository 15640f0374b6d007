// A process of 50 agents, each with a refund to make, and a fault that strikes at given steps of their calls.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { createWritewatch } from "../../dist/sdk/index.js";

const { url, monitorUrl, monitorPid, jobs, fault, steps } = JSON.parse(process.argv[2]);

const STEPS = {
  opening: /DECLARE writewatch_guard/,
  writing: /INSERT INTO refunds/,
  settling: /\.settle\(/,
  "looking up": /\.look_up\(/,
  claiming: /\.claim\(/,
  committing: /; COMMIT; CLOSE/,
};
const counts = new Map();
const claimers = new WeakSet();

/** The third time, so that other calls are at other steps. */
function reach(step, connection) {
  counts.set(step, (counts.get(step) ?? 0) + 1);
  if (!steps.includes(step) || counts.get(step) !== 3) return;
  process.send({ struck: step });
  if (fault === "connection") connection?.stream.destroy();
  else process.kill(fault === "monitor" ? monitorPid : process.pid, "SIGKILL");
}

for (const name of ["query", "parse"]) {
  const send = pg.Connection.prototype[name];
  pg.Connection.prototype[name] = function (statement) {
    send.call(this, statement);
    const [step] = Object.entries(STEPS).find(([, pattern]) => pattern.test(statement.text ?? statement)) ?? [];
    if (step === "claiming") claimers.add(this);
    // The commits that count are the approved ones.
    if (step && (step !== "committing" || claimers.delete(this))) reach(step, this);
  };
}

const watch = createWritewatch({ agent: "support", url: monitorUrl, onError() {} });
const pool = watch.pg(new pg.Pool({ connectionString: url, max: 50 }));
pool.on("error", () => {});
const refund = watch.tool(
  "refund",
  async ({ order_id, amount }, { stores }) => {
    await pool.query("INSERT INTO refunds (order_id, amount) VALUES ($1, $2)", [order_id, stores]);
    if (amount > 500) await watch.afterCommit(() => reach("committed"));
    return "done";
  },
  { gate: true, onWaiting: () => reach("waiting") },
);

/** Like an agent that tries again whenever it has no clear answer. */
async function work({ order_id, amount, stores }) {
  for (;;) {
    const call = () => refund({ order_id, amount }, { toolCallId: `call_${order_id}`, stores });
    const error = await watch.run({ id: `order-${order_id}` }, call).then(
      () => undefined,
      (thrown) => thrown,
    );
    if (!error || error.findings?.length > 0 || ["WriteDeclined", "WriteRepeated"].includes(error.name)) return;
    await sleep(200);
  }
}

await Promise.all(jobs.map(work));
await Promise.all([watch.shutdown(), pool.end()]);
process.disconnect();
