// What the monitor makes of gated and failed calls, and of the tools that agents have.
import { describe, expect, test } from "vitest";
import { testReceiver } from "./support/alerts.js";
import { tablesHolding } from "./support/audit.js";
import { folderWith, writewatch } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { call } from "./support/requests.js";
import { runLike, send, trace, watchedNode } from "./support/story.js";

const SCHEMA = `
  CREATE TABLE refunds (id int PRIMARY KEY, amount numeric);
  CREATE TABLE people (id int PRIMARY KEY, email text, tier text);
  CREATE TABLE logins (id int PRIMARY KEY, secret text);
  INSERT INTO people VALUES (1, 'ann@example.com', 'basic')`;
const RULES = `
contracts:
  create_refund:
    writes:
      - insert: refunds
        expect: { amount: args.amount }
`;
const FINDING = {
  ...{ kind: "wrong_value", rule: "contract.create_refund", severity: "error", call: null, tool: "create_refund" },
  ...{ table: "refunds", key: { id: 70 }, column: "amount", message: "The amount is 1200, and should be 12." },
};
const gated = (outcome, more = {}) => ({
  failed: outcome !== "allowed",
  attributes: { "writewatch.call.gate": { outcome, ...more } },
});
const failing = (code) => ({ failed: true, attributes: { "error.type": code } });
const write = (node, span, sql) => node.database.script(`BEGIN; ${span.mark}; ${sql}; COMMIT`);
const metricsOf = async (node) => (await call(node, "GET /metrics")).body;

describe.skipIf(!(await needPostgres("the tool report")))("gated calls and the tool report", () => {
  test("a blocked call that was put right passes, pages nobody, and is counted once", async () => {
    const hook = await testReceiver();
    const node = await watchedNode(SCHEMA, {
      rules: folderWith({ "rules.yaml": RULES }),
      alerts: { receivers: [{ name: "on-call", type: "webhook", url: hook.url, perRun: true }] },
    });
    const mended = trace({ "writewatch.run.id": "mended" });
    const spans = [
      mended.call("create_refund", { amount: 12 }, gated("blocked", { findings: [FINDING] })),
      mended.call("create_refund", { amount: 12 }, gated("allowed", { findings: [{ ...FINDING, shadow: true }] })),
      mended.call("look_up", {}, failing("503")),
      mended.call("look_up"),
      mended.call("look_up", { again: true }, failing("503")),
      mended.call("look_up", { forbidden: true }, failing("403")),
    ];
    await write(node, spans[1], "INSERT INTO refunds VALUES (1, 12)");
    await send(node, [...spans, mended.end()]);
    const run = await runLike(node, "mended", { verdict: "pass", findings: [] });
    expect(run.calls[0].gate).toEqual({ outcome: "blocked", findings: [FINDING] });
    expect((await call(node, "GET /api/v1/audit/export?run=mended&format=csv")).body).toMatch(
      /"blocked",.*should be 12/,
    );

    await send(node, [mended.call("look_up", { late: true })]);
    await runLike(node, "mended", { revision: 2 });
    const givenUp = trace({ "writewatch.run.id": "given-up" });
    await send(node, [givenUp.call("create_refund", { amount: 5 }, gated("blocked")), givenUp.end()]);
    const unmended = await runLike(node, "given-up", { revision: 1 });
    expect(unmended.verdict).not.toBe("fail");
    expect(unmended.findings).toEqual([]);

    expect((await node.get("/api/v1/overview")).recovery).toMatchObject([
      { tool: "create_refund", recoverable: 2, recovered: 1, rate: 0.5, blocked: 2, wouldBlock: 1 },
      { tool: "look_up", recoverable: 2, recovered: 2, rate: 1, blocked: 0, wouldBlock: 0 },
    ]);
    const runsWith = async (query) => (await node.get(`/api/v1/runs?${query}`)).items.map(({ id }) => id);
    expect(
      await Promise.all(["calls=unrecovered", "calls=would_block", "calls=blocked&tool=look_up"].map(runsWith)),
    ).toEqual([["given-up"], ["mended"], []]);
    const metrics = await metricsOf(node);
    expect(metrics).toContain('writewatch_gate_calls_total{agent="support",outcome="blocked"} 2');
    expect(metrics).toContain('writewatch_gate_calls_total{agent="support",outcome="would_block"} 1');
    expect([hook.attempts, (await node.get("/api/v1/incidents")).items]).toEqual([[], []]);

    const earlier = (agent) => node.get(`/api/v1/gate/earlier?agent=${agent}&run=given-up`);
    expect([await earlier("support"), await earlier("another")]).toEqual([{ calls: givenUp.calls }, { calls: [] }]);
    const rules = await call(node, "GET /api/v1/gate/rules?agent=support");
    expect(rules.body).toMatchObject({
      files: [{ path: "rules.yaml", text: RULES }],
      columns: { refunds: expect.anything() },
      arguments: { create_refund: ["amount"] },
    });
    const tag = { "if-none-match": rules.headers.get("etag") };
    expect((await call(node, "GET /api/v1/gate/rules?agent=support", undefined, tag)).status).toBe(304);
    expect((await call(node, "GET /api/v1/gate/rules?agent=another", undefined, tag)).status).toBe(200);

    // The row was never committed, and only the block's finding names it.
    await call(node, "POST /api/v1/audit/erase", { row: { table: "refunds", key: { id: 70 } }, reason: "request 2" });
    expect(await tablesHolding(node.db, "should be 12")).toEqual([]);
  });

  test("the report names tools that are never called, have no contract, or have no way back", async () => {
    const node = await watchedNode(SCHEMA, {
      rules: folderWith({ "rules.yaml": RULES }),
      redact: { key: "a secret of some length", hashColumns: { people: ["email"] }, dropColumns: { "*": ["secret"] } },
    });
    const writes = [
      ["create_refund", "INSERT INTO refunds VALUES (1, 12)"],
      ["set_tier", "UPDATE people SET tier = 'gold'"],
      ["set_email", "UPDATE people SET email = 'a@example.com'"],
      ["set_email_gated", "UPDATE people SET email = 'b@example.com'", gated("allowed")],
      ["set_email_on_trial", "UPDATE people SET email = 'c@example.com'", gated("allowed", { shadow: true })],
      ["add_login", "INSERT INTO logins VALUES (1, 'hunter2')"],
    ];
    const story = trace({ "writewatch.run.id": "busy" });
    const spans = writes.map(([tool, , options]) => story.call(tool, { amount: 12 }, options));
    for (const [place, [, sql]] of writes.entries()) await write(node, spans[place], sql);
    spans.push(story.call("look_up"));
    const definitions = ["look_up", "set_tier", "close_account"].map((name) => ({ type: "function", name }));
    await send(node, [
      ...spans,
      story.root({ "writewatch.run.calls": story.calls, "gen_ai.tool.definitions": definitions }),
    ]);
    const mute = trace({ "writewatch.run.id": "mute" }, { service: "billing" });
    await send(node, [mute.call("look_up"), mute.end()]);
    for (const id of ["busy", "mute"]) await runLike(node, id, { revision: 1 });

    expect((await node.get("/api/v1/tool-report")).agents).toMatchObject([
      { agent: "billing", runs: 1, neverCalled: null, withoutContract: [], unprotected: [] },
      {
        agent: "support",
        neverCalled: ["close_account"],
        withoutContract: ["add_login", "set_email", "set_email_gated", "set_email_on_trial", "set_tier"],
        unprotected: ["add_login", "set_email", "set_email_on_trial"],
      },
    ]);
    const { stdout } = await writewatch(["tools", "--url", node.url, "--agent", "support"]);
    expect(stdout).toMatch(
      /^support: 8 tools and 1 run in the last 30 days\n {2}Offered and never called:\n +close_account/,
    );
    expect(stdout).toMatch(
      /add_login +logins: "secret" is dropped by redaction\n +set_email +people: "email" is redacted/,
    );
    expect((await call(node, "GET /api/v1/tool-report?days=0")).body.error).toContain("days from 1 to 365");
  });
});
