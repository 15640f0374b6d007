import { randomBytes } from "node:crypto";
import { pino } from "pino";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { alertmanagerProgram, startAlertmanager } from "../../test/support/alertmanager.js";
import { alertingNode, finding, nodeWithHook, REVISED, testReceiver, verdictOf } from "../../test/support/alerts.js";
import { freshDatabase, needPostgres } from "../../test/support/postgres.js";
import { startReceiver } from "../../test/support/receiver.js";
import { spawnNode, startNode } from "../../test/support/service.js";
import { freePort, LONG, need } from "../../test/support/tools.js";
import { Settings } from "../node/settings.js";
import { openStore } from "../store/open.js";
import { checkReceiver, sendSample } from "./check.js";
import { queueDigests } from "./digest.js";
import { publishVerdicts } from "./publish.js";
import { recordVerdicts } from "./record.js";

const alertmanager = await need("alerts to a real Alertmanager", alertmanagerProgram);
const never = () => new Promise(() => {});

describe.skipIf(!(await needPostgres("delivery")))("delivery", () => {
  // The last test's receiver is down for a real minute, and the other tests run meanwhile.
  const outage = {};
  beforeAll(async () => {
    outage.hook = await startReceiver(() => (Date.now() < (outage.endsAt ?? Infinity) ? 503 : 200));
    const receivers = [{ name: "hook", type: "webhook", url: outage.hook.url, perRun: true }];
    outage.node = await startNode({ alerts: { receivers, updateEvery: "1ms" } });
    const { alerts } = outage.node;
    const events = [verdictOf(1), verdictOf(2), verdictOf(3), ...[1, 2, 3].map((pk) => verdictOf(pk, [], REVISED))];
    for (const event of events) await alerts.db.transaction((tx) => recordVerdicts(tx, alerts, [event]));
    outage.endsAt = Date.now() + 60_000;
  });
  afterAll(async () => {
    await outage.node?.stop();
    outage.hook?.stop();
  });

  test("the Standard Webhooks library verifies a message with either secret, and a retry keeps its id", async () => {
    const secret = [24, 64].map((bytes) => `whsec_${randomBytes(bytes).toString("base64")}`);
    const statuses = [400];
    const { node, hook } = await nodeWithHook({ hook: { secret }, answer: () => statuses.pop() ?? 204 });
    await node.record(verdictOf(1, [finding({ actual: "12 € ✓" })]));
    await expect.poll(hook.types).toEqual(["incident.opened"]);
    const [first, { raw, headers, body }] = hook.attempts;
    for (const one of secret) expect(new Webhook(one).verify(raw, headers)).toEqual(body);
    expect(headers["webhook-id"]).toBe(first.headers["webhook-id"]);
    const kept = () => node.db.query("SELECT state, attempts, incident, page FROM deliveries");
    await expect.poll(kept).toEqual([{ state: "delivered", attempts: 2, incident: null, page: null }]);
  });

  test.runIf(LONG)("a kill between verdict and send loses no alert", async () => {
    let answer = never;
    const hook = await testReceiver(() => answer());
    const settings = {
      storeUrl: await freshDatabase(),
      alerts: { receivers: [{ name: "hook", type: "webhook", url: hook.url }] },
    };
    const doomed = await spawnNode(settings);
    onTestFinished(() => doomed.stop("SIGKILL"));
    const db = await openStore(settings);
    onTestFinished(() => db.close());
    const alerts = { settings: Settings.parse(settings).alerts, log: pino({ level: "silent" }) };
    // One alert is in flight at the kill, and the other has not been picked up.
    await db.transaction((tx) => recordVerdicts(tx, alerts, [verdictOf(1)]));
    await expect.poll(() => hook.attempts.length).toBe(1);
    await db.transaction((tx) => recordVerdicts(tx, alerts, [verdictOf(2, [finding({ rule: "other" })])]));
    await doomed.stop("SIGKILL");

    answer = () => 200;
    await alertingNode(settings.alerts, { storeUrl: settings.storeUrl });
    await expect.poll(() => hook.accepted.map(({ data }) => data.run.id).sort()).toEqual(["run-1", "run-2"]);
    expect(new Set(hook.attempts.map(({ headers }) => headers["webhook-id"])).size).toBe(2);
  });

  test("a receiver that hangs or refuses connections holds up no other, and hears once it is back", async () => {
    const [hanging, working, port] = [await testReceiver(never), await testReceiver(), await freePort()];
    const urls = { hanging: hanging.url, refusing: `http://127.0.0.1:${port}/`, working: working.url };
    const node = await alertingNode({
      receivers: Object.entries(urls).map(([name, url]) => ({ name, type: "webhook", url })),
    });
    await node.record(verdictOf(1));
    await expect.poll(working.types).toEqual(["incident.opened"]);
    const errors = async () =>
      (await node.get("/api/v1/incidents/1/deliveries")).items.map(({ lastError }) => lastError);
    await expect.poll(errors).toEqual([null, expect.stringContaining("ECONNREFUSED"), null]);
    await expect.poll((await testReceiver(undefined, port)).types).toEqual(["incident.opened"]);
  });

  test("PagerDuty's trigger waits out a 429, and its resolve follows under the same key", async () => {
    const answers = [[429, { "retry-after": "2" }]];
    const pagerDuty = await testReceiver(() => answers.pop() ?? 202);
    const node = await alertingNode({
      receivers: [{ name: "pd", type: "pagerduty", url: pagerDuty.url, routingKey: "k".repeat(32) }],
    });
    await node.record(verdictOf(1));
    await node.record(verdictOf(1, [], REVISED));
    await expect.poll(() => pagerDuty.accepted.map((event) => event.event_action)).toEqual(["trigger", "resolve"]);
    expect(pagerDuty.attempts[1].at - pagerDuty.attempts[0].at).toBeGreaterThanOrEqual(1990);
    expect(new Set(pagerDuty.accepted.map((event) => event.dedup_key)).size).toBe(1);
  });

  test("a message that Slack rejects is given up on and counted, and the next is still sent", async () => {
    const statuses = [400];
    const slack = await testReceiver(() => statuses.pop() ?? 200);
    const node = await alertingNode({ receivers: [{ name: "chat", type: "slack", url: slack.url }] });
    await node.record(verdictOf(1));
    await node.record(verdictOf(1, [], REVISED));
    await expect.poll(() => slack.accepted.map(({ text }) => text)).toEqual([expect.stringMatching(/^Resolved/)]);
    expect(await node.metrics.registry.metrics()).toContain('deliveries_total{receiver="chat",result="failed"} 1');
  });

  test("Slack's refusals are final and shown, while a proxy's 403 is tried again", async () => {
    const answers = {
      archived: [410, {}, "channel_is_archived"],
      removed: [404, {}, "no_service"],
      proxied: [403, {}, "Forbidden"],
    };
    const slack = await testReceiver(({ path }) => answers[path.slice(1)]);
    const node = await alertingNode({
      receivers: Object.keys(answers).map((name) => ({ name, type: "slack", url: slack.url + name })),
    });
    await node.record(verdictOf(1));
    await expect.poll(() => slack.attempts.filter(({ path }) => path === "/proxied").length).toBeGreaterThan(1);
    expect(slack.attempts.filter(({ path }) => path !== "/proxied")).toHaveLength(2);
    const failures = async () => (await node.get("/api/v1/receivers")).items.map(({ failure }) => failure);
    await expect.poll(failures).toMatchObject([
      { error: "HTTP 410 channel_is_archived", givenUp: true },
      { error: "HTTP 404 no_service", givenUp: true },
      { error: "HTTP 403 Forbidden", givenUp: false },
    ]);
  });

  test("PagerDuty's digest is resolved by the next one, and once no suspect waits", async () => {
    const pagerDuty = await testReceiver();
    const receiver = { name: "pd", type: "pagerduty", url: pagerDuty.url, routingKey: "k".repeat(32) };
    const node = await alertingNode({ receivers: [{ ...receiver, suspects: "digest" }] });
    async function passPeriod(change) {
      await node.db.query(change);
      await node.db.query("UPDATE digests SET through = through - interval '2 days'");
      await queueDigests(node.alerts);
    }
    await queueDigests(node.alerts);
    await passPeriod(`WITH run AS (
        INSERT INTO runs (scope, id, name, agent, started_at, ended_at, judged_at, verdict, suspect)
        VALUES ('production', 'a', 'a', 'support', now(), now(), now(), 'unchecked', true) RETURNING pk)
      INSERT INTO findings (run_pk, rule, kind, severity, fails, shadow)
      SELECT pk, 'stock.x', 'wrong_value', 'warning', false, false FROM run`);
    await passPeriod("UPDATE runs SET judged_at = now()");
    await node.db.query("UPDATE runs SET review = 'fixed'");
    await node.db.query("UPDATE digests SET checked_at = now() - interval '1 minute'");
    await queueDigests(node.alerts);
    const actions = () => pagerDuty.accepted.map((event) => event.event_action);
    await expect.poll(actions).toEqual(["trigger", "resolve", "trigger", "resolve"]);
    const [first, , second] = pagerDuty.accepted.map((event) => event.dedup_key);
    expect(pagerDuty.accepted.map((event) => event.dedup_key)).toEqual([first, first, second, second]);
  });

  test("the sample links to no run or trace", async () => {
    const { node, hook } = await nodeWithHook({ traceUrl: "https://traces.example/{traceId}" });
    const { alerts } = node.settings;
    expect(await sendSample(alerts, node.url, alerts.receivers[0])).toBeUndefined();
    expect(hook.accepted[0].data.links).toEqual({ incident: `${node.url}/` });
  });

  test.skipIf(!alertmanager)(
    "a real Alertmanager gets the alert, gets it again after a restart, and resolves it",
    async () => {
      const [notified, port] = [await testReceiver(), await freePort()];
      const first = await startAlertmanager(alertmanager, notified.url, port);
      const node = await alertingNode({
        resendEvery: "2s",
        receivers: [{ name: "am", type: "alertmanager", url: first.url }],
      });
      expect(await checkReceiver(node.settings.alerts.receivers[0])).toBeUndefined();
      await node.record(verdictOf(1));
      const alert = {
        labels: { alertname: "WritewatchRunFailed", agent: "support", rule: "refund-amount", severity: "error" },
        annotations: {
          description: expect.stringContaining(
            'refunds {"id":7} amount: wrong value, expected "12.00", actual "120.00"',
          ),
          run_url: `${node.url}/runs/run-1`,
        },
      };
      await expect.poll(() => notified.accepted).toMatchObject([{ status: "firing", alerts: [alert] }]);

      await first.stop();
      const second = await startAlertmanager(alertmanager, notified.url, port);
      await expect
        .poll(() => notified.accepted)
        .toMatchObject([{ status: "firing" }, { status: "firing", alerts: [alert] }]);
      await node.record(verdictOf(1, [], REVISED));
      await expect.poll(() => notified.accepted.at(-1).alerts[0].annotations.summary).toMatch(/^Resolved/);
      expect(notified.accepted.at(-1).status).toBe("resolved");
      expect(await second.alerts()).toEqual([]);
    },
  );

  test("production verdicts are published in batches, each run's in order, and kept while the broker is down", async () => {
    const node = await alertingNode();
    const alerts = { ...node.alerts, publishesVerdicts: true };
    const first = [verdictOf(1), verdictOf(2, []), verdictOf(3, [], { scope: "canary:1" })];
    for (const events of [first, [verdictOf(1, [], REVISED)]]) {
      await alerts.db.transaction((tx) => recordVerdicts(tx, alerts, events));
    }
    await expect(publishVerdicts(alerts, () => Promise.reject(new Error("down")))).rejects.toThrow("down");
    const batches = [];
    const publish = async (messages) =>
      void batches.push(messages.map(({ key, value }) => `${key} ${JSON.parse(value).verdict}`).sort());
    while (await publishVerdicts(alerts, publish));
    expect(batches).toEqual([["run-1 fail", "run-2 pass"], ["run-1 pass"]]);
    expect(await alerts.db.query("TABLE verdict_outbox")).toEqual([]);
  });

  test.runIf(LONG)("a request that gets no answer is ended, and tried again", async () => {
    const { node, hook } = await nodeWithHook({ answer: never });
    await node.record(verdictOf(1));
    await expect.poll(() => hook.attempts.length).toBe(2);
    expect((await node.get("/api/v1/incidents/1/deliveries")).items).toMatchObject([
      { lastError: "no answer in 15 s" },
    ]);
  });

  test.runIf(LONG)(
    "a receiver that is down for a minute loses no alert, and gets only the latest of the updates",
    async () => {
      await expect.poll(() => outage.hook.accepted.length, { timeout: 110_000 }).toBe(6);
      const told = outage.hook.accepted.map(({ type, data }) => `${type} ${data.incident.runCount}`);
      expect(told.filter((line) => line.startsWith("incident"))).toEqual([
        "incident.opened 1",
        "incident.updated 3",
        "incident.resolved 3",
      ]);
      expect(told.filter((line) => line.startsWith("run")).sort()).toEqual([
        "run.failed 1",
        "run.failed 2",
        "run.failed 3",
      ]);
    },
  );
});
