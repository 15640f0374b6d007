import { expect, test } from "vitest";
import { finding, testReceiver, verdictOf } from "../../../test/support/alerts.js";
import { freePort } from "../../../test/support/tools.js";
import { checkReceiver } from "../check.js";
import { composeMessage } from "../message.js";
import { pageOf } from "../page.js";
import { ask, send } from "../send.js";
import { AlertSettings } from "../settings.js";

const TYPES = ["webhook", "slack", "pagerduty", "alertmanager", "teams", "opsgenie"];
const KEYS = { pagerduty: { routingKey: "k".repeat(32) }, opsgenie: { apiKey: "key\n" } };

function settingsFor(type, url) {
  return AlertSettings.parse({
    receivers: [{ name: type, type, url, ...KEYS[type] }],
  });
}

/** The request that a receiver of this type gets for a run with these findings. */
async function requestOf(type, findings, overrides = {}, messageType = "incident.opened") {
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
    openedAt: "2026-01-01T00:00:00.000Z",
  };
  const parts = { id: "1", type: messageType, createdAt: new Date(), incident, run: pageOf(event, findings) };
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
    finding({ count: 2, moreKeys: [{ email: "redacted:c0ffee" }] }),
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

test("Teams gets an Adaptive Card, with users' text only where no Markdown or date function is read", async () => {
  const text = "[click](https://other.example) **bold** <at>all</at> {{{DATE(2017-02-14T06:08:39Z)}}";
  const { body } = await requestOf("teams", [finding({ actual: text, message: text })], { agent: text });
  expect(body).toMatchObject({
    type: "message",
    attachments: [{ contentType: "application/vnd.microsoft.card.adaptive" }],
  });
  const { body: blocks, ...rest } = body.attachments[0].content;
  expect(JSON.stringify(rest)).not.toContain("other.example");
  for (const block of blocks) {
    expect(block).toMatchObject({ type: "RichTextBlock", inlines: [{ type: "TextRun" }] });
    expect(block.inlines[0].text).not.toContain("{{");
    expect(block.inlines[0].text.replaceAll("\u2060", "")).toContain(text);
  }
});

test("Opsgenie's alert is made and closed under one alias, with no HTML of a user's", async () => {
  const findings = [finding({ severity: "critical", actual: '<a href="https://other.example">click</a>' })];
  const made = await requestOf("opsgenie", findings);
  expect(made).toMatchObject({
    path: "/v2/alerts",
    headers: { authorization: "GenieKey key" },
    body: { priority: "P1" },
  });
  expect(made.body.description).toContain("&lt;a href=");
  expect(made.body.description).not.toContain("<");
  const closed = await requestOf("opsgenie", findings, {}, "incident.resolved");
  expect(closed).toMatchObject({ method: "POST", path: `/v2/alerts/${made.body.alias}/close?identifierType=alias` });
});

test.each([
  ["opsgenie", 422, "", true],
  ["opsgenie", 401, "", false],
  ["opsgenie", 429, "", false],
  ["teams", 400, '{"error":{"code":"WorkflowTriggerIsNotEnabled"}}', true],
  ["teams", 404, '{"error":{"code":"WorkflowNotFound"}}', true],
  ["teams", 404, "Not Found", false],
  ["teams", 429, "", false],
])("%s: whether %i %s is final: %s", async (type, status, text, final) => {
  const { url } = await testReceiver(() => [status, {}, text]);
  expect(await ask(settingsFor(type, url).receivers[0], [{ url, body: "{}" }])).toMatchObject({ final });
});

test("huge values and many findings stay within each receiver's limits", async () => {
  const huge = "<😀".repeat(20_000);
  const findings = Array(500).fill(finding({ message: huge, expected: [huge], actual: huge, key: { id: huge } }));
  const [webhook, slack, pagerDuty, , teams, opsgenie] = await Promise.all(
    TYPES.map((type) => requestOf(type, findings, { agent: "a".repeat(200) })),
  );
  expect(webhook.raw.length).toBeLessThan(20_000);
  expect(webhook.body.data.run.findingCount).toBe(500);
  for (const { text } of slack.body.blocks.slice(0, 2)) expect(text.text.length).toBeLessThanOrEqual(3000);
  expect(pagerDuty.body.payload.summary.length).toBeLessThanOrEqual(1024);
  expect(Buffer.byteLength(pagerDuty.raw)).toBeLessThan(512_000);
  expect(Math.max(Buffer.byteLength(teams.raw), teams.raw.length * 2)).toBeLessThan(28_000);
  expect(teams.body.attachments[0].content.actions).toHaveLength(3);
  expect(opsgenie.body.message.length).toBeLessThanOrEqual(130);
  expect(opsgenie.body.description.length).toBeLessThanOrEqual(15_000);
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
