import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { trustedKeys } from "../src/audit/keys.js";
import { verifyExport } from "../src/audit/verify-export.js";
import { expireSome } from "../src/retention/expire.js";
import { testReceiver } from "./support/alerts.js";
import { fileOf, postJson, tablesHolding } from "./support/audit.js";
import { folderWith, writewatch } from "./support/cli.js";
import { library } from "./support/library.js";
import { needPostgres } from "./support/postgres.js";
import { startNode } from "./support/service.js";

const CONTRADICTED = "stock.argument-contradicted";
const WRONG_DAYS = { wrote: { days: 99 } };
const LOST = { wrote: { state: "lost" } };
const HOUR_MS = 3_600_000;

const decide = (node, id, decision) => postJson(node, `/api/v1/runs/${id}/reviews`, { decision });
const idsOf = async (node, query) => (await node.get(`/api/v1/runs?${query}`)).items.map(({ id }) => id);
const textOf = async (node, path) => (await fetch(node.url + path)).text();
const rejudge = async (node) => (await postJson(node, "/api/v1/rejudge", { since: "2020-01-01T00:00:00Z" })).json();
const exportOf = async (node) => fileOf(await textOf(node, "/api/v1/audit/export?from=2020-01-01"));

async function learnedLibrary(settings = {}) {
  const node = await library(settings);
  await node.lend(32);
  await expect.poll(node.learned).toMatchObject({ state: "learned" });
  return node;
}

describe.skipIf(!(await needPostgres("checks that need no rules")))("checks that need no rules", () => {
  test("a first wrong write is a suspect: it is queued and counted, and only those who ask hear of it", async () => {
    const [quiet, paged, digested] = [await testReceiver(), await testReceiver(), await testReceiver()];
    const receivers = [
      { name: "quiet", type: "webhook", url: quiet.url, perRun: true },
      { name: "paged", type: "webhook", url: paged.url, suspects: "page", perRun: true },
      { name: "digested", type: "webhook", url: digested.url, suspects: "digest" },
    ];
    const node = await library({ alerts: { receivers, digestEvery: "1ms" } });
    await node.lend(1);
    const [wrong] = await node.lend(1, WRONG_DAYS);
    expect(await node.get(`/api/v1/runs/${wrong}`)).toMatchObject({
      verdict: "unchecked",
      suspect: true,
      rules: [CONTRADICTED],
    });
    expect(await idsOf(node, "review=open")).toEqual([wrong]);
    expect(await idsOf(node, "suspect=false")).toEqual(["loan-1"]);
    expect(await node.get("/api/v1/overview")).toMatchObject({ toReview: 1, suspects: { runs: 1 }, unflagged: 1 });
    const metrics = await textOf(node, "/metrics");
    expect(metrics).toContain('suspects_total{agent="librarian"} 1');
    expect(metrics).toContain('check_hits_total{check="stock.nothing-written"} 0');
    await expect
      .poll(() => digested.accepted)
      .toMatchObject([{ type: "suspects.digest", data: { summary: "Suspects to review: 1 new run, 1 in all." } }]);

    await decide(node, wrong, "confirmed");
    await expect.poll(paged.types).toEqual(["incident.opened", "incident.resolved"]);
    expect(paged.accepted[0].data.summary).toContain(`librarian is suspected by ${CONTRADICTED} in a run`);
    expect((await node.get(`/api/v1/runs/${wrong}/undo?rows=findings`)).sql).toMatch(/"row":"loans .*,null\]/);
    expect(await textOf(node, `/api/v1/runs/${wrong}/test-case`)).toContain("verdict: fail");
    const check = async () => (await node.get("/api/v1/checks")).stock.find(({ id }) => id === CONTRADICTED);
    expect(await check()).toMatchObject({ off: null, hits: 1, confirmed: 1, falseAlarms: 0 });

    const [earlier] = await node.lend(1, WRONG_DAYS);
    await postJson(node, `/api/v1/checks/${CONTRADICTED}`, { off: true, reason: "Days are capped" });
    expect(await check()).toMatchObject({ off: "switch" });
    expect((await node.get("/api/v1/audit/entries?kind=check")).items).toHaveLength(1);
    await node.lend(1, WRONG_DAYS);
    expect(await idsOf(node, "review=open")).toEqual([earlier]);
    expect(await rejudge(node)).toMatchObject({ judged: 4, revised: 2 });
    expect(await idsOf(node, "review=open")).toEqual([]);
    expect((await postJson(node, "/api/v1/checks/stock.typo", { off: true })).status).toBe(404);
    expect(quiet.attempts).toEqual([]);
  });

  test("a tool is learned as its calls come, on any node, and its contract is adopted as a rule", async () => {
    const rules = folderWith({ "none.yaml": "contracts: {}" });
    const node = await library({ rules });
    const learned = (...args) => writewatch(["learned", ...args, "--url", node.url]);
    await node.lend(11);
    const [early] = await node.lend(1, LOST);
    await expect.poll(node.learned).toMatchObject({ state: "learning", callsSeen: 12, callsNeeded: 30 });
    await decide(node, (await node.lend(1, WRONG_DAYS))[0], "confirmed");
    expect((await learned("list")).stdout).toMatch(/learned\.lend +12 of 30 calls seen/);
    expect(await learned("adopt", "lend", "--rules", rules)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("12 of 30"),
    });

    const other = await startNode({
      storeUrl: node.settings.storeUrl,
      dataDir: node.settings.dataDir,
      rules,
      sources: [{ name: "main", url: node.databaseUrl }],
      runs: { settle: "50ms" },
    });
    onTestFinished(other.stop);
    await node.lend(60, { via: other });
    await expect.poll(node.learned).toMatchObject({ state: "learned", callsSeen: 72, offered: false });
    await other.stop();
    node.learning.inForce.refresh();
    const wrong = await node.lend(3, LOST);
    for (const id of wrong) {
      expect(await node.rulesOf(id)).toEqual(["learned.lend"]);
      await decide(node, id, "confirmed");
    }
    expect(await node.learned()).toMatchObject({ hits: 3, confirmed: 3, offered: true });
    expect(await rejudge(node)).toMatchObject({ revised: 0 });
    expect(await node.rulesOf(early)).toEqual([]);
    const report = await verifyExport(await exportOf(node), trustedKeys(node.settings));
    expect(report).toMatchObject({ ok: true, notReproduced: 0 });
    expect(report.reproduced).toBeGreaterThanOrEqual(76);

    expect(await learned("adopt", "lend", "--rules", rules)).toMatchObject({ status: 0 });
    const adopted = readFileSync(join(rules, "librarian-lend.yaml"), "utf8");
    expect(await learned("adopt", "lend", "--rules", rules)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("there already"),
    });
    expect(readFileSync(join(rules, "librarian-lend.yaml"), "utf8")).toBe(adopted);
    await expect.poll(node.learned).toMatchObject({ written: true, offered: false });
    const [right, failed] = [...(await node.lend(1)), ...(await node.lend(1, LOST))];
    expect(await node.get(`/api/v1/runs/${right}`)).toMatchObject({ verdict: "pass" });
    expect(await node.get(`/api/v1/runs/${failed}`)).toMatchObject({ verdict: "fail", suspect: false });
    const applied = async () =>
      (await node.get("/api/v1/rules")).items.find(({ id }) => id === "contract.lend").applied;
    await expect.poll(applied).toBe(2);
  });

  test("a false alarm is not raised again, and a deploy that changes a tool is noticed", async () => {
    const node = await learnedLibrary();
    const RESERVED = { wrote: { state: "reserved" } };
    const [first] = await node.lend(1, RESERVED);
    expect(await node.rulesOf(first)).toEqual(["learned.lend"]);
    expect((await node.learned()).yaml).toContain("state: [out]");
    await decide(node, first, "false_alarm");
    await expect.poll(async () => (await node.learned()).yaml).not.toContain("state: [out]");
    node.learning.inForce.refresh();
    expect(await node.rulesOf((await node.lend(1, RESERVED))[0])).toEqual([]);

    const DEPLOYED = { version: "2", also: (id) => `INSERT INTO notices VALUES (${id})` };
    await node.lend(5, DEPLOYED);
    await expect.poll(node.learned).toMatchObject({ state: "changed", change: expect.stringContaining("version 2") });
    const { changedAt } = await node.learned();
    await node.lend(30, DEPLOYED);
    await expect
      .poll(node.learned)
      .toMatchObject({ state: "learned", changedAt, yaml: expect.stringContaining("notices") });
  });

  test("a busy tool crowds out no rare one, and a bug in all its later calls does not become its rule", async () => {
    const node = await learnedLibrary();
    await node.lend(3, { tool: "lend_rare_book" });
    await node.lend(130, { ...WRONG_DAYS, version: "2" });
    await expect.poll(() => node.db.query("SELECT FROM learning_runs WHERE urgent OR tool = 'lend'")).toHaveLength(150);
    await expect.poll(() => node.db.query("SELECT FROM learning WHERE seen_entry < 0")).toEqual([]);
    expect(await node.learned("lend_rare_book")).toMatchObject({ callsSeen: 3 });
    expect(await node.rulesOf((await node.lend(1, { ...WRONG_DAYS, version: "2" }))[0])).toContain(CONTRADICTED);
  });

  test("erasure and expiry reach what was learned and what was said", async () => {
    const node = await learnedLibrary({ intake: { messages: true } });
    await node.lend(1, { root: { "writewatch.run.messages": [{ role: "user", text: "I am\nCy West." }] } });
    expect(await tablesHolding(node.db, "Cy West")).toContain("audit_entries");
    await postJson(node, "/api/v1/audit/erase", { value: "Cy West", reason: "Request 6" });
    expect(await tablesHolding(node.db, "Cy West")).toEqual([]);

    const [kept] = await node.lend(1, { wrote: { desk: "Bo South" } });
    expect(await node.rulesOf(kept)).toEqual(["learned.lend"]);
    expect(await tablesHolding(node.db, "Ann North")).toContain("learned_sets");
    await postJson(node, "/api/v1/audit/erase", { value: "Ann North", reason: "Request 7" });
    expect(await tablesHolding(node.db, "Ann North")).toEqual([]);
    expect(await verifyExport(await exportOf(node), trustedKeys(node.settings))).toMatchObject({ ok: true });

    await node.lend(2, { wrote: { desk: "east" } });
    await expect.poll(node.learned).toMatchObject({ state: "learning", callsSeen: 2 });
    // The node has begun to sweep from 30 days ago, an hour at a time.
    await node.db.query("DELETE FROM retention_cursors");
    const retention = { runs: HOUR_MS, spans: HOUR_MS, canary: HOUR_MS };
    while (await expireSome(node.db, retention, Date.now() + HOUR_MS / 2));
    expect(await node.learned()).toMatchObject({ callsSeen: 2 });
    while (await expireSome(node.db, retention, Date.now() + 3 * HOUR_MS));
    for (const table of ["learning", "learning_runs", "learned_sets"])
      expect(await node.db.query(`TABLE ${table}`)).toEqual([]);
  });

  test("the settings turn the checks off, and spot checks estimate what is missed", async () => {
    const node = await library({ checks: { enabled: false }, spotChecks: { share: 1, perDay: 20 } });
    const [wrong] = await node.lend(1, WRONG_DAYS);
    await node.lend(19);
    expect(await idsOf(node, "review=open")).toEqual([]);
    expect((await postJson(node, `/api/v1/checks/${CONTRADICTED}`, { off: false })).status).toBe(409);
    const right = (await idsOf(node, "review=open&spotCheck=true")).filter((id) => id !== wrong);
    await postJson(node, "/api/v1/reviews", { decision: "false_alarm", runs: right.map((id) => ({ id })) });
    const spotChecks = async () => (await node.get("/api/v1/overview")).spotChecks;
    expect(await spotChecks()).toMatchObject({ waiting: 1, reviewed: 19, missed: null });
    await decide(node, wrong, "confirmed");
    // Wilson's interval for 1 of 20.
    const missed = { share: 0.05, low: expect.closeTo(0.0089, 3), high: expect.closeTo(0.2361, 3) };
    expect(await spotChecks()).toMatchObject({ waiting: 0, wrong: 1, missed });
    await node.lend(40);
    expect((await spotChecks()).waiting).toBeGreaterThan(10);
    expect((await spotChecks()).waiting).toBeLessThan(30);
    expect(await node.learned()).toBeUndefined();
  });
});
