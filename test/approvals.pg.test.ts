import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { expireSome } from "../src/retention/expire.js";
import { APPROVER, APPROVER_AUTH, approvalRequest } from "./support/approvals.js";
import { tablesHolding } from "./support/audit.js";
import { folderWith } from "./support/cli.js";
import { freshDatabase, needPostgres } from "./support/postgres.js";
import { startReceiver } from "./support/receiver.js";
import { call, TOKENS } from "./support/requests.js";
import { startNode } from "./support/service.js";
import { send, trace } from "./support/story.js";
import { LONG } from "./support/tools.js";

const RULES = `
approvals:
  - id: names-the-customer
    for: refunds
    let: { customer: { one: customers, where: { id: after.customer_id } } }
    message: A refund to \${customer.email}
`;
const REDACT = {
  key: "a secret of some length",
  hashColumns: { customers: ["email"] },
  dropColumns: { customers: ["pin"] },
  hashArgs: { "*": ["phone"] },
};

describe.skipIf(!(await needPostgres("approvals")))("approvals", () => {
  let [settings, node, other, desk, onCall] = [];

  const ask = async (request, token = TOKENS.ingest, at = node) =>
    (await call(at, "POST /api/v1/gate/approvals", request, token)).body;
  const poll = async (id, waitMs = 0, at = node) =>
    (await call(at, `GET /api/v1/gate/approvals/${id}?waitMs=${waitMs}`, undefined, TOKENS.ingest)).body;
  const decide = (id, decision, as = APPROVER, at = node, note = undefined) =>
    call(at, `POST /api/v1/approvals/${id}/decision`, { decision, note }, as);
  const read = async (path) => (await call(node, `GET ${path}`, undefined, TOKENS.admin)).body;
  const erase = async (what) =>
    (await call(node, "POST /api/v1/audit/erase", { ...what, reason: "request 1" }, TOKENS.admin)).body;
  const heardOf = (id) => desk.accepted.filter(({ data }) => data?.approval.id === id);

  beforeAll(async () => {
    [desk, onCall] = [await startReceiver(), await startReceiver()];
    const receivers = [
      { name: "desk", type: "webhook", url: desk.url, approvals: "only" },
      { name: "chat", type: "slack", url: desk.url, approvals: "also", match: { agents: ["chatty"] } },
      { name: "on-call", type: "webhook", url: onCall.url, perRun: true },
      { name: "pager", type: "pagerduty", url: onCall.url, routingKey: "k".repeat(32) },
    ];
    settings = {
      storeUrl: await freshDatabase(),
      dataDir: folderWith(),
      rules: folderWith({ "rules.yaml": RULES }),
      auth: APPROVER_AUTH,
      alerts: { receivers },
      approvals: { maxPending: 8 },
      redact: REDACT,
    };
    node = await startNode(settings);
    other = await startNode(settings);
  });
  afterAll(async () => {
    await Promise.all([node.stop(), other.stop()]);
    for (const receiver of [desk, onCall]) receiver.stop();
  });

  test("many tries on two nodes ask once, and of two deciders the second sees the first", async () => {
    const request = approvalRequest();
    const asked = await Promise.all([node, other, node, other].map((at) => ask(request, TOKENS.ingest, at)));
    const [{ id }] = asked;
    expect(asked).toMatchObject(Array(4).fill({ id, state: "pending" }));
    expect((await ask({ ...request, replaces: id })).id).toBe(id);
    await expect.poll(() => heardOf(id)).toHaveLength(1);
    expect(heardOf(id)[0]).toMatchObject({
      type: "approval.requested",
      data: { summary: "support asks for approval to run create_refund", approval: { rowCount: 2 } },
    });
    expect(JSON.stringify(heardOf(id))).not.toContain("damaged");

    const waiting = poll(id, 20_000, other);
    const answers = await Promise.all([
      decide(id, "approved", APPROVER, node, "Fine"),
      decide(id, "declined", TOKENS.admin, other, "No"),
    ]);
    const [won, lost] = answers.toSorted((a, b) => a.status - b.status);
    const { state, decidedBy, note } = won.body;
    expect([won.status, lost.status, lost.body.error]).toEqual([200, 409, `it was already ${state} by ${decidedBy}`]);
    expect(await waiting).toMatchObject({ state, by: decidedBy, note });
    expect(await ask(request)).toMatchObject({ id, state });
    expect((await decide(id, state, state === "approved" ? APPROVER : TOKENS.admin)).status).toBe(200);
    await expect.poll(() => heardOf(id).map(({ type }) => type)).toEqual(["approval.requested", "approval.ended"]);

    const again = await Promise.all([node, other].map((at) => ask({ ...request, replaces: id }, TOKENS.ingest, at)));
    expect(again).toMatchObject(Array(2).fill({ id: again[0].id, state: "pending" }));
    expect(again[0].id).not.toBe(id);
    expect((await read("/api/v1/audit/entries?kind=approval")).items.map(({ actor }) => actor)).toEqual([
      "token:ingest",
      decidedBy,
      "token:ingest",
    ]);
    expect(onCall.attempts).toEqual([]);
  });

  test("only an approver decides, never the token that asked, and an agent reads no row", async () => {
    const { id, url } = await ask(approvalRequest());
    const statuses = [{}, TOKENS.ingest, TOKENS.viewer, TOKENS.reviewer].map(
      async (as) => (await decide(id, "approved", as)).status,
    );
    expect(await Promise.all(statuses)).toEqual([401, 403, 403, 403]);
    await fetch(`${url}?decision=approved`);
    const path = `/api/v1/approvals/${id}`;
    expect((await call(node, `GET ${path}/decision?decision=approved`, undefined, APPROVER)).status).toBe(405);
    expect((await call(node, `GET ${path}`, undefined, TOKENS.ingest)).status).toBe(403);
    expect((await call(node, "POST /api/v1/gate/approvals", approvalRequest(), APPROVER)).status).toBe(403);
    expect((await call(node, `POST ${path}/decision`, {}, APPROVER)).status).toBe(400);
    expect(await poll(id)).toEqual({ id, state: "pending", url, expiresAtMs: expect.any(Number) });

    const own = await ask(approvalRequest(), TOKENS.admin);
    expect((await decide(own.id, "approved", TOKENS.admin)).body.error).toContain("somebody else must decide");
  });

  test("a request outlives its node, whose stop ends a wait, and both a request and consent expire", async () => {
    const { id } = await ask(approvalRequest({ agent: "brief" }), TOKENS.ingest, other);
    const waiting = poll(id, 25_000, other);
    const [unanswered, granted] = [
      await ask(approvalRequest({ agent: "brief", expiresInMs: 1 })),
      await ask(approvalRequest({ agent: "brief", expiresInMs: 2500 })),
    ];
    expect((await decide(granted.id, "approved")).status).toBe(200);
    expect((await decide(unanswered.id, "approved")).body.error).toContain("has expired");
    await other.stop();
    expect((await waiting).state).toBe("pending");
    other = await startNode(settings);
    await decide(id, "declined", APPROVER, other, "Not\0 today");
    expect(await poll(id)).toMatchObject({ state: "declined", note: "Not\0 today" });

    await expect.poll(() => poll(granted.id)).toMatchObject({ state: "expired" });
    await expect.poll(() => heardOf(unanswered.id).at(-1)?.data.approval.state).toBe("expired");
    const idsOf = async (state) =>
      (await read(`/api/v1/approvals?agent=brief&state=${state}`)).items.map((it) => it.id);
    expect([await idsOf("expired"), await idsOf("approved"), await idsOf("pending")]).toEqual([
      [unanswered.id],
      [granted.id],
      [],
    ]);
    const metrics = await read("/metrics");
    expect(metrics).toContain('writewatch_approvals_total{agent="brief",state="approved"} 1');
    expect(metrics).toMatch(/writewatch_pending_approvals [1-9]/);
  });

  test("the rows, arguments and reasons are redacted, in the store and in Slack", async () => {
    const [before, after] = [
      { id: 1, email: "ann@example.com", pin: "4711-old", tier: "basic" },
      { id: 1, email: "ann@example.com", pin: "4711-new", tier: "gold" },
    ];
    const { id, url } = await ask(
      approvalRequest({
        agent: "chatty",
        args: { phone: "555-0100" },
        changes: [{ table: "customers", op: "update", key: { id: 1 }, before, after }],
        reasons: [
          { rule: "tool", message: "<!channel> ann@example.com at 555-0100 gets 4711-new" },
          { rule: "names-the-customer", message: "A refund to bob@example.com" },
        ],
      }),
    );
    const hashed = expect.stringMatching(/^redacted:/);
    expect((await read(`/api/v1/approvals/${id}`)).preview).toMatchObject({
      args: { phone: hashed },
      changes: [{ before: { email: hashed, tier: "basic" }, after: { tier: "gold" } }],
      hiddenColumns: ["customers.pin"],
    });
    await expect.poll(() => desk.accepted.filter(({ blocks }) => blocks)).toHaveLength(1);
    const slack = JSON.stringify(desk.accepted.find(({ blocks }) => blocks));
    expect(slack).toMatch(new RegExp(`&lt;!channel&gt;.*${url.slice(url.indexOf("/approvals"))}\\|See the rows`));
    for (const secret of ["ann@example.com", "bob@example.com", "555-0100", "4711-"]) {
      expect([secret, await tablesHolding(node.db, secret), slack.includes(secret)]).toEqual([secret, [], false]);
    }
  });

  test("the gate's routes class an error, and name text that no gate made", async () => {
    const post = (path, body) => call(node, `POST /api/v1/gate/${path}`, body, TOKENS.ingest);
    const made = { id: "1", tool: "t", ok: true, startMs: 1, endMs: 2 };
    const classOf = async (fields) => (await post("classify", { agent: "a", call: { ...made, ...fields } })).body;
    expect([await classOf({}), await classOf({ ok: false, errorCode: "40001" })]).toMatchObject([
      null,
      { class: "recoverable", by: "SQLSTATE 40001" },
    ]);
    const run = { id: "r", agent: "a", startMs: 1 };
    const judge = (settled) =>
      post("judge", { run, earlier: { calls: [], changes: [] }, call: made, images: [], settled });
    const settled = { protocol: 1, intact: true, count: 0, startMs: 1, nowMs: 2, relations: [] };
    expect((await judge(JSON.stringify(settled))).body).toMatchObject({ outcome: "allow", count: 0 });
    expect(await judge("{")).toMatchObject({ status: 400, body: { error: expect.stringContaining("body.settled") } });
  });

  test("an agent in a loop is refused, and holds up no other", async () => {
    for (let n = 0; n < 8; n++) await ask(approvalRequest({ agent: "looping" }));
    const refused = await call(
      node,
      "POST /api/v1/gate/approvals",
      approvalRequest({ agent: "looping" }),
      TOKENS.ingest,
    );
    expect([refused.status, refused.body.error]).toEqual([429, expect.stringContaining("approvals.maxPending")]);
    expect((await ask(approvalRequest({ agent: "calm" }))).state).toBe("pending");
  });

  test("a run's export has its approval, and erasure by run, row or value takes the rows and the note", async () => {
    const story = trace({ "writewatch.run.id": "asked" });
    const attributes = { "writewatch.call.gate": { outcome: "waiting" } };
    const spans = [story.call("create_refund", {}, { failed: true, attributes }), story.end()];
    const about = (name, more = {}) => {
      const changes = [{ table: "people", op: "delete", key: { id: name }, before: { id: name }, after: null }];
      return ask(approvalRequest({ agent: "erased", changes, ...more }));
    };
    const ofRun = await about("person-of-run", { traceId: story.traceId, spanId: story.calls[0] });
    await send(node, spans, { authorization: `Bearer ${TOKENS.ingest}` });
    await expect.poll(() => read("/api/v1/runs/asked")).toMatchObject({ revision: 1 });
    await decide(ofRun.id, "approved", APPROVER, node, "note-of-run");
    expect((await read("/api/v1/approvals?run=asked")).items).toMatchObject([{ id: ofRun.id, runId: "asked" }]);
    expect(await read("/api/v1/audit/export?run=asked")).toMatch(/person-of-run[\s\S]*note-of-run/);
    const [ofRow, ofValue] = [await about("person-of-row"), await about("person-of-value")];
    await decide(ofValue.id, "declined", APPROVER, node, "note-of-value");

    await erase({ run: "asked" });
    await erase({ row: { table: "people", key: { id: "person-of-row" } } });
    await erase({ value: "person-of-value" });
    expect([await tablesHolding(node.db, "person-of-"), await tablesHolding(node.db, "note-of-")]).toEqual([[], []]);
    expect(await read(`/api/v1/approvals/${ofRow.id}`)).toMatchObject({ state: "expired", preview: null });
    expect((await decide(ofRow.id, "approved")).status).toBe(409);
    expect((await call(node, "POST /api/v1/audit/verify", {}, TOKENS.admin)).body).toMatchObject({ ok: true });
  });

  test("retention takes old approvals, and one whose rows it took cannot be approved", async () => {
    const { id } = await ask(approvalRequest({ agent: "old" }));
    const retention = { spans: 1, runs: 1, canary: 1 };
    await expireSome(node.db, retention, Date.now() + 48 * 3_600_000);
    expect(await tablesHolding(node.db, "damaged")).toEqual([]);
    expect((await read("/api/v1/approvals?state=approved")).items).toEqual([]);
    expect((await decide(id, "approved")).body.error).toContain("no longer kept");
  });

  test.runIf(LONG)("with no login and an embedded store, the one user may ask and decide", async () => {
    const local = await startNode({ storeUrl: undefined });
    onTestFinished(local.stop);
    const { id } = await ask(approvalRequest(), {}, local);
    expect((await decide(id, "approved", {}, local)).body).toMatchObject({ state: "approved", decidedBy: "local" });
  });
});
