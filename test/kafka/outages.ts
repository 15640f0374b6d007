import { once } from "node:events";
import { createServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { kafkaSpanExporter } from "../../src/kafka/span-exporter.js";
import { LONG } from "../support/tools.js";
import { exportTrace, hex, ownSettings, startPart, toolEvent } from "./support.js";

export function outages(rig) {
  test("commits nothing and sets nothing aside while the store is down, even across a change of node", async () => {
    const settings = ownSettings(rig.broker.brokers);
    await rig.peer.send(settings.group, toolEvent("one"), toolEvent("two"));
    const startWithStoreDown = async () => {
      const part = await startPart(settings);
      part.store.before = () => Promise.reject(Object.assign(new Error("store is down"), { code: "57P01" }));
      await expect.poll(part.problem).toBe("kafka: store is down");
      return part;
    };
    await (await startWithStoreDown()).stop();
    const part = await startWithStoreDown();
    expect(await rig.peer.committed(settings)).toBe(0);
    part.store.before = async () => {};
    await expect.poll(() => rig.peer.committed(settings)).toBe(2);
    expect(part.tools()).toEqual(["one", "two"]);
    expect(part.problem()).toBeUndefined();
    expect(await rig.peer.admin.listTopics()).not.toContain(settings.deadLetterTopic);
  });

  test("starts and stops beside a broker that accepts connections and never answers", async () => {
    const open = new Set();
    const server = createServer((socket) => open.add(socket.resume().once("close", () => open.delete(socket))));
    onTestFinished(() => void server.close());
    await once(server.listen(0, "127.0.0.1"), "listening");
    const part = await startPart(ownSettings([`127.0.0.1:${server.address().port}`]));
    await expect.poll(() => open.size).toBe(1);
    await part.stop();
    await expect.poll(() => open.size).toBe(0);
  });

  test.runIf(LONG)("is not ready while the broker is dead, and reads and publishes again once it is back", async () => {
    const settings = ownSettings(rig.broker.brokers, "otlp_proto", { verdictsTopic: hex(4) });
    const exportCall = (tool) => exportTrace(kafkaSpanExporter({ ...settings, topic: settings.group }), [tool]);
    const part = await startPart(settings);
    await exportCall("before");
    await part.publish([{ key: "run", value: "before" }]);
    await expect.poll(() => rig.peer.committed(settings)).toBe(1);

    await rig.broker.stop("SIGKILL");
    await expect.poll(part.problem).toMatch(/^kafka: /);
    await expect(part.publish([{ key: "run", value: "lost" }])).rejects.toThrow();
    const late = await startPart(ownSettings(rig.broker.brokers));
    await expect.poll(late.problem).toMatch(/ECONNREFUSED/);
    await rig.broker.start();

    await exportCall("after");
    await expect.poll(part.tools).toEqual(["before", "after"]);
    await expect.poll(() => part.problem() ?? late.problem()).toBeUndefined();
    await part.publish([{ key: "run", value: "after" }]);
    const verdicts = await rig.peer.follow(settings.verdictsTopic);
    await expect.poll(() => verdicts.map(({ value }) => value)).toEqual(["before", "after"]);
  });
}
