import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { postJson } from "../../test/support/audit.js";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { needPostgres } from "../../test/support/postgres.js";
import { startReceiver } from "../../test/support/receiver.js";
import { runLike, send, trace, watchedNode } from "../../test/support/story.js";
import { LONG } from "../../test/support/tools.js";
import { schemaOfRun } from "./schema.js";

const SCHEMA = "CREATE TABLE refunds (id serial PRIMARY KEY, amount numeric(10, 2))";
const RULES = `
contracts:
  refund:
    writes:
      - insert: refunds
        expect: { amount: args.amount }
`;
const refundSql = (call, amount) => `${call.mark} INSERT INTO refunds (amount) VALUES (${amount})`;
const named = (id) => trace({ "writewatch.run.id": id });

async function start({ rules = RULES, runs = {}, source = {}, checks = {} } = {}) {
  const pager = await startReceiver();
  onTestFinished(pager.stop);
  const dir = folderWith({ "refunds.yaml": rules });
  const node = await watchedNode(SCHEMA, {
    source,
    checks,
    rules: dir,
    runs: { quiet: "1s", grace: "500ms", settle: "50ms", ...runs },
    alerts: { receivers: [{ name: "pager", type: "webhook", url: pager.url }] },
  });
  /** A whole run that asks for a refund of 10 and writes `amount`, or nothing. */
  const refund = async (id, amount) => {
    const run = named(id);
    const call = run.call("refund", { amount: 10 });
    if (amount !== undefined) await node.database.script(refundSql(call, amount));
    await send(node, [call, run.end()]);
  };
  return { ...node, pager, refund, rulesFile: join(dir, "refunds.yaml") };
}

/** Keeps capture from storing changes, until the function that it gives is called. */
async function holdCapture(node) {
  const holder = new pg.Client(node.settings.storeUrl);
  await holder.connect();
  await holder.query("BEGIN; LOCK TABLE changes IN SHARE MODE");
  onTestFinished(() => holder.end());
  return () => holder.query("ROLLBACK");
}

describe.skipIf(!(await needPostgres("judging runs")))("judging", () => {
  test.each(["wal", "triggers"])("a wrong amount pages, a lost write fails, a right run passes (%s)", async (mode) => {
    const node = await start({ source: { mode } });
    await node.refund("right", 10);
    await runLike(node, "right", { verdict: "pass", findings: [] });
    await node.refund("wrong", 100);

    const finding = { kind: "wrong_value", table: "refunds", key: { id: 2 }, column: "amount", actual: "100.00" };
    await runLike(node, "wrong", { verdict: "fail", silent: true, findings: [finding] });
    await expect
      .poll(() => node.pager.accepted.map(({ data }) => data.run))
      .toContainEqual(
        expect.objectContaining({ id: "wrong", findings: [expect.objectContaining({ key: { id: 2 } })] }),
      );
    await node.refund("lost");
    await runLike(node, "lost", { verdict: "fail", silent: true, findings: [{ kind: "missing_effect" }] });
    expect(JSON.stringify(node.pager.accepted)).not.toContain('"right"');
  });

  test.runIf(LONG)("capture that is held back for 30 seconds delays verdicts, and gives no missing write", async () => {
    const node = await start();
    const release = await holdCapture(node);
    await node.refund("right", 10);
    await node.refund("wrong", 100);
    await new Promise((resolve) => setTimeout(resolve, 30_000));
    expect((await node.get("/api/v1/runs")).items.map(({ verdict }) => verdict)).toEqual(["pending", "pending"]);
    expect(node.pager.attempts).toEqual([]);

    await release();
    expect((await runLike(node, "right", { verdict: "pass" })).revisions).toHaveLength(1);
    await runLike(node, "wrong", { verdict: "fail", findings: [{ kind: "wrong_value" }] });
  });

  test("past captureWait a run is inconclusive, and is revised when capture catches up", async () => {
    const node = await start({ runs: { captureWait: "1s" } });
    const release = await holdCapture(node);
    await node.refund("right", 10);
    await runLike(node, "right", {
      verdict: "inconclusive",
      findings: [],
      reasons: expect.arrayContaining([expect.stringContaining("not caught up")]),
    });
    await release();
    await runLike(node, "right", { verdict: "pass" });
    expect(node.pager.attempts).toEqual([]);
  });

  test("a write whose span never comes is no pass and no page, until the span does come", async () => {
    const node = await start();
    const run = trace();
    const call = run.call("refund", { amount: 10 });
    await node.database.script(refundSql(call, 10));
    await runLike(node, run.traceId, { verdict: "inconclusive", findings: [{ kind: "extra_effect", call: null }] });

    await send(node, [call, run.root()]);
    await runLike(node, run.traceId, { verdict: "pass", agent: "support" });
    expect(node.pager.attempts).toEqual([]);
  });

  test("an end signal that lists a lost call is inconclusive", async () => {
    const node = await start();
    const run = named("holed");
    run.call("refund", { amount: 10 });
    await send(node, [run.end([])]);
    await runLike(node, "holed", {
      verdict: "inconclusive",
      reasons: expect.arrayContaining([expect.stringContaining("never arrived")]),
    });
  });

  test("a root that arrives after the quiet time revises the verdict", async () => {
    const node = await start();
    const run = named("late");
    const call = run.call("refund", { amount: 10 });
    await node.database.script(refundSql(call, 10));
    await send(node, [call]);
    await runLike(node, "late", { verdict: "pass", notes: [expect.stringContaining("assumed")] });

    await send(node, [run.end([{ table: "refunds", op: "insert", key: { id: 1 }, after: { amount: 25 } }])]);
    await runLike(node, "late", { verdict: "fail", revisions: [{ verdict: "pass" }, { verdict: "fail" }] });
  });

  test("a broken contract pages while the run is still open", async () => {
    const node = await start({ runs: { quiet: "1h" } });
    const call = named("open").call("refund", { amount: 10 });
    await node.database.script(refundSql(call, 100));
    await send(node, [call]);
    await expect.poll(() => node.pager.accepted).toMatchObject([{ data: { run: { id: "open" } } }]);
  });

  test("a tool that commits after it answers is given its window", async () => {
    const node = await start({ rules: `${RULES}    within: 8s\n` });
    const run = named("slow");
    const call = run.call("refund", { amount: 10 });
    await send(node, [call, run.end()]);
    await node.refund("never");
    await runLike(node, "slow", { verdict: "pending" });
    await node.database.script(refundSql(call, 10));
    await runLike(node, "never", { verdict: "fail", findings: [{ kind: "missing_effect" }] });
    expect((await runLike(node, "slow", { verdict: "pass" })).revisions).toHaveLength(1);
  });

  test("absence means something only once a tool has been seen with a marker", async () => {
    const node = await start();
    const unsure = async (id, writes) => {
      const run = named(id);
      const call = run.call("refund", { amount: 10 }, { attributes: { "writewatch.call.marked": undefined } });
      if (writes) await node.database.script(refundSql(call, 10));
      await send(node, [call, run.end()]);
    };
    await unsure("before", false);
    await runLike(node, "before", { verdict: "inconclusive" });
    await unsure("seen", true);
    await runLike(node, "seen", { verdict: "pass" });
    await unsure("after", false);
    await runLike(node, "after", { verdict: "fail" });
  });

  test("a run too large to judge is inconclusive, and others go on", async () => {
    const node = await start({ runs: { maxChanges: 100 } });
    const run = named("huge");
    const call = run.call("refund", { amount: 10 });
    await node.database.script(`${call.mark} INSERT INTO refunds (amount) SELECT generate_series(1, 500)`);
    await send(node, [call, run.end()]);
    await node.refund("right", 10);
    await runLike(node, "huge", { verdict: "inconclusive", reasons: [expect.stringContaining("runs.maxChanges")] });
    await runLike(node, "right", { verdict: "pass" });
  });

  test("any order and repetition of the same evidence gives the same verdict", async () => {
    // Stock checks would add their doubts about the same refund made twice.
    const node = await start({ checks: { enabled: false } });
    const story = fc.record({
      amounts: fc.array(fc.constantFrom(10, 10, 100, undefined), { minLength: 1, maxLength: 4 }),
      order: fc.shuffledSubarray([0, 1, 2, 3, 4, 0, 1, 2, 3, 4], { minLength: 10 }),
    });
    const stories = fc.sample(story, { seed: 2025, numRuns: 40 });
    await Promise.all(
      stories.map(async ({ amounts, order }, index) => {
        const run = named(`run-${index}`);
        const calls = amounts.map(() => run.call("refund", { amount: 10 }));
        for (const [at, amount] of amounts.entries())
          if (amount) await node.database.script(refundSql(calls[at], amount));
        const spans = [...calls, run.end()];
        for (const at of order) if (spans[at]) await send(node, [spans[at]]);
      }),
    );
    for (const [index, { amounts }] of stories.entries()) {
      const kinds = amounts
        .filter((amount) => amount !== 10)
        .map((amount) => (amount ? "wrong_value" : "missing_effect"));
      const findings = kinds.map((kind) => ({ kind }));
      const run = await runLike(node, `run-${index}`, {
        verdict: kinds.length > 0 ? "fail" : "pass",
        findings,
        reasons: [],
      });
      if (kinds.length === 0) expect(run.revisions.map(({ verdict }) => verdict)).not.toContain("fail");
    }
  });

  test("judging history again appends a revision under the new rules, and never pages", async () => {
    const node = await start();
    await node.refund("right", 10);
    await runLike(node, "right", { verdict: "pass" });
    const { version } = node.rules.current;
    writeFileSync(node.rulesFile, RULES.replace("args.amount", "args.amount * 2"));
    await expect.poll(() => node.rules.current.version).not.toBe(version);

    const rejudge = () => writewatch(["rejudge", "--since", "1h", "--url", node.url]);
    expect((await rejudge()).stdout).toContain("1 runs judged, 1 revised");
    expect((await rejudge()).stdout).toContain("1 runs judged, 0 revised");
    await runLike(node, "right", { verdict: "fail", revisions: [{ rulesVersion: version }, { verdict: "fail" }] });
    expect(await node.db.query("SELECT FROM incidents")).toEqual([]);
    expect(node.pager.attempts).toEqual([]);
  });

  test("the check before done says what to mend, pages nobody, and is inconclusive when spans do not come", async () => {
    const node = await start({ runs: { quiet: "1h" }, rules: "{}" });
    const verify = async (body) => {
      const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
      return (await fetch(`${node.url}/api/v1/verify`, request)).json();
    };
    const run = named("checked");
    const call = run.call("refund", { amount: 10 });
    await node.database.script(refundSql(call, 100));
    const expectation = { changes: [{ table: "refunds", op: "insert", key: { id: 1 }, after: { amount: 10 } }] };
    const request = { traceId: run.traceId, runId: "checked", calls: run.calls, expectation, timeoutMs: 60_000 };
    expect(await verify({ ...request, timeoutMs: 300 })).toMatchObject({ verdict: "inconclusive" });

    await send(node, [call]);
    expect(await verify(request)).toMatchObject({
      verdict: "fail",
      advice: expect.stringMatching(/Do not tell.*\n- .*amount/),
    });
    const mend = run.call("correct");
    await node.database.script(`${mend.mark} UPDATE refunds SET amount = 10`);
    await send(node, [mend]);
    expect(await verify(request)).toMatchObject({ verdict: "pass" });
    expect(node.pager.attempts).toEqual([]);
  });

  test("a run that puts right what verify() found pages nobody, and one that does not is paged in the end", async () => {
    const node = await start({ runs: { quiet: "1h", grace: "1h", repair: "6s" } });
    const wrongRun = async (id) => {
      const run = named(id);
      const call = run.call("refund", { amount: 10 });
      await node.database.script(refundSql(call, 100));
      await send(node, [call]);
      const body = { traceId: run.traceId, runId: id, calls: run.calls, reply: "Done.", timeoutMs: 60_000 };
      expect(await (await postJson(node, "/api/v1/verify", body)).json()).toMatchObject({ verdict: "fail" });
      return run;
    };
    const repaired = await wrongRun("repaired");
    await new Promise((resolve) => setTimeout(resolve, 500));
    const [undo, again] = [repaired.call("void"), repaired.call("refund", { amount: 10 })];
    await node.database.script(`${undo.mark} DELETE FROM refunds`);
    await node.database.script(refundSql(again, 10));
    await send(node, [undo, again, repaired.end()]);
    const { revisions } = await runLike(node, "repaired", { ending: "signalled", findings: [{ mended: true }] });
    expect(revisions.map(({ verdict }) => verdict)).not.toContain("fail");

    await wrongRun("abandoned");
    await expect.poll(() => node.pager.accepted.map(({ data }) => data.run?.id)).toEqual(["abandoned"]);
  });

  test("a lost insert that is made again after verify() is put right, and two calls with no verify() are two rows", async () => {
    const node = await start({ runs: { quiet: "1h", grace: "1h" } });
    for (const id of ["told", "untold"]) {
      const run = named(id);
      await send(node, [run.call("refund", { amount: 10 })]);
      const body = { traceId: run.traceId, runId: id, calls: run.calls, timeoutMs: 60_000 };
      const verify = async () => (await (await postJson(node, "/api/v1/verify", body)).json()).verdict;
      if (id === "told") expect(await verify()).toBe("fail");
      const again = run.call("refund", { amount: 10 });
      await node.database.script(refundSql(again, 10));
      await send(node, [again]);
      if (id === "told") expect(await verify()).toBe("pass");
      await send(node, [run.end()]);
    }
    await runLike(node, "told", { verdict: "pass", revisions: [{ verdict: "pass" }] });
    await expect.poll(() => node.pager.accepted.map(({ data }) => data.run?.id)).toEqual(["untold"]);
  });

  test("judging again finds the monitor by its settings, and reads the run's own schema", async () => {
    const tables = (schema) => `CREATE TABLE ${schema}.tickets (id int PRIMARY KEY, status text);
      CREATE TABLE ${schema}.holds (ticket_id int PRIMARY KEY); INSERT INTO ${schema}.tickets VALUES (1, 'open');`;
    const policy = (where) => `policies:
      - for: tickets
        let: { holds: { all: holds, where: { ticket_id: ${where} } } }
        checks: [{ id: not-while-held, forbid: holds.size() > 0 }]`;
    const dir = folderWith({ "rules.yaml": policy("after.id") });
    const schema = `CREATE SCHEMA acme; ${tables("public")} ${tables("acme")} INSERT INTO acme.holds VALUES (1)`;
    const node = await watchedNode(schema, { source: { schemas: ["public", "acme"] }, rules: dir });
    const run = trace({ "writewatch.run.id": "tenant", "writewatch.run.schema": "acme" });
    const call = run.call("solve");
    await node.database.script(`${call.mark} UPDATE acme.tickets SET status = 'solved'`);
    await send(node, [call, run.end()]);
    await runLike(node, "tenant", { verdict: "fail" });

    const { version } = node.rules.current;
    writeFileSync(join(dir, "rules.yaml"), policy('"[after.id, 2]"'));
    await expect.poll(() => node.rules.current.version).not.toBe(version);
    const cwd = folderWith({ "writewatch.yaml": `port: ${new URL(node.url).port}` });
    expect((await writewatch(["rejudge", "--since", "1h"], { cwd })).stdout).toContain("1 revised");
    await runLike(node, "tenant", { verdict: "fail", revision: 2, reasons: [] });

    // Evidence of format 1 does not name the schema.
    const { evidence } = await node.get("/api/v1/runs/tenant/evidence");
    const old = { ...evidence, columns: undefined, run: { ...evidence.run, schema: undefined } };
    expect(await schemaOfRun(node.db, 1, old)).toBe("acme");
    expect(await schemaOfRun(node.db, 1, { ...old, changes: [] })).toBe("acme");

    await node.database.script("INSERT INTO acme.holds VALUES (2)");
    const requests = [
      { table: "holds", where: {}, at: "end" },
      { table: "tickets", where: { id: [1] }, at: "start" },
    ];
    expect((await (await postJson(node, "/api/v1/runs/tenant/lookups", { requests })).json()).lookups).toEqual([
      { ...requests[0], rows: [{ ticket_id: 1 }] },
      { ...requests[1], rows: [{ id: 1, status: "open" }], approximate: true },
    ]);
  });
});
