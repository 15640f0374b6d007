import { describe, expect, test } from "vitest";
import { alertmanagerProgram, startAlertmanager } from "../../test/support/alertmanager.js";
import { alertingNode, finding, nodeWithHook, testReceiver, verdictOf } from "../../test/support/alerts.js";
import { needPostgres } from "../../test/support/postgres.js";
import { need } from "../../test/support/tools.js";
import { announceDue } from "./announce.js";
import { recordVerdicts, settleRuns } from "./record.js";

const program = await need("silences at a real Alertmanager", alertmanagerProgram);

const silence = async (node, names = { rule: "refund-*" }) =>
  (await node.post("/api/v1/silences", { ...names, reason: "Rolling back", duration: "1h" })).json();
const end = (node, { id }) => node.post(`/api/v1/silences/${id}/expire`);
const states = async (node) =>
  (await node.get("/api/v1/incidents/1/deliveries")).items.map(({ type, state }) => `${type} ${state}`).reverse();

describe.skipIf(!(await needPostgres("silences")))("silences", () => {
  test.skipIf(!program)("one stops the paging at every receiver, and its end pages each again", async () => {
    const standIn = await testReceiver();
    const alertmanager = await startAlertmanager(program, `${standIn.url}notified`);
    const keys = { pagerduty: { routingKey: "k".repeat(32) }, opsgenie: { apiKey: "key" } };
    const types = ["webhook", "slack", "teams", "pagerduty", "opsgenie"];
    const node = await alertingNode({
      receivers: [
        ...types.map((type) => ({ name: type, type, url: standIn.url + type, ...keys[type] })),
        { name: "am", type: "alertmanager", url: alertmanager.url },
      ],
    });
    const at = (type) => standIn.attempts.filter(({ path }) => path.startsWith(`/${type}`));
    const heard = async () => ({
      webhook: at("webhook").map(({ body }) => `${body.type} ${body.data.incident.runCount}`),
      chat: [at("slack").length, at("teams").length],
      pagerduty: at("pagerduty").map(({ body }) => body.event_action),
      opsgenie: at("opsgenie").map(({ path }) => path.match(/(\w+)(\?|$)/)[1]),
      firing: (await alertmanager.alerts()).length,
    });
    await node.record(verdictOf(1));
    const paged = { webhook: ["incident.opened 1"], chat: [1, 1] };
    await expect.poll(heard).toEqual({ ...paged, pagerduty: ["trigger"], opsgenie: ["alerts"], firing: 1 });

    const [first, second] = [await silence(node), await silence(node, { agent: "support" })];
    await node.record(verdictOf(2));
    await end(node, first);
    await announceDue(node.alerts);
    const quiet = { ...paged, pagerduty: ["trigger", "acknowledge"], opsgenie: ["alerts", "acknowledge"], firing: 0 };
    await expect.poll(heard).toEqual(quiet);

    await node.db.query("UPDATE silences SET expires_at = now() WHERE id = $1", [second.id]);
    await expect.poll(heard).toEqual({
      webhook: ["incident.opened 1", "incident.updated 2"],
      chat: [2, 2],
      pagerduty: ["trigger", "acknowledge", "resolve", "trigger"],
      opsgenie: ["alerts", "acknowledge", "alerts", "message", "unacknowledge"],
      firing: 1,
    });
    expect(at("slack")[1].body.text).toMatch(/^Still open after a silence: support broke refund-amount in 2 runs/);
    expect(new Set(at("pagerduty").map(({ body }) => body.dedup_key)).size).toBe(1);
  });

  test("pages that wait for a receiver that is down are withheld, and the first is sent when it ends", async () => {
    let status = 503;
    const { node, hook } = await nodeWithHook({ hook: { perRun: true }, answer: () => status });
    await node.record(verdictOf(1));
    await expect.poll(async () => (await node.get("/api/v1/incidents?undelivered=true")).items).toHaveLength(1);
    const made = await silence(node);
    await expect.poll(() => states(node)).toEqual(["incident.opened withheld", "run.failed withheld"]);
    status = 200;
    await end(node, made);
    await expect.poll(() => hook.accepted).toMatchObject([{ data: { run: { id: "run-1" } } }]);
  });

  test("a page in flight as it begins is not tried again, and an incident that ends under it is resolved", async () => {
    let answer = (_status) => {};
    const answers = [new Promise((resolve) => (answer = resolve))];
    const { node, hook } = await nodeWithHook({ answer: () => answers.pop() ?? 200 });
    await node.record(verdictOf(1));
    await expect.poll(() => hook.attempts).toHaveLength(1);
    const made = await silence(node);
    await announceDue(node.alerts);
    answer(503);
    await expect.poll(() => states(node)).toEqual(["incident.opened withheld"]);
    await node.db.transaction((tx) => settleRuns(tx, [1], { actor: "ana", decision: "fixed" }));
    await end(node, made);
    await announceDue(node.alerts);
    expect(await node.queued()).toEqual(["hook incident.opened", "hook incident.resolved"]);
  });

  test("a verdict whose commit began before a silence ended does not silence the incident again", async () => {
    const { node } = await nodeWithHook();
    const made = await silence(node);
    await node.record(verdictOf(1));
    await node.db.transaction(async (tx) => {
      await end(node, made);
      await announceDue(node.alerts);
      await recordVerdicts(tx, node.alerts, [verdictOf(2)]);
    });
    await announceDue(node.alerts);
    expect(await node.queued()).toEqual(["hook incident.opened"]);
  });

  test("a name that fits nothing is taken, as for a coming deploy, and said to match nothing", async () => {
    const node = await alertingNode({ quietAfter: { nightly: "1d" } });
    await node.record(verdictOf(1), verdictOf(2, [finding({ rule: "other" })]));
    expect(await silence(node, { agent: "suport", rule: "refund-ammount" })).toMatchObject({
      openIncidents: 0,
      unmatched: {
        agent: expect.stringContaining('Did you mean "support"?'),
        rule: expect.stringContaining('Did you mean "refund-amount"?'),
      },
    });
    const reach = (query) => node.get(`/api/v1/silences/reach?${query}`);
    expect(await reach("agent=sup*")).toEqual({ openIncidents: 2, unmatched: {} });
    for (const query of ["agent=nightly", "rule=capture-gap", "rule=builtin.truncate", "rule=stock.*"]) {
      expect(await reach(query)).toEqual({ openIncidents: 0, unmatched: {} });
    }
  });
});
