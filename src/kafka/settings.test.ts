import { expect, test } from "vitest";
import { openClient } from "./client.js";
import { KafkaSettings } from "./settings.js";

const brokers = ["127.0.0.1:9092"];

test.each([
  [{ brokers: ["a:9092,b:9092"] }, /one host and port/],
  [{ brokers, deadLetterTopic: "writewatch.spans" }, /named twice/],
  [{ brokers, tls: { certFile: "cert.pem" } }, /go together/],
  [{ brokers, sasl: { mechanism: "oauthbearer" } }, /either tokenFile or client/],
])("refuses settings that cannot work (%#)", (settings, cause) => {
  expect(() => KafkaSettings.parse(settings)).toThrow(cause);
});

test("names a TLS file that cannot be read", () => {
  expect(() => openClient({ brokers, tls: { caFile: "missing.pem" } })).toThrow(/kafka.tls.caFile cannot be read/);
});
