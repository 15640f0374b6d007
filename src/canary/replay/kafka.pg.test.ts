import { join } from "node:path";
import { Kafka, logLevel } from "kafkajs";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, writewatch } from "../../../test/support/cli.js";
import { deskPack } from "../../../test/support/desk.js";
import { needKafka, startBroker } from "../../../test/support/kafka.js";
import { freshDatabase, needPostgres } from "../../../test/support/postgres.js";
import { startNode } from "../../../test/support/service.js";

const ready = (await needKafka("a replay through Kafka")) && (await needPostgres("a replay through Kafka"));

test.skipIf(!ready)(
  "a replay's spans can go through Kafka, and stay in their scope",
  { timeout: 300_000 },
  async () => {
    const broker = await startBroker();
    onTestFinished(broker.remove);
    const settings = {
      kafka: { brokers: broker.brokers },
      sources: [{ name: "scratch", url: await freshDatabase(), canary: true }],
    };
    const node = await startNode(settings);
    onTestFinished(node.stop);
    await expect.poll(async () => (await node.health.metrics()).text).toContain("writewatch_kafka_up 1");

    const config = join(folderWith({ "s.yaml": JSON.stringify(settings) }), "s.yaml");
    const flags = ["--pack", deskPack(3), "--answer-key", "--url", node.url, "--via", "kafka", "--config", config];
    expect(await writewatch(["canary", "replay", ...flags])).toMatchObject({
      status: 0,
      stderr: expect.stringContaining("3 of 3 seeded faults"),
    });
    expect((await node.get("/api/v1/runs")).items).toEqual([]);
    const admin = new Kafka({ brokers: broker.brokers, logLevel: logLevel.NOTHING }).admin();
    onTestFinished(() => admin.disconnect());
    const partitions = await admin.fetchTopicOffsets("writewatch.spans");
    expect(partitions.reduce((messages, { high }) => messages + Number(high), 0)).toBe(6);
  },
);
