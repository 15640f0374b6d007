// A broker takes seconds to start, so all the suites that need one share this file's.
import { afterAll, beforeAll, describe } from "vitest";
import { needKafka } from "../support/kafka.js";
import { codecs } from "./codecs.js";
import { collector } from "./collector.js";
import { consuming } from "./consuming.js";
import { outages } from "./outages.js";
import { startSecureBroker } from "./secure-broker.js";
import { security } from "./security.js";
import { service } from "./service.js";
import { connectPeer } from "./support.js";

const tools = await needKafka("Kafka");

describe.skipIf(!tools)("with a real broker", () => {
  const rig = { tools };
  beforeAll(async () => {
    rig.broker = await startSecureBroker();
    rig.peer = await connectPeer(rig.broker.brokers);
  });
  afterAll(async () => {
    await rig.peer?.close();
    await rig.broker?.remove();
  });

  // First, as it meets the broker before it has a group coordinator.
  describe("consuming", () => consuming(rig));
  describe("codecs", () => codecs(rig));
  describe("security", () => security(rig));
  describe("the service", () => service(rig));
  describe("the Collector", () => collector(rig));
  describe("outages", () => outages(rig));
});
