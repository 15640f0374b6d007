import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { summaryOf } from "../../src/canary/history/schema.js";
import { liveNight } from "../../src/canary/schedule/nightly-live.js";
import { replayNight } from "../../src/canary/schedule/nightly-replay.js";
import { finishCanaryRun } from "../../src/canary/schedule/sql.js";
import { CanarySettings } from "../../src/canary/settings.js";
import { folderWith } from "../support/cli.js";
import { consoleRig } from "../support/console.js";
import { DESK_RULES, deskPack } from "../support/desk.js";
import { graded, openEnvServer, RESET, saying } from "../support/openenv.js";
import { scriptedModels } from "../support/scripted-models.js";

const rig = await consoleRig("the console's canary pages", {
  schema: "SELECT",
  files: {},
  source: { canary: true },
  canary: { schedule: false, pack: deskPack(1), rules: folderWith(DESK_RULES) },
});
const LAPTOP = { viewport: { width: 1280, height: 800 }, timezoneId: "UTC", locale: "en-US" };

const result = (task, outcome = "pass", more = {}) => {
  const domain = task.split("-")[0];
  return { task, domain, label: "attempt 1", outcome, realDate: false, runId: null, detail: "", ...more };
};

/** Stores a night that was due on a day of March. With no outcome it is still running. */
async function night(day, outcome, kind = "live") {
  const [lease] = await rig.db.query(
    "INSERT INTO canary_runs (kind, due_at, suite, holder) VALUES ($1, $2, 'agent', 'test') RETURNING id, holder",
    [kind, new Date(Date.UTC(2026, 2, day, 3))],
  );
  if (!outcome) return lease.id;
  const { results = [], redDomains, ...rest } = outcome;
  const summary = results.length > 0 ? { ...summaryOf(results), redDomains } : undefined;
  await finishCanaryRun(rig.db, lease, { message: "It has ended.", summary, results, ...rest });
  return lease.id;
}

/** Each night's column: what it says, and what is drawn in it. */
async function bars(page, count) {
  await expect.poll(() => page.locator(".bars > a").count()).toBe(count);
  return page
    .locator(".bars > a")
    .evaluateAll((all) => all.map((bar) => [bar.ariaLabel, bar.querySelector("i")?.className]));
}

describe.skipIf(!rig)("the canary's history", () => {
  beforeEach(() => rig.db.query("DELETE FROM canary_runs").then(() => {}));

  test("the chart and the grid cover one stated range, which fits a laptop's screen", async () => {
    const task = `retail-${"a_very_long_name".repeat(8)}`;
    for (let day = 1; day <= 16; day++) {
      await night(day, day > 2 ? { results: [result(task)] } : { stage: "agent", results: [result(task, "fail")] });
    }
    const page = await rig.open("/canary", LAPTOP);
    await page.getByText("cover 14 nights, Mar 3 to Mar 16 (UTC)").waitFor();
    await page.getByText("No task failed on these nights").waitFor();
    expect(new Set((await bars(page, 14)).map(([, drawn]) => drawn))).toEqual(new Set(["good"]));

    const overflow = () => page.locator(".scroll").evaluate((box) => box.scrollWidth - box.clientWidth);
    await page.getByText("All tasks").click();
    await page.getByRole("columnheader", { name: "Mar 16" }).waitFor();
    expect(await overflow()).toBe(0);

    await page.getByText("30 nights").click();
    await page.getByText("cover 16 nights, Mar 1 to Mar 16").waitFor();
    await expect.poll(() => page.locator(".cell.bad").count()).toBe(2);
    expect((await bars(page, 16)).filter(([, drawn]) => drawn === "mark bad")).toHaveLength(2);
    expect(await overflow()).toBe(0);
  });

  test("a night that failed in set-up is red, one that is running says so, and neither gets a tick", async () => {
    await night(1, { results: [result("retail-1")] }, "replay");
    const failed = await night(2, { stage: "setup" }, "replay");
    const running = await night(3, undefined, "replay");
    const page = await rig.open("/canary?domain=retail", LAPTOP);
    expect(await bars(page, 3)).toEqual([
      ["Mar 1: green, 100% passed", "good"],
      ["Mar 2: red at setup, Nothing was scored", "mark bad"],
      ["Mar 3: running", "mark info"],
    ]);
    expect(await page.locator(".empty", { hasText: "No task of retail failed" }).innerText()).toMatch(
      /Mar 2\s+Red: setup\s+Mar 3\s+Running/,
    );
    for (const [path, text] of [
      ["", "No task failed"],
      [`/${failed}`, "No task was played"],
      [`/${running}`, "This run has not finished"],
    ]) {
      await page.goto(`${rig.url}/canary${path}`);
      await page.getByText(text).waitFor();
      expect(await page.locator(".empty .lucide-circle-check").count()).toBe(0);
    }
  });

  test("a domain is red only on the nights that it made red", async () => {
    await night(1, { stage: "judge", results: [result("retail-1", "fail"), result("travel-1")] }, "replay");
    const mixed = ["retail", "travel"].flatMap((domain) => [result(`${domain}-1`), result(`${domain}-2`, "fail")]);
    await night(1, { stage: "agent", redDomains: ["retail"], results: mixed });
    await night(2, { stage: "system", redDomains: [], results: mixed });
    const page = await rig.open("/canary?kind=replay&domain=travel", LAPTOP);
    expect(await bars(page, 1)).toEqual([["Mar 1: green, 100% passed", "good"]]);
    for (const [domain, drawn] of [
      ["travel", ["good", "bad"]],
      ["retail", ["bad", "bad"]],
    ]) {
      await page.goto(`${rig.url}/canary?kind=live&domain=${domain}`);
      expect((await bars(page, 2)).map((bar) => bar[1])).toEqual(drawn);
    }
  });

  test("a live night's cells count its attempts, keep system errors apart, and open its results", async () => {
    const twice = (task, first, second, more) => [result(task, first), result(task, second, more)];
    const id = await night(1, {
      stage: "system",
      results: [
        ...twice("retail-1", "pass", "fail", { label: "attempt 2", detail: "<b>tool_usage</b>", realDate: true }),
        ...twice("retail-2", "pass", "error", { detail: "System error (sandbox)" }),
        ...twice("travel-1", "pass", "pass"),
      ],
    });
    const page = await rig.open("/canary", LAPTOP);
    const failed = page.getByRole("link", { name: "retail-1, Mar 1: 1 of 2 passed. <b>tool_usage</b>" });
    expect(await failed.getAttribute("class")).toBe("cell bad");
    expect(await page.getByRole("link", { name: "retail-2, Mar 1" }).getAttribute("class")).toBe("cell warn");
    expect(await page.getByRole("rowheader").allInnerTexts()).toEqual([
      expect.stringMatching(/retail-1\s+depends on the date/),
      "retail-2",
    ]);
    expect(await bars(page, 1)).toEqual([["Mar 1: red at system, 80% passed", "bad"]]);

    await failed.click();
    await page.getByText("Results of retail-1").waitFor();
    await expect.poll(() => page.locator("tbody tr").count()).toBe(2);
    await page.goto(`${rig.url}/canary/${id}`);
    await page.getByText("2 of 3 passed").waitFor();
    await expect.poll(() => page.locator("tbody tr").allInnerTexts()).toEqual([expect.stringContaining("attempt 2")]);
  });

  test("a night through OpenEnv has a baseline of its own, and a fall makes its domain red", async () => {
    const models = await scriptedModels(() => ({ say: "No." }));
    onTestFinished(models.close);
    const { url } = await openEnvServer([RESET, saying("No.", graded(0))]);
    const live = { openenv: { url }, agent: { baseUrl: models.url, model: "agent" }, attempts: 6 };
    const context = { ...rig.canary, settings: CanarySettings.parse({ pack: deskPack(1), live }) };
    const play = async (day) => {
      const id = await night(day);
      const outcome = await liveNight(context, id, new AbortController().signal);
      await finishCanaryRun(rig.db, { id, holder: "test" }, outcome);
      return outcome;
    };
    await night(1, { results: Array(20).fill(result("t1", "pass", { domain: "desk" })) });
    expect((await play(2)).message).toContain("no baseline yet");
    await rig.db.query("UPDATE canary_runs SET suite = 'agent (OpenEnv)' WHERE summary NOT LIKE '%report%'");
    expect(await play(3)).toMatchObject({ stage: "agent", summary: { redDomains: ["desk"] } });

    const page = await rig.open("/canary", LAPTOP);
    await page.getByRole("link", { name: "t1, Mar 3: 0 of 6 passed. The reward is 0. OpenEnv hides effects" }).click();
    await page.getByText("Results of t1").waitFor();
  });

  test("a replayed run opens from the grid, and no way from it leads to production's pages", async () => {
    const { scope, ...outcome } = await replayNight(rig.canary, new AbortController().signal);
    const fault = outcome.results.find(({ label }) => label !== "reference");
    await night(1, { scope, stage: "judge", results: [{ ...fault, outcome: "fail" }] }, "replay");
    const page = await rig.open("/canary", LAPTOP);
    await page.locator(".cell.bad").click();
    const main = page.getByRole("main");
    await main.getByText(scope).first().waitFor();
    const { findings } = await rig.get(`/api/v1/runs/${encodeURIComponent(fault.runId)}?scope=${scope}`);
    await main.getByRole("link", { name: findings[0].rule }).first().waitFor();
    const paths = await main.locator("a[href^='/']").evaluateAll((all) => all.map((link) => link.getAttribute("href")));
    const isApart = (path) => path.startsWith("/canary") || decodeURIComponent(path).includes(`scope=${scope}`);
    expect(paths.filter((path) => !isApart(path))).toEqual([]);
    await page.keyboard.press("u");
    await page.waitForURL(({ pathname }) => !pathname.startsWith("/runs/"));
    expect(isApart(page.url().slice(rig.url.length))).toBe(true);
    expect(await rig.get("/api/v1/run-filters")).toMatchObject({ agents: [], rules: [] });
  });
});
