import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { RunDetail } from "../src/runs/replies.js";
import { folderWith, writewatch } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { call } from "./support/requests.js";
import { runLike, send, trace } from "./support/story.js";
import { helpDesk, RULES } from "./support/tickets.js";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

describe.skipIf(!(await needPostgres("the REST API")))("the REST API", () => {
  test("runs are filtered, searched and paged, and add up in the overview", async () => {
    const desk = await helpDesk();
    const first = await desk.run("chat/1 ü", 1, "solved");
    await desk.run("chat-2", 2, "hold");
    await desk.run("mail-3", 3, "closed", { agent: "Billing" });
    const ids = async (query) => (await desk.get(`/api/v1/runs?${query}`)).items.map(({ id }) => id);
    const failed = ["mail-3", "chat/1 ü"];

    expect(RunDetail.parse(first)).toMatchObject({
      silent: true,
      reply: "It is on hold.",
      calls: [{ tool: "set_status", args: { id: 1, status: "hold" }, ok: true, result: {} }],
      changes: [{ table: "tickets", before: { status: "open" }, after: { status: "solved" } }],
      findings: [{ column: "status", expected: "hold", actual: "solved" }],
    });
    const { rule, message } = first.findings[0];
    for (const query of ["review=open", "verdict=fail", "silent=true", `rule=${rule}`, "tool=set_status", "q=SET_ST"]) {
      expect([query, await ids(query)]).toEqual([query, failed]);
    }
    expect(await ids("q=chat")).toEqual(["chat-2", "chat/1 ü"]);
    expect(await ids("q=chat&review=open")).toEqual(["chat/1 ü"]);
    expect(await ids(`q=${first.traceIds[0].toUpperCase()}`)).toEqual(["chat/1 ü"]);
    expect(await ids("q=bill")).toEqual(["mail-3"]);
    expect(await ids(`to=${first.startedAt}`)).toEqual([]);
    for (const query of ["q=%25", "scope=canary:1", "agent=bill"]) expect(await ids(query)).toEqual([]);

    // Runs that start in the same microsecond are neither repeated nor skipped.
    await desk.db.query("UPDATE runs SET started_at = date_trunc('second', now()) - interval '1.000001 seconds'");
    const page = await desk.get("/api/v1/runs?limit=2");
    const rest = await desk.get(`/api/v1/runs?limit=2&cursor=${page.next}`);
    expect([...page.items, ...rest.items].map(({ id }) => id)).toEqual(["mail-3", "chat-2", "chat/1 ü"]);
    expect(rest).toMatchObject({ next: null, items: [{ headline: message, rules: [rule] }] });

    const overview = await desk.get("/api/v1/overview?range=1h");
    const totals = (all) => all.map(({ name, silent, runs }) => [name, sum(silent), sum(runs)]);
    expect(overview).toMatchObject({ toReview: 2, verdicts: { pass: 1, fail: 2, pending: 0 } });
    expect(totals([...overview.agents, ...overview.tools, ...overview.rules])).toEqual([
      ["support", 1, 2],
      ["Billing", 1, 1],
      ["set_status", 2, 3],
      [rule, 2, 3],
    ]);

    // Hits are still found behind thousands of newer runs.
    await desk.db.query(
      `INSERT INTO runs (scope, id, name, agent, started_at, ended_at, verdict)
       SELECT 'production', n, n, 'support', now(), now(), 'pass' FROM generate_series(1, 2500) AS n`,
    );
    for (const query of [`rule=${rule}&tool=set_status`, "q=set_st"]) expect(await ids(query)).toEqual(failed);
  });

  test("a review settles its incident and counts for its rule, until a revision finds something new", async () => {
    const desk = await helpDesk();
    const { revision, findings } = await desk.run("a", 1, "solved");
    await Promise.all([desk.run("b", 2, "solved"), desk.run("right", 3, "hold")]);
    const review = (body) => call(desk, "POST /api/v1/runs/a/reviews", body);
    const queue = async () => (await desk.get("/api/v1/runs?review=open")).items.map(({ id }) => id);

    expect((await review({ decision: "fixed", revision: revision + 1 })).status).toBe(409);
    const note = "Seen \0 <b>twice</b>";
    expect((await review({ decision: "confirmed", note, revision })).body).toMatchObject({
      review: "confirmed",
      reviews: [{ reviewer: "local", decision: "confirmed", note, revision }],
    });
    const runs = ["b", "b", "right", "nobody"].map((id) => ({ id }));
    expect((await call(desk, "POST /api/v1/reviews", { decision: "false_alarm", runs })).body).toMatchObject({
      reviewed: ["b"],
      skipped: [{ id: "right" }, { id: "nobody" }],
    });
    expect(await queue()).toEqual([]);
    expect((await desk.get("/api/v1/incidents")).items).toMatchObject([{ state: "resolved", resolution: "reviewed" }]);
    expect((await desk.get("/api/v1/rules")).items[0]).toMatchObject({
      id: findings[0].rule,
      hits: 2,
      reviewed: 2,
      falseAlarmRate: 0.5,
    });

    // As cases, the confirmed run holds under today's rules, and the false alarm shows them to be wrong.
    const statusWithCase = async (id) => {
      const files = {
        "desk.yaml": RULES,
        "run.test.yaml": (await call(desk, `GET /api/v1/runs/${id}/test-case`)).body,
      };
      return (await writewatch(["rules", "test", folderWith(files)])).status;
    };
    expect(await Promise.all(["a", "b"].map(statusWithCase))).toEqual([0, 1]);

    const sameFindings = await desk.run("a", 4, "hold", { until: { verdict: "fail", callCount: 2, changeCount: 2 } });
    expect([sameFindings.review, await queue()]).toEqual(["confirmed", []]);
    await desk.run("a", 5, "solved", { until: { findings: [{}, {}] } });
    expect(await queue()).toEqual(["a"]);

    const evidence = await desk.get(`/api/v1/runs/a/evidence?revision=${revision}`);
    expect(evidence).toMatchObject({ revision, evidence: { calls: [{ args: { id: 1 } }] } });
  });

  test("a run keeps the rule text that judged it, and its verdict and review outlast its evidence", async () => {
    const desk = await helpDesk();
    const { rulesVersion, findings } = await desk.run("a", 1, "solved");
    writeFileSync(join(desk.rules, "desk.yaml"), "readOnly: [get_ticket]");
    await expect.poll(async () => (await desk.get("/api/v1/rules")).version).not.toBe(rulesVersion);
    const { items } = await desk.get(`/api/v1/rule-versions/${rulesVersion}`);
    expect(items.find(({ id }) => id === findings[0].rule).text).toContain("status: args.status");

    await call(desk, "POST /api/v1/runs/a/reviews", { decision: "fixed", note: "Ada Example called" });
    await call(desk, "POST /api/v1/audit/erase", { run: "a", reason: "request 7" });
    const [{ id }] = (await desk.get("/api/v1/runs")).items;
    expect(await desk.get(`/api/v1/runs/${id}`)).toMatchObject({
      verdict: "fail",
      evidence: "gone",
      calls: [],
      reviews: [{ decision: "fixed", note: null }],
    });
    expect((await call(desk, `GET /api/v1/runs/${id}/evidence`)).status).toBe(410);
  });

  test("an open run shows its calls and changes so far, and cannot be reviewed", async () => {
    const desk = await helpDesk({ runs: { settle: "1h" } });
    const write = trace({ "writewatch.run.id": "open" }).call("set_status", { id: 1, status: "hold" });
    await desk.database.script(`${write.mark} UPDATE tickets SET status = 'hold' WHERE id = 1`);
    await send(desk, [write]);
    await runLike(desk, "open", {
      verdict: "pending",
      evidence: "live",
      calls: [{}],
      changes: [{ call: write.span.spanId }],
    });
    expect((await call(desk, "POST /api/v1/runs/open/reviews", { decision: "fixed" })).status).toBe(409);
  });

  test("a judged run that turns out to be part of another leaves the list, and its id leads to that one", async () => {
    const desk = await helpDesk();
    await desk.run("chat", 1, "hold");
    const turn = trace();
    const write = turn.call("set_status", { id: 2, status: "hold" });
    await desk.database.script(`${write.mark} UPDATE tickets SET status = 'solved' WHERE id = 2`);
    await send(desk, [write]);
    await runLike(desk, turn.traceId, { id: turn.traceId, verdict: "fail" });
    await send(desk, [turn.root({ "writewatch.run.id": "chat" })]);
    await runLike(desk, turn.traceId, { id: "chat" });
    expect((await desk.get("/api/v1/runs")).items).toMatchObject([{ id: "chat" }]);
  });

  test("row history names each run that changed a row, by its exact key", async () => {
    const desk = await helpDesk();
    await desk.run("first", "9007199254740993", "solved");
    await desk.run("other", 1, "hold");
    await desk.run("second", "9007199254740993", "hold");
    const history = (key, more = "") => desk.get(`/api/v1/row-history?table=tickets&key={"id":${key}}${more}`);
    const page = await history("9007199254740993", "&limit=1");
    expect(page.items).toMatchObject([{ run: { id: "second" }, tool: "set_status", findings: [] }]);
    expect(await history('"9007199254740993"', `&cursor=${encodeURIComponent(page.next)}`)).toMatchObject({
      next: null,
      items: [{ run: { id: "first" }, change: { after: { status: "solved" } }, findings: [{ column: "status" }] }],
    });
    expect((await history("9007199254740992")).items).toEqual([]);
  });
});
