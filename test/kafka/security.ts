import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { checkKafka } from "../../src/kafka/check.js";
import { KafkaSettings } from "../../src/kafka/settings.js";
import { kafkaSpanExporter } from "../../src/kafka/span-exporter.js";
import { folderWith } from "../support/cli.js";
import { exportTrace, ownSettings, startPart } from "./support.js";

export function security(rig) {
  const withSasl = (sasl) =>
    ownSettings([rig.broker.addresses.SECURE], "otlp_proto", { tls: { caFile: rig.broker.certFile }, sasl });
  const withTokenFile = (token) =>
    withSasl({ mechanism: "oauthbearer", tokenFile: join(folderWith({ token: `${token}\n` }), "token") });
  const check = (settings) => checkKafka(KafkaSettings.parse(settings));
  const failure = (pattern) => [{ status: "fail", message: expect.stringMatching(pattern) }];

  async function expectRoundTrip(settings) {
    await exportTrace(kafkaSpanExporter({ ...settings, topic: settings.group }), ["secured"]);
    await expect.poll((await startPart(settings)).tools).toEqual(["secured"]);
  }

  test("publishes and reads with a client certificate, and is refused without one", async () => {
    const { certFile, keyFile, addresses } = rig.broker;
    const settings = ownSettings([addresses.MUTUAL], "otlp_proto", { tls: { caFile: certFile, certFile, keyFile } });
    await expectRoundTrip(settings);
    expect(await check({ ...settings, tls: { caFile: certFile } })).toEqual(failure(/cannot be used/));
  });

  test("does not trust a broker that its authorities have not signed", async () => {
    expect(await check({ brokers: [rig.broker.addresses.SECURE], tls: true })).toEqual(failure(/self.signed/));
  });

  test.each(["plain", "scram-sha-256", "scram-sha-512"])("publishes and reads with SASL %s", async (mechanism) => {
    await expectRoundTrip(withSasl({ mechanism, username: "monitor", password: "secret" }));
  });

  test("says why it is not ready when the password is wrong", async () => {
    const part = await startPart(withSasl({ mechanism: "plain", username: "monitor", password: "mistyped" }));
    await expect.poll(part.problem).toMatch(/Invalid username or password/);
  });

  test("publishes and reads with a token from a file, and is refused with an expired one", async () => {
    await expectRoundTrip(withTokenFile(rig.broker.token()));
    expect(await check(withTokenFile(rig.broker.token(-3600)))).toEqual(failure(/OAUTHBEARER.*invalid_token/));
  });

  test("publishes and reads with a token got by client credentials", async () => {
    const server = createServer(async (request, response) => {
      const known = request.headers.authorization === `Basic ${btoa("monitor:secret")}`;
      const granted = known && (await text(request)) === "grant_type=client_credentials&scope=kafka";
      response.writeHead(granted ? 200 : 401).end(JSON.stringify(granted ? { access_token: rig.broker.token() } : {}));
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");
    const tokenUrl = `http://127.0.0.1:${server.address().port}/token`;
    const withSecret = (secret) =>
      withSasl({
        mechanism: "oauthbearer",
        extensions: { cluster: "one" },
        client: { tokenUrl, id: "monitor", secret, scope: "kafka" },
      });
    await expectRoundTrip(withSecret("secret"));
    expect(await check(withSecret("mistyped"))).toEqual(failure(/token endpoint answered 401/));
  });

  test("the check names a missing topic, and does not create it", async () => {
    const settings = ownSettings(rig.broker.brokers);
    await rig.peer.send(settings.group, "{}");
    expect(await check(settings)).toMatchObject([
      { status: "ok" },
      { status: "warn", message: expect.stringContaining(settings.deadLetterTopic) },
    ]);
    expect(await rig.peer.admin.listTopics()).not.toContain(settings.deadLetterTopic);
  });
}
