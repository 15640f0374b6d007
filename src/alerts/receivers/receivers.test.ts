import { expect, test } from "vitest";
import { finding, testReceiver, verdictOf } from "../../../test/support/alerts.js";
import { freePort } from "../../../test/support/tools.js";
import { checkReceiver } from "../check.js";
import { composeMessage } from "../message.js";
import { pageOf } from "../page.js";
import { send } from "../send.js";
import { AlertSettings } from "../settings.js";

const TYPES = ["webhook", "slack", "pagerduty", "alertmanager"];

function settingsFor(type, url) {
  return AlertSettings.parse({
    receivers: [{ name: type, type, url, ...(type === "pagerduty" && { routingKey: "k".repeat(32) }) }],
  });
}

/** The request that a receiver of this type gets for a run with these findings. */
async function requestOf(type, findings, overrides = {}) {
  const receiver = await testReceiver();
  const settings = settingsFor(type, receiver.url);
  const event = verdictOf(1, findings, overrides);
  const { rule, severity } = findings[0];
  const incident = {
    id: 1,
    kind: "runs",
    state: "open",
    agent: event.agent,
    rule,
    severity,
    runCount: 1,
    openedAt: new Date().toISOString(),
  };
  const parts = { id: "1", type: "incident.opened", createdAt: new Date(), incident, run: pageOf(event, findings) };
  const message = composeMessage(parts, {
    baseUrl: "https://watch.example",
    traceUrl: "https://traces.example/{traceId}",
  });
  expect(await send(settings.receivers[0], message, settings)).toBeUndefined();
  return receiver.attempts[0];
}

test.each(TYPES)(
  "%s: a page names the wrong cell and the version, and links to run, trace and runbook",
  async (type) => {
    const { raw } = await requestOf(type, [finding({ runbook: "https://wiki.example/refunds" })]);
    const links = [
      "https://watch.example/runs/run-1",
      `https://traces.example/${"ab".repeat(16)}`,
      "https://wiki.example/refunds",
    ];
    for (const part of ["refunds", "amount", "12.00", "120.00", "1.4.2", ...links]) expect(raw).toContain(part);
  },
);

test.each(TYPES)("%s: a page holds no redacted value, nor what one was compared with", async (type) => {
  const { raw } = await requestOf(type, [
    finding({ key: { email: "redacted:c0ffee" }, message: 'The row of "redacted:c0ffee" is wrong.' }),
    finding({ expected: "plain-secret", actual: { deep: ["redacted:c0ffee"] }, message: "It should be plain-secret." }),
  ]);
  expect(raw).not.toMatch(/c0ffee|plain-secret/);
  expect(raw).toContain("[redacted]");
});

test("Slack shows mentions, links and formatting in users' text as text", async () => {
  const text = "<!channel> <https://other.example|click> *bold* & more";
  const { body, raw } = await requestOf("slack", [finding({ actual: text, message: text })], {
    agent: text,
    runId: "a>b|c",
  });
  expect(raw).not.toMatch(/<!channel|<https:\/\/other/);
  expect(body.mrkdwn).toBe(false);
  expect(body.blocks[0].text).toMatchObject({ type: "plain_text", text: expect.stringContaining("&lt;!channel&gt;") });
  expect(body.blocks.at(-1).elements[0].text).toBe("<https://watch.example/runs/a%3Eb%7Cc|Run>");
});

test("huge values and many findings stay within each receiver's limits", async () => {
  const huge = "<😀".repeat(20_000);
  const findings = Array(500).fill(finding({ message: huge, expected: [huge], actual: huge, key: { id: huge } }));
  const [webhook, slack, pagerDuty] = await Promise.all(
    TYPES.map((type) => requestOf(type, findings, { agent: "a".repeat(200) })),
  );
  expect(webhook.raw.length).toBeLessThan(20_000);
  expect(webhook.body.data.run.findingCount).toBe(500);
  for (const { text } of slack.body.blocks.slice(0, 2)) expect(text.text.length).toBeLessThanOrEqual(3000);
  expect(pagerDuty.body.payload.summary.length).toBeLessThanOrEqual(1024);
  expect(Buffer.byteLength(pagerDuty.raw)).toBeLessThan(512_000);
});

test("a user and password in the URL are sent as basic authentication", async () => {
  const receiver = await testReceiver();
  const [alertmanager] = settingsFor("alertmanager", `${receiver.url.replace("//", "//me:p%40ss@")}am/`).receivers;
  await checkReceiver(alertmanager);
  expect(receiver.attempts).toMatchObject([
    { path: "/am/api/v2/status", headers: { authorization: `Basic ${btoa("me:p@ss")}` } },
  ]);
});

test("a receiver's check sends nothing, and names what it cannot reach but not the secret path", async () => {
  const receiver = await testReceiver();
  expect(await checkReceiver(settingsFor("slack", receiver.url).receivers[0])).toBeUndefined();
  expect(receiver.attempts).toEqual([]);
  const problem = await checkReceiver(settingsFor("slack", `http://127.0.0.1:${await freePort()}/secret`).receivers[0]);
  expect(problem).toContain("ECONNREFUSED");
  expect(problem).not.toContain("secret");
});
