import { describe, expect, onTestFinished, test, vi } from "vitest";
import { dropSlots } from "../../test/support/capture.js";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { freshDatabase, needPostgres } from "../../test/support/postgres.js";
import { startReceiver } from "../../test/support/receiver.js";
import { spawnNode, startNode } from "../../test/support/service.js";
import { runLike, send, trace, watchedNode } from "../../test/support/story.js";
import { LONG } from "../../test/support/tools.js";
import { setUpSource } from "../capture/setup.js";
import { connectPostgres } from "../store/db.js";

const SCHEMA = `
  CREATE TABLE refunds (id serial PRIMARY KEY, order_id int, amount numeric(10, 2));
  CREATE TABLE orders (id int PRIMARY KEY, batch int, status text, scan text);
  INSERT INTO orders SELECT n, n / 300, 'paid' FROM generate_series(0, 50000) AS n`;
const RULES = `
contracts:
  refund:
    writes:
      - insert: refunds
        expect: { amount: args.amount }
policies:
  - for: refunds
    let:
      order: { one: orders, where: { id: after.order_id }, at: start }
      batch: { all: orders, where: { batch: order.batch } }
    checks:
      - { id: only-paid-orders, require: order.status == "paid" }
      - { id: none-on-hold, when: after.amount > 100, forbid: 'batch.exists(o, o.status == "hold")' }
`;
const QUICK = { grace: "300ms", settle: "50ms" };
const refundSql = (call, amount = 10, order = 0) =>
  `${call.mark} INSERT INTO refunds (order_id, amount) VALUES (${order}, ${amount})`;
const named = (id, options = {}) => trace({ "writewatch.run.id": id }, options);

async function start({ runs = {}, alerts = {} } = {}) {
  const pager = await startReceiver();
  onTestFinished(pager.stop);
  const node = await watchedNode(SCHEMA, {
    rules: folderWith({ "rules.yaml": RULES }),
    runs: { ...QUICK, ...runs },
    alerts: { receivers: [{ name: "pager", type: "webhook", url: pager.url }], ...alerts },
  });
  const pages = () => pager.accepted.map(({ type, data }) => `${type} ${data.summary}`);
  return { ...node, pages, refund: (id, amount, order) => refund(node, id, amount, order) };
}

/** A whole run that writes the refund that it was asked for. */
async function refund(node, id, amount = 10, order = 0) {
  const run = named(id);
  const call = run.call("refund", { amount });
  await node.database.script(refundSql(call, amount, order));
  await send(node, [call, run.end()]);
}

const verdictCounts = (db) => db.query("SELECT verdict, count(*) FROM runs GROUP BY 1 ORDER BY 1");

describe.skipIf(!(await needPostgres("load and limits")))("load and limits", () => {
  test.runIf(LONG)("one request of 130 traces with 100 runs each is judged whole", async () => {
    const node = await startNode();
    onTestFinished(node.stop);
    const spans = Array.from({ length: 130 }, () => trace().traceId).flatMap((traceId) =>
      Array.from({ length: 100 }, (_, index) => named(`${traceId}-${index}`, { traceId }).end()),
    );
    await send(node, spans);
    await expect
      .poll(() => verdictCounts(node.db), { interval: 500, timeout: 110_000 })
      .toEqual([{ verdict: "unchecked", count: 13_000 }]);
  });

  test.runIf(LONG)(
    "a lost WHERE past the limit pages with the tool, the table and the count, and runs of its trace are judged alone",
    async () => {
      const node = await start();
      const { traceId } = trace();
      const spans = [];
      for (const [id, others] of [
        ["huge", 10_000],
        ["half", 5001],
        ["other-half", 5001],
        ["small", 0],
      ]) {
        const run = named(id, { traceId });
        const call = run.call("refund", { amount: 10 });
        await node.database.script(
          `${refundSql(call)}; UPDATE orders SET scan = '${id}' WHERE id BETWEEN 1 AND ${others}`,
        );
        spans.push(call, run.end());
      }
      await send(node, spans);

      await runLike(node, "small", { verdict: "pass", changeCount: 1 });
      for (const id of ["half", "other-half"]) await runLike(node, id, { verdict: "fail", changeCount: 5002 });
      const finding = { rule: "builtin.too-large", tool: "refund", table: "orders", actual: 10_000 };
      await runLike(node, "huge", {
        verdict: "inconclusive",
        calls: [{ tool: "refund" }],
        findings: [finding, { table: "refunds" }],
      });
      await expect.poll(node.pages).toContainEqual(expect.stringContaining("refund updated 10000 rows of orders"));
    },
  );

  test("a trace past the limits of spans and values still gives each small run its verdict", async () => {
    const node = await start({ runs: { maxSpans: 10, maxItems: 1000 } });
    const { traceId } = trace();
    const spans = [];
    for (let index = 0; index < 8; index++) {
      const run = named(`run-${index}`, { traceId });
      const call = run.call("refund", { amount: 10 }, { result: index === 7 ? Array(1000).fill({}) : {} });
      await node.database.script(refundSql(call, index === 0 ? 20 : 10));
      spans.push(call, run.end());
    }
    await send(node, spans);
    await runLike(node, "run-7", { verdict: "inconclusive", reasons: [expect.stringContaining("runs.maxItems")] });
    await expect
      .poll(() => verdictCounts(node.db))
      .toEqual([
        { verdict: "fail", count: 1 },
        { verdict: "inconclusive", count: 1 },
        { verdict: "pass", count: 6 },
      ]);
  });

  test("a later run of a shared trace does not revise the earlier ones, and a write with no span is a run of its own", async () => {
    const node = await start({ runs: { quiet: "500ms" } });
    const { traceId } = trace();
    const [first, second, late] = ["first", "second", "late"].map((id) => named(id, { traceId }));
    await send(node, [first.end([]), second.end([])]);
    await runLike(node, "second", { verdict: "pass" });

    const call = late.call("refund", { amount: 10 });
    await node.database.script(refundSql(call));
    await runLike(node, traceId, { verdict: "inconclusive", changeCount: 1 });
    await send(node, [call, late.end()]);
    await runLike(node, "late", { verdict: "pass" });
    expect((await runLike(node, "first", { verdict: "pass" })).revisions).toHaveLength(1);
    expect((await node.get("/api/v1/runs")).items).toHaveLength(3);
  });

  test("a batch job on 50,000 other rows of a looked-up table hides no wrong run", async () => {
    const node = await start();
    await node.database.script("UPDATE orders SET status = 'new' WHERE id IN (0, 1)");
    const runs = [named("untouched"), named("since-paid")];
    const calls = runs.map((run) => run.call("refund", { amount: 10 }));
    for (const [order, call] of calls.entries()) await node.database.script(refundSql(call, 10, order));
    await node.database.script("UPDATE orders SET status = 'paid', scan = 'again' WHERE id > 0");
    await send(node, [...calls, ...runs.map((run) => run.end())]);
    for (const id of ["untouched", "since-paid"]) {
      await runLike(node, id, { verdict: "fail", findings: [{ rule: "only-paid-orders" }], reasons: [] });
    }
  });

  test.runIf(LONG)(
    "in 512 MB, a lookup of 300 rows with 1 MB in a column that the rule never reads is judged",
    async () => {
      const url = await freshDatabase();
      const database = connectPostgres(url);
      await database.script(
        `${SCHEMA}; UPDATE orders SET scan = repeat('x', 1 << 20), status = CASE id WHEN 7 THEN 'hold' ELSE status END WHERE batch = 0`,
      );
      const sources = [{ name: "main", url }];
      await setUpSource(sources[0]);
      const settings = { storeUrl: await freshDatabase(), sources, rules: folderWith({ "rules.yaml": RULES }) };
      const node = { ...(await spawnNode(settings, ["--max-old-space-size=512"])), database };
      onTestFinished(async () => {
        await Promise.all([node.stop(), database.close()]);
        await dropSlots(url);
      });
      await expect.poll(async () => (await node.get("/api/v1/sources")).items[0].lagMs).toBeDefined();
      await Promise.all([refund(node, "wide", 500), refund(node, "next", 500, 300)]);
      await runLike(node, "wide", { verdict: "fail", findings: [{ rule: "none-on-hold" }], reasons: [] });
      await runLike(node, "next", { verdict: "pass" });
    },
  );

  test("an agent whose clock is 5 s behind gets no pass from a row as it was before", async () => {
    const node = await start();
    // Capture must have begun before the time that the agent reports.
    await node.db.script("DELETE FROM source_gaps");
    await new Promise((resolve) => setTimeout(resolve, 5200));
    await node.database.script("UPDATE orders SET status = 'cancelled' WHERE id = 1");
    for (const order of [1, 2]) {
      const run = named(`order-${order}`, { atMs: Date.now() - 5000 });
      const call = run.call("refund", { amount: 10 }, { atMs: Date.now() - 5000 });
      await node.database.script(refundSql(call, 10, order));
      await send(node, [call, run.end()]);
    }
    await runLike(node, "order-1", {
      verdict: "inconclusive",
      reasons: [expect.stringMatching(/clock .* 5\.\d s behind/)],
    });
    await runLike(node, "order-2", { verdict: "pass" });
  });

  test("a trace and a run that the store refuses hold up only themselves, and a page, a metric and doctor say so", async () => {
    const node = await start({ alerts: { stalledAfter: "1s" } });
    await node.db.script(`
      ALTER TABLE runs ADD CONSTRAINT no_bad_trace CHECK (name <> 'bad-trace'),
        ADD CONSTRAINT no_bad_run CHECK (name <> 'bad-run' OR verdict = 'pending')`);
    await send(
      node,
      ["one", "bad-trace", "two", "bad-run", "three"].map((id) => named(id).end([])),
    );
    for (const id of ["one", "two", "three"]) await runLike(node, id, { verdict: "pass" });
    await expect.poll(node.pages).toEqual([expect.stringMatching(/^incident.opened judging-stalled: .*no_bad_/)]);
    await expect.poll(async () => (await node.health.metrics()).text).toContain("writewatch_stuck_work 2");
    const doctor = await writewatch(["doctor", "--url", node.url], { cwd: folderWith() });
    expect(doctor.stdout).toMatch(/FAIL {2}judging: .*no_bad_run/);

    await node.db.script(`ALTER TABLE runs DROP CONSTRAINT no_bad_trace, DROP CONSTRAINT no_bad_run;
      UPDATE dirty_traces SET marked_at = now(); UPDATE run_queue SET due_at = now()`);
    for (const id of ["bad-trace", "bad-run"]) await runLike(node, id, { verdict: "pass" });
    await expect.poll(node.pages).toContainEqual(expect.stringContaining("incident.resolved"));
  });

  test("a run that has stopped every node that read it is set aside, and pages", async () => {
    const node = await start({ runs: { settle: "1h" } });
    await send(node, [named("deadly").call("refund", { amount: 10 })]);
    await vi.waitFor(async () => {
      const died = "UPDATE run_queue SET claims = 5, tries_alone = 3, due_at = now() RETURNING run_pk";
      expect(await node.db.query(died)).toHaveLength(1);
    }, 30_000);
    await runLike(node, "deadly", {
      verdict: "inconclusive",
      reasons: [expect.stringContaining("each node that read it stopped")],
    });
    await expect.poll(node.pages).toEqual([expect.stringContaining("too large")]);
  });
});
