// An upgrade: a release writes a store and prepares a database, and today's build takes both over.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { needPostgres } from "../support/postgres.js";
import { call, TOKENS } from "../support/requests.js";
import { LONG } from "../support/tools.js";
import { apiBreaks, lost, substance } from "./compare.js";
import { jsonLines, needReleases, printed, sdkOf, TODAY } from "./releases.js";
import { playRound, verdictsOf } from "./shop.js";
import { openSite, type Site, writeHistory } from "./site.js";

const postgres = await needPostgres("released stores");
const releases = postgres ? await needReleases("the stores") : [{ name: "a release" }];
const cases = releases.flatMap((each) => [
  ...(LONG ? [{ ...each, store: "embedded", mode: "triggers" }] : []),
  { ...each, store: "Postgres", mode: "wal" },
]);

// The tests of one store are the steps of one upgrade, so they run in order.
describe.each(cases)("the $store store of $name, with capture by $mode", ({ release, store, mode }) => {
  describe.skipIf(!release)("in today's build", () => {
    let site: Site;
    let old: Awaited<ReturnType<typeof writeHistory>>;
    let sendHeldSpans: () => Promise<void>;
    const ids = Object.keys(verdictsOf(0));

    beforeAll(async () => {
      site = await openSite(release, store, mode);
      old = await writeHistory(site, release);
    });
    afterAll(() => site?.close());

    /** Plays a round while no monitor runs, and keeps its spans as a collector would. */
    async function playDuringUpgrade() {
      const held = [];
      const exporter = {
        export(spans, done) {
          held.push(...spans);
          done({ code: 0 });
        },
        shutdown: async () => {},
      };
      await playRound(await sdkOf(release), { exporter }, site.databaseUrl, 1, { offline: true });
      return async () => {
        const headers = { authorization: `Bearer ${TOKENS.ingest}` };
        const sender = new OTLPTraceExporter({ url: `${site.url()}/v1/traces`, headers });
        expect(await new Promise((resolve) => sender.export(held, resolve))).toEqual({ code: 0 });
        await sender.shutdown();
      };
    }

    test("holds what the test means it to", () => {
      const each = (path: string, field: string) => [...new Set(old.replies[path].items.map((item) => item[field]))];
      expect(each("/runs", "verdict").sort()).toEqual(["fail", "inconclusive", "pass", "unchecked"]);
      expect(each("/runs", "review").sort()).toEqual(["confirmed", "false_alarm", null]);
      expect(each("/incidents", "state").sort()).toEqual(["open", "resolved"]);
      expect(each("/audit/entries", "kind")).toEqual(
        expect.arrayContaining(["verdict", "verify", "review", "silence", "token", "rules", "export"]),
      );
      expect(old.replies["/canary/grid"].items).not.toEqual([]);
    });

    test("verifies as it was left, against the checkpoints kept outside", async () => {
      const report = JSON.parse(await printed(TODAY, ["audit", "verify", "--format", "json"], site.env));
      expect(report).toMatchObject({ ok: true, unsealed: 0, expired: 0, erased: 0 });
      expect(report.sealed).toBeGreaterThanOrEqual(old.replies["/audit/entries"].items.length);
      expect(report.checkpoints).toBeGreaterThan(0);
    });

    test("has an export that verifies offline, with every verdict reached again", async () => {
      const args = ["audit", "verify", "--export", old.exported, "--trust", old.key, "--format", "json"];
      const verdicts = jsonLines(readFileSync(old.exported, "utf8")).filter(({ kind }) => kind === "verdict");
      expect(verdicts.length).toBeGreaterThanOrEqual(ids.length);
      const report = JSON.parse(await printed(TODAY, args));
      expect(report).toMatchObject({ ok: true, reproduced: verdicts.length, notReproduced: 0 });
    });

    test("opens whole", async () => {
      sendHeldSpans = await playDuringUpgrade();
      await site.start(TODAY);
      const problems = [];
      const { "/run-filters": filters, ...replies } = old.replies;
      for (const [path, reply] of Object.entries(replies)) problems.push(...lost(reply, await site.get(path), path));
      expect(problems).toEqual([]);

      // The release also offered the canary's rules and tools as production's.
      const findings = ids.flatMap((id) => replies[`/runs/${id}`].findings);
      const named = (field) => filters[`${field}s`].filter((name) => findings.some((found) => found[field] === name));
      expect(await site.get("/run-filters")).toEqual({ ...filters, rules: named("rule"), tools: named("tool") });

      expect(lost(parse(old.testCase), parse(await site.get("/runs/too-much-0/test-case")))).toEqual([]);
      // The writes made during the upgrade may already count as pending runs.
      const { pending: _, ...verdicts } = old.overview.verdicts;
      expect(await site.get("/overview")).toMatchObject({ verdicts, toReview: old.overview.toReview });
      expect((await site.get("/audit/status")).key).toBe(old.key);
    });

    test("is served by every released route, with its parameters and reply fields", async () => {
      expect(Object.keys(old.openApi.paths)).toContain("/api/v1/runs/{id}");
      expect(apiBreaks(old.openApi, await site.ask("GET /openapi.json"))).toEqual([]);
    });

    test("gives the same verdicts when judged again, and keeps the reviews", async () => {
      const said = await site.command(TODAY, "rejudge", "--since", "1d");
      expect(said).toMatch(new RegExp(`^${ids.length} runs judged, \\d+ revised, 0 left`));
      for (const id of ids) {
        const [was, is] = [old.replies[`/runs/${id}`], await site.get(`/runs/${id}`)];
        expect(substance(is)).toEqual(substance(was));
        expect(lost([was.reviews, was.revisions], [is.reviews, is.revisions], id)).toEqual([]);
      }
    });

    test("captures what was written while no monitor ran, with no new set-up", async () => {
      await sendHeldSpans();
      await site.judged(1, { offline: true });
      expect((await site.get("/runs/refund-1")).changes.map(({ table }) => table)).toEqual(["refunds", "tickets"]);
      const source = (await site.get("/sources")).items.find(({ name }) => name === "main");
      expect([source.mode, source.problem, source.lastGap]).toEqual([mode, undefined, undefined]);
    });

    test("serves the released SDK with a stored token, and today's SDK in the same program", async () => {
      const withRevoked = await call({ url: site.url() }, "POST /v1/traces", {}, old.tokens.revoked);
      expect(withRevoked.status).toBe(401);
      const answers = await Promise.all([site.play(release, 2, old.tokens.kept), site.play(TODAY, 3)]);
      for (const answer of answers) {
        expect(Object.keys(answer)).toEqual(expect.arrayContaining(Object.keys(old.verified)));
        expect(answer.verdict).toBe("fail");
        expect(answer.findings).toContainEqual(expect.objectContaining({ rule: old.verified.findings[0].rule }));
      }
    });

    test("adds new failures to the incident that was open, and pages for it no second time", async () => {
      const { id, rule } = old.replies["/incidents"].items.find(({ rule }) => rule.includes("hold-while"));
      const { items } = await site.get(`/incidents/${id}/runs`);
      expect(items.map((run) => run.id).sort()).toEqual(["stuck-0", "stuck-1", "stuck-2", "stuck-3"]);
      await site.delivered();
      const pages = site.alerts.filter(
        (alert) => alert.type === "incident.opened" && JSON.stringify(alert).includes(rule),
      );
      expect(pages).toHaveLength(1);
    });

    test("has every released metric, with its type and labels", async () => {
      expect(old.metrics).toContain("writewatch_verdicts_total by verdict");
      await expect.poll(async () => lost(old.metrics, await site.metrics())).toEqual([]);
    });

    test("carries the trail on, and the released command line can still ask about it", async () => {
      await site.get("/audit/checkpoint");
      const checkpoints = join(site.dir, "checkpoints.jsonl");
      const said = await site.command(release, "audit", "verify", "--checkpoint", checkpoints, "--format", "json");
      expect(JSON.parse(said).ok).toBe(true);
      expect(JSON.parse(said).sealed).toBeGreaterThan(old.replies["/audit/entries"].items.length + ids.length);
    });
  });
});
