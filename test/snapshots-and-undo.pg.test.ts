import { describe, expect, onTestFinished, test } from "vitest";
import { setUpSource } from "../src/capture/setup.js";
import { createWritewatch } from "../src/sdk/index.js";
import { dropSlots, newCall, storedChanges } from "./support/capture.js";
import { writewatch } from "./support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "./support/postgres.js";
import { startNode } from "./support/service.js";

const post = (url, body, headers = {}) =>
  fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });

describe.skipIf(!(await needPostgres("snapshots and undo")))("a running monitor", () => {
  test("stores each posted snapshot once, redacted, also where nothing changed", async () => {
    const node = await startNode({ redact: { dropColumns: { tickets: ["email"] } } });
    onTestFinished(() => node.stop());
    const { traceId, spanId } = newCall();
    const [open, solved] = [{ status: "open" }, { status: "solved" }];
    const images = [
      [null, open],
      [open, solved],
      [solved, solved],
      [solved, null],
      [null, null],
    ];
    const snapshots = images.map(([before, after], n) => ({
      ...{ traceId, spanId, table: "tickets", key: { id: 7 }, takenAtMs: 14 + n },
      ...{ before, after: after && { ...after, email: "a@example.com" } },
    }));
    const url = `${node.url}/api/v1/snapshots`;
    expect(await (await post(url, { snapshots: [...snapshots, ...snapshots] })).json()).toEqual({ accepted: 10 });
    await post(url, { snapshots: snapshots.toReversed() });
    const changes = await storedChanges(node.db);
    expect(changes.map(({ op }) => op)).toEqual(["insert", "update", "update", "delete", "update"]);
    expect(changes.map(({ before, after }) => [before, after])).toEqual(images);
    expect(changes[0]).toMatchObject({ source: "snapshots", marker: { traceId, spanId, via: "snapshot" } });

    const bad = await post(url, { snapshots: [{ ...snapshots[0], spanId: "x" }] });
    expect([bad.status, (await bad.json()).error]).toEqual([400, expect.stringContaining("snapshots[0].spanId")]);
    expect((await post(url, { snapshots }, { "writewatch-scope": "unknown" })).status).toBe(400);
  });

  test("drafts the undo of a wrong run once a reviewer has confirmed it", async () => {
    const source = { name: "main", url: await freshDatabase() };
    await sqlOnce(
      source.url,
      "CREATE TABLE orders (id int PRIMARY KEY, status text); INSERT INTO orders VALUES (1, 'new')",
    );
    await setUpSource(source);
    const node = await startNode({ sources: [source] });
    const sdk = createWritewatch({ url: node.url, agent: "shop" });
    onTestFinished(async () => {
      await sdk.shutdown();
      await node.stop();
      await dropSlots(source.url);
    });
    const getOrder = sdk.tool(
      "get_order",
      () => sqlOnce(source.url, `${sdk.markerSql()}; UPDATE orders SET status = 'lost'`),
      {
        readOnly: true,
      },
    );
    await sdk.run({ id: "run/1" }, () => getOrder());
    const path = "/api/v1/runs/run%2F1";
    await expect.poll(async () => (await node.get(path)).verdict).toBe("fail");

    const early = await writewatch(["undo", "run/1", "--url", node.url]);
    expect(early).toMatchObject({ status: 2, stderr: expect.stringContaining("no reviewer has confirmed") });
    await post(`${node.url}${path}/reviews`, { decision: "confirmed" });
    const { sql } = await node.get(`${path}/undo?rows=findings`);
    const drafted = await writewatch(["undo", "run/1", "--store-url", node.settings.storeUrl]);
    expect(drafted).toMatchObject({ status: 0, stdout: sql });
    expect(await sqlOnce(source.url, "SELECT status FROM orders")).toEqual([{ status: "lost" }]);
    await sqlOnce(source.url, sql);
    expect(await sqlOnce(source.url, "SELECT status FROM orders")).toEqual([{ status: "new" }]);
  });
});
