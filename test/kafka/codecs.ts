import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { folderWith } from "../support/cli.js";
import { hex, ownSettings, startPart, toolEvent } from "./support.js";

const CODECS = ["gzip", "snappy", "lz4", "zstd"];

export function codecs(rig) {
  /** Sends one batch for each entry, with the Java producer. */
  function produce(topic: string, batches: Record<string, string[]>) {
    const dir = folderWith(Object.fromEntries(Object.entries(batches).map(([codec, all]) => [codec, all.join("\n")])));
    const files = Object.keys(batches).map((codec) => join(dir, codec));
    const program = [join(import.meta.dirname, "Produce.java"), rig.broker.brokers[0], topic, ...files];
    return promisify(execFile)(rig.tools.java, [...rig.tools.flags, ...program]);
  }

  test("reads the Java producer's gzip, snappy, lz4 and zstd batches of many blocks", async () => {
    const settings = ownSettings(rig.broker.brokers);
    const sent = CODECS.map((codec) => [codec, Array.from({ length: 300 }, () => `${hex(200)}${"é".repeat(500)}`)]);
    const batches = sent.map(([codec, all]) => [codec, all.map((args) => toolEvent(codec, { args }))]);
    await produce(settings.group, Object.fromEntries(batches));
    const part = await startPart(settings);
    await expect.poll(() => part.tools().length).toBe(1200);
    expect(part.store.stored.map(({ call }) => call.args)).toEqual(sent.flatMap(([, all]) => all));
  });

  test("sets aside a batch that would decompress past the limit, and reads on", async () => {
    const settings = ownSettings(rig.broker.brokers);
    const configEntries = [{ name: "max.message.bytes", value: "8000000" }];
    const topics = [{ topic: settings.group, numPartitions: 1, configEntries }];
    await rig.peer.admin.createTopics({ topics, waitForLeaders: false });
    const huge = ["x".repeat(65 * 2 ** 20)];
    await produce(settings.group, Object.fromEntries(CODECS.map((codec) => [codec, huge])));
    await rig.peer.send(settings.group, toolEvent("after"));
    const part = await startPart(settings);
    await expect.poll(part.tools).toEqual(["after"]);
    const letters = await rig.peer.follow(settings.deadLetterTopic);
    await expect.poll(() => letters.map((letter) => letter["writewatch-offset"]).sort()).toEqual(["0", "1", "2", "3"]);
    for (const letter of letters) expect(letter["writewatch-reason"]).toMatch(/more than 64 MiB/);
  });
}
