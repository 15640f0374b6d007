import { createHook } from "node:async_hooks";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { kafkaSpanExporter } from "../../src/kafka/span-exporter.js";
import { SCOPE_HEADER } from "../../src/model/protocol.js";
import { exportTrace, hex, ownSettings, startPart, toolEvent } from "./support.js";

export function consuming(rig) {
  test("is not ready until it has joined, then reads what was sent before it started", async () => {
    const settings = ownSettings(rig.broker.brokers);
    await rig.peer.send(settings.group, toolEvent("early"));
    const part = await startPart(settings);
    expect(part.problem()).toMatch(/not joined/);
    await expect.poll(part.tools).toEqual(["early"]);
    expect(part.problem()).toBeUndefined();
  });

  test("sets a few timers a second while idle, not one every millisecond", async () => {
    const part = await startPart(ownSettings(rig.broker.brokers));
    await expect.poll(part.problem).toBeUndefined();
    let timers = 0;
    const hook = createHook({ init: (_, type) => (timers += Number(type === "Timeout")) }).enable();
    await sleep(1000);
    hook.disable();
    expect(timers).toBeLessThan(50);
  });

  test("the exporter keys by trace, sets its headers, and splits a trace that is over the broker's limit", async () => {
    const settings = ownSettings(rig.broker.brokers, "otlp_proto");
    const part = await startPart(settings);
    const exporter = kafkaSpanExporter({ ...settings, topic: settings.group, headers: { [SCOPE_HEADER]: "7" } });
    const traceId = await exportTrace(exporter, ["a", "b", "c", "d"], { padding: hex(300_000) });
    await expect.poll(part.tools).toEqual(["a", "b", "c", "d"]);
    expect(part.store.stored[0]).toMatchObject({ scope: "canary:7", traceId });
    const messages = await rig.peer.follow(settings.group);
    await expect.poll(() => messages.map(({ key }) => key)).toEqual(Array(4).fill(traceId));
  });

  test("the exporter reports a span that no message can hold", async () => {
    const exporter = kafkaSpanExporter({ brokers: rig.broker.brokers, topic: hex(4) });
    const error = await exportTrace(exporter, ["huge"], { padding: hex(1_500_000) }).catch((thrown) => thrown);
    expect(String(error)).toMatch(/max.message.bytes/);
  });

  test("sets aside what cannot be read or stored, with the reason, and the rest flows on", async () => {
    const settings = ownSettings(rig.broker.brokers);
    await rig.peer.send(
      settings.group,
      toolEvent("first"),
      { key: "k", value: "{cut", headers: { own: "kept" } },
      { value: null },
      toolEvent("typo", { ok: "yes" }),
      { value: toolEvent("stray"), headers: { [SCOPE_HEADER]: "unknown" } },
      toolEvent("poison"),
      toolEvent("last"),
    );
    const part = await startPart(settings);
    part.store.before = async (spans) => {
      if (spans.some(({ call }) => call.tool === "poison")) throw Object.assign(new Error("bad"), { code: "22P05" });
    };
    const letters = await rig.peer.follow(settings.deadLetterTopic);
    await expect.poll(() => letters.length).toBe(5);
    expect(Object.fromEntries(letters.map((one) => [one["writewatch-offset"], one["writewatch-reason"]]))).toEqual({
      1: expect.stringContaining("bad JSON"),
      2: expect.stringContaining("no value"),
      3: expect.stringContaining("ok: "),
      4: "refused: unknown scope",
      5: "refused: bad",
    });
    expect(letters).toContainEqual(
      expect.objectContaining({ key: "k", value: "{cut", own: "kept", "writewatch-topic": settings.group }),
    );
    await expect.poll(() => rig.peer.committed(settings)).toBe(7);
    expect(part.tools()).toEqual(["first", "last"]);
    expect(await part.registry.metrics()).toContain('outcome="dead_letter"} 5');
  });

  test("stores the good spans of a message that also holds a bad one, and sets the message aside", async () => {
    const settings = ownSettings(rig.broker.brokers, "otlp_json");
    const good = { traceId: hex(16), spanId: hex(8), startTimeUnixNano: "1000000", endTimeUnixNano: "2000000" };
    const spans = [good, { ...good, spanId: "short" }];
    await rig.peer.send(settings.group, JSON.stringify({ resourceSpans: [{ scopeSpans: [{ spans }] }] }));
    const part = await startPart(settings);
    const letters = await rig.peer.follow(settings.deadLetterTopic);
    await expect.poll(() => letters[0]?.["writewatch-reason"]).toMatch(/^1 of 2 spans were left out. Span 2/);
    expect(part.store.stored).toMatchObject([{ spanId: good.spanId }]);
  });

  test("a dead letter that is too large for its topic goes without its body", async () => {
    const settings = ownSettings(rig.broker.brokers);
    const configEntries = [{ name: "max.message.bytes", value: "2000" }];
    const topics = [{ topic: settings.deadLetterTopic, numPartitions: 1, configEntries }];
    await rig.peer.admin.createTopics({ topics, waitForLeaders: false });
    await rig.peer.send(settings.group, "small", hex(10_000), toolEvent("after"));
    const part = await startPart(settings);
    const letters = await rig.peer.follow(settings.deadLetterTopic);
    await expect
      .poll(() => letters)
      .toMatchObject([
        { value: "small" },
        { value: undefined, "writewatch-offset": "1", "writewatch-omitted-bytes": "20000" },
      ]);
    await expect.poll(() => rig.peer.committed(settings)).toBe(3);
    expect(part.tools()).toEqual(["after"]);
  });

  test("stores each call once when the store takes longer than the session timeout", async () => {
    const settings = ownSettings(rig.broker.brokers, "event_json", { sessionTimeout: "3s" });
    await rig.peer.send(settings.group, toolEvent("slow"));
    const part = await startPart(settings);
    part.store.before = () => sleep(4500);
    await expect.poll(() => rig.peer.committed(settings)).toBe(1);
    expect(part.tools()).toEqual(["slow"]);
  });

  test("two nodes share the partitions, and one takes all when the other stops", async () => {
    const settings = ownSettings(rig.broker.brokers);
    const sendToAll = (tool) =>
      rig.peer.send(settings.group, ...[0, 1, 2].map((partition) => ({ partition, value: toolEvent(tool) })));
    const [one, other] = [await startPart(settings), await startPart(settings)];
    await expect.poll(() => one.problem() ?? other.problem()).toBeUndefined();
    await sendToAll("shared");
    await expect.poll(() => [one.tools().length, other.tools().length].sort()).toEqual([1, 2]);
    await other.stop();
    await sendToAll("alone");
    await expect.poll(() => one.tools().filter((tool) => tool === "alone")).toHaveLength(3);
    expect(one.tools().length + other.tools().length).toBe(6);
  });
}
