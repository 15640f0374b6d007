// The oldest and the newest Postgres, each as the source and as the store. `npm run test:matrix` has the rest.
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { setUpSource } from "../src/capture/setup.js";
import { createWritewatch } from "../src/sdk/index.js";
import { folderWith } from "./support/cli.js";
import { freshDatabase, sqlOnce } from "./support/postgres.js";
import { postgresOfVersion, startPostgres } from "./support/postgres-server.js";
import { startNode } from "./support/service.js";
import { runLike } from "./support/story.js";
import { need } from "./support/tools.js";

const RULES = "contracts: { refund: { writes: [{ insert: refunds, copy: args }] } }";

for (const major of [14, 18]) {
  const bin = await need(`Postgres ${major}`, () => postgresOfVersion(major));
  test.skipIf(!bin)(`on Postgres ${major}, a right write passes and a wrong one fails`, async () => {
    const server = await startPostgres({}, { bin });
    onTestFinished(() => server.remove());
    expect((await sqlOnce(server.url, "SHOW server_version"))[0].server_version).toMatch(new RegExp(`^${major}\\.`));
    await sqlOnce(server.url, "CREATE TABLE refunds (order_id int PRIMARY KEY, amount numeric(10, 2))");
    const source = { name: "shop", url: server.url };
    await setUpSource(source);
    const storeUrl = await freshDatabase(server.url);
    const node = await startNode({ sources: [source], storeUrl, rules: folderWith({ "shop.yaml": RULES }) });
    const watch = createWritewatch({ url: node.url });
    const pool = watch.pg(new pg.Pool({ connectionString: server.url }));
    onTestFinished(() => Promise.all([watch.shutdown().then(node.stop), pool.end()]));
    expect(await node.sources.fence("shop", 60_000)).toBe(true);

    const refund = watch.tool("refund", async ({ order_id, amount }) => {
      await pool.query("INSERT INTO refunds VALUES ($1, least($2::numeric, 100))", [order_id, amount]);
    });
    await watch.run({ id: "right" }, () => refund({ order_id: 1, amount: "10.10" }));
    await watch.run({ id: "wrong" }, () => refund({ order_id: 2, amount: "250.00" }));
    await runLike(node, "right", { verdict: "pass" });
    await runLike(node, "wrong", { verdict: "fail", findings: [{ column: "amount", actual: "100.00" }] });
  });
}
