import { describe, expect, test } from "vitest";
import { createWritewatch } from "../src/sdk/index.js";
import { meeting, watchedShop } from "./recipes/shop.js";
import { needPostgres } from "./support/postgres.js";

const AGENTS = 50;
const ACCOUNTS = 5;
const SCHEMA = `
  CREATE TABLE accounts (id int PRIMARY KEY, writer text);
  CREATE TABLE entries (writer text PRIMARY KEY);
  INSERT INTO accounts SELECT generate_series(0, ${ACCOUNTS - 1})`;

// Every write names its writer, so each change says for itself whose it is.
const touch = (on, account, writer) => on.query("UPDATE accounts SET writer = $2 WHERE id = $1", [account, writer]);
const enter = (on, writer) => on.query(`INSERT INTO entries VALUES ('${writer}')`);

describe.skipIf(!(await needPostgres("attribution"))).each(["wal", "triggers"])("capture by %s", (mode) => {
  test("gives every change of 50 agents at once to its call, and none of other writers' to an agent", async () => {
    const shop = await watchedShop({ schema: SCHEMA, mode });
    const watch = createWritewatch({ agent: "support", url: shop.node.url });
    const pool = watch.pg(shop.pool({ max: 8 }));
    const write = watch.tool("write", async ({ account, writer }, on) => {
      await touch(on, account, writer);
      await enter(on, writer);
    });
    const retry = watch.tool("retry", async ({ account, writer }, client) => {
      await client.query("SAVEPOINT attempt");
      await enter(client, `${writer} undone`);
      await client.query("ROLLBACK TO attempt");
      await touch(client, account, writer);
      await enter(client, writer);
    });

    const meet = meeting(AGENTS);
    const agent = (n) =>
      watch.run({ id: `run-${n}` }, async () => {
        const args = (step) => ({ account: n % ACCOUNTS, writer: `agent ${n} ${step}` });
        await meet();
        await Promise.all([write(args("a"), pool), write(args("b"), pool)]);
        // One transaction, shared by two calls and by code that is no call.
        const client = await pool.connect();
        await client.query("BEGIN");
        await touch(client, n % ACCOUNTS, `other before ${n}`);
        await write(args("c"), client);
        await retry(args("d"), client);
        await touch(client, n % ACCOUNTS, `other after ${n}`);
        await client.query("COMMIT");
        client.release();
      });
    let [agentsDone, otherWrites] = [false, 0];
    const other = async (on) => {
      while (!agentsDone) await touch(on, otherWrites % ACCOUNTS, `other ${otherWrites++}`);
    };
    const others = [other(pool), other(shop.pool())];
    await Promise.all(Array.from({ length: AGENTS }, (_, n) => agent(n)));
    agentsDone = true;
    await Promise.all([...others, watch.flush()]);
    expect(otherWrites).toBeGreaterThan(ACCOUNTS);

    for (let n = 0; n < AGENTS; n++) {
      const run = await shop.judged(`run-${n}`);
      const writerOf = new Map(run.calls.map((call) => [call.id, call.args.writer]));
      const seen = run.changes.map(({ call, table, after }) => `${writerOf.get(call)}: ${table} ${after.writer}`);
      const writers = ["a", "b", "c", "d"].map((step) => `agent ${n} ${step}`);
      expect(seen.sort()).toEqual(writers.flatMap((one) => [`${one}: accounts ${one}`, `${one}: entries ${one}`]));
      expect(run.findings).toEqual([]);
    }
    expect(await shop.node.db.query("SELECT count(*)::int FROM changes")).toEqual([{ count: AGENTS * 8 }]);
    await watch.shutdown();
  });
});
