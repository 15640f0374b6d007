import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { setUpSource } from "../src/capture/setup.js";
import { createWritewatch } from "../src/sdk/index.js";
import { nodeWithHook } from "./support/alerts.js";
import { dropSlots } from "./support/capture.js";
import { freshDatabase, needPostgres, sqlOnce } from "./support/postgres.js";

describe.skipIf(!(await needPostgres("alerts, end to end")))("alerts, end to end", () => {
  test("a wrong write pages with its row, a review resolves it, and a dropped slot opens a notice", async () => {
    const source = { name: "main", url: await freshDatabase() };
    await sqlOnce(
      source.url,
      "CREATE TABLE orders (id int PRIMARY KEY, status text); INSERT INTO orders VALUES (7, 'paid')",
    );
    await setUpSource(source);
    onTestFinished(() => dropSlots(source.url));
    const { node, hook } = await nodeWithHook(
      { hook: { match: { agents: ["support"] } }, stalledAfter: "2s" },
      { sources: [source] },
    );
    await expect.poll(() => node.sources.fence("main", 5000)).toBe(true);

    const watch = createWritewatch({ agent: "support", version: "2.0", url: node.url });
    const pool = watch.pg(new pg.Pool({ connectionString: source.url }));
    const getOrder = watch.tool("get_order", async () => void (await pool.query("UPDATE orders SET status = 'lost'")), {
      readOnly: true,
    });
    await watch.run({ id: "chat-1" }, () => getOrder());
    await Promise.all([watch.shutdown(), pool.end()]);
    await expect.poll(hook.types).toEqual(["incident.opened"]);
    const { run, incident } = hook.accepted[0].data;
    expect(run).toMatchObject({ id: "chat-1", agentVersion: "2.0", findings: [{ table: "orders", key: { id: 7 } }] });
    expect((await node.get("/api/v1/incidents?run=chat-1")).items).toMatchObject([{ id: incident.id }]);

    await node.post("/api/v1/runs/chat-1/reviews", { decision: "fixed" });
    await expect.poll(hook.types).toEqual(["incident.opened", "incident.resolved"]);
    expect(await (await fetch(`${node.url}/metrics`)).text()).toMatch(
      /^writewatch_retained_wal_bytes{source="main"} \d+$/m,
    );

    // Capture may take its slot back before the drop, so that is tried until it shows.
    const gapsAfterDrop = async () => {
      await dropSlots(source.url).catch(() => {});
      await setUpSource(source);
      await node.sources.fence("main", 20_000);
      return (await node.get("/api/v1/incidents?rule=capture-gap")).items.length;
    };
    await expect.poll(gapsAfterDrop, { interval: 2000 }).toBeGreaterThan(0);
  });
});
