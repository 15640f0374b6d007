import { expect, onTestFinished, test } from "vitest";
import { createWritewatch } from "../../src/sdk/index.js";
import { freshDatabase } from "../support/postgres.js";
import { spawnNode } from "../support/service.js";
import { freePort } from "../support/tools.js";
import { hex, ownSettings, toolEvent } from "./support.js";

export function service(rig) {
  async function serve(kafka, more = {}) {
    const node = await spawnNode({ storeUrl: await freshDatabase(), kafka, ...more });
    onTestFinished(() => node.stop("SIGKILL"));
    return node;
  }

  test("plain events, repeated and out of order, make one run whose verdict is published", async () => {
    const settings = ownSettings(rig.broker.brokers, "event_json", { verdictsTopic: hex(4) });
    const node = await serve(settings);
    const traceId = hex(16);
    const [first, second, own] = [1, 2, 3].map(() => `00-${traceId}-${hex(8)}-01`);
    const calls = [
      toolEvent("find_order", { traceparent: first, args: { id: 7 }, result: { total: "10.10" } }),
      toolEvent("refund", { traceparent: second, ok: false, startedAt: "2026-01-31T09:30:00.500Z" }),
    ];
    const end = toolEvent(undefined, { type: "run_end", traceparent: own, ok: undefined, calls: [first, second] });
    await rig.peer.send(settings.group, calls[1], end, calls[0], calls[1], end);
    const verdicts = await rig.peer.follow(settings.verdictsTopic);
    await expect.poll(() => verdicts.map(({ value }) => value).join()).toContain('"unchecked"');
    await expect
      .poll(() => node.get("/api/v1/runs/r"))
      .toMatchObject({
        verdict: "unchecked",
        calls: [
          { tool: "find_order", args: { id: 7 }, ok: true, result: { total: "10.10" } },
          { tool: "refund", ok: false },
        ],
      });
    expect((await node.get("/api/v1/runs")).items).toHaveLength(1);
    expect((await fetch(`${node.url}/readyz`)).status).toBe(200);
    expect(await node.stop()).toBe(0);
  });

  test("the SDK publishes a run in place of HTTP", async () => {
    const settings = ownSettings(rig.broker.brokers, "otlp_proto");
    const node = await serve(settings);
    const watch = createWritewatch({ kafka: { brokers: settings.brokers, topic: settings.topics[0].name } });
    onTestFinished(() => watch.shutdown());
    await expect.poll(async () => (await fetch(`${node.url}/metrics`)).text()).toContain("writewatch_kafka_up 1");
    await watch.run({ id: "by-kafka" }, () => watch.tool("find_order", ({ id }) => ({ id }))({ id: 7 }));
    await expect
      .poll(() => node.get("/api/v1/runs/by-kafka"))
      .toMatchObject({ verdict: "unchecked", calls: [{ tool: "find_order", result: { id: 7 } }] });
  });

  test("with no broker it starts, stays ready for HTTP, pages with the cause, and exits cleanly", async () => {
    const node = await serve({ brokers: [`127.0.0.1:${await freePort()}`] }, { alerts: { stalledAfter: "1s" } });
    await expect
      .poll(async () => (await node.get("/api/v1/incidents")).items)
      .toMatchObject([{ rule: "kafka-stalled", message: expect.stringMatching(/kafka: .*ECONNREFUSED/) }]);
    expect(await (await fetch(`${node.url}/metrics`)).text()).toContain("writewatch_kafka_up 0");
    expect((await fetch(`${node.url}/readyz`)).status).toBe(200);
    expect(await node.stop()).toBe(0);
  });
}
