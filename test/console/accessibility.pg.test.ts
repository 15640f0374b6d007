import axe from "axe-core";
import { beforeAll, describe, expect, test } from "vitest";
import { summaryOf } from "../../src/canary/history/schema.js";
import { finishCanaryRun } from "../../src/canary/schedule/sql.js";
import { approvalRequest } from "../support/approvals.js";
import { consoleRig } from "../support/console.js";
import { freePort, LONG } from "../support/tools.js";

const receivers = [{ name: "hook", type: "webhook", url: `http://127.0.0.1:${await freePort()}/` }];
const rig = await consoleRig("the console's accessibility", { alerts: { receivers } });

async function storeNight(day, outcome) {
  const [lease] = await rig.db.query(
    "INSERT INTO canary_runs (kind, due_at, suite, holder) VALUES ('replay', now() - $1 * interval '1 day', 'desk', 'test') RETURNING id, holder",
    [day],
  );
  const results = [
    { task: "retail-1", domain: "retail", label: "right", outcome, realDate: false, runId: null, detail: "" },
  ];
  const stage = outcome === "fail" ? "judge" : undefined;
  await finishCanaryRun(rig.db, lease, { message: "It has ended.", stage, summary: summaryOf(results), results });
}

/** What axe finds serious or critical on the page as it stands. Only colours differ in the dark. */
async function violationsOf(page) {
  await page.waitForFunction(() => document.querySelector("h1, .empty") && !document.querySelector(".loading"));
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const found = [];
  for (const [colorScheme, runOnly] of [["light"], ["dark", ["color-contrast", "link-in-text-block"]]]) {
    await page.emulateMedia({ colorScheme });
    const violations = await page.evaluate(
      async (runOnly) => (await window.axe.run({ runOnly, resultTypes: ["violations"] })).violations,
      runOnly,
    );
    for (const { id, nodes } of violations.filter(({ impact }) => ["serious", "critical"].includes(impact))) {
      found.push(
        `${new URL(page.url()).pathname}, ${colorScheme}: ${id} at ${nodes.map(({ target }) => target).join("; ")}`,
      );
    }
  }
  return found;
}

/** Goes to a page as a link does, so that axe stays loaded. */
const visit = (page, href) =>
  page.evaluate((href) => {
    const link = document.body.appendChild(Object.assign(document.createElement("a"), { href }));
    link.click();
    link.remove();
  }, href);

const shapeOf = (href) => href.replace(/[?#].*/, "").replace(/^(\/[^/]+)\/.+/, "$1/:id");

describe.skipIf(!rig)("axe-core finds nothing serious, light or dark", () => {
  beforeAll(async () => {
    await rig.play([
      { id: "right", calls: [rig.setStatus("hold")] },
      { id: "confirmed", agent: "billing" },
      { id: "wrong" },
    ]);
    await rig.api("POST /api/v1/runs/confirmed/reviews", { decision: "confirmed" });
    await rig.api("POST /api/v1/silences", { agent: "support", reason: "Rolling back", duration: "1h" });
    await rig.api("POST /api/v1/gate/approvals", approvalRequest(), "ingest");
    await storeNight(2, "pass");
    await storeNight(1, "fail");
  });

  test("on each kind of page that links lead to, or at sign-in", async () => {
    const page = await rig.open("/", { as: "admin" });
    const found = [];
    const pages = new Map(["/", "/runs/confirmed", "/rows?table=tickets&key=3"].map((href) => [shapeOf(href), href]));
    for (const href of pages.values()) {
      await visit(page, href);
      found.push(...(await violationsOf(page)));
      const links = await page.$$eval("a[href^='/']", (all) => all.map((link) => link.getAttribute("href")));
      for (const link of links)
        if (!/^\/(api|docs)\//.test(link) && !pages.has(shapeOf(link))) pages.set(shapeOf(link), link);
    }
    found.push(...(await violationsOf(await rig.open("/", { as: null }))));
    expect([...pages.keys()]).toEqual(
      expect.arrayContaining(["/incidents/:id", "/approvals/:id", "/canary/:id", "/tokens"]),
    );
    expect(found).toEqual([]);
  });

  test
    .runIf(LONG)
    .each([
      ["/silences", "New silence", "Silence"],
      ["/tokens", "New token", "Create"],
      ["/audit", "Export"],
      ["/runs/wrong", "False alarm"],
      ["/runs", "Keyboard shortcuts"],
      ["/incidents", "Resolved"],
      ["/incidents/2", "Confirm"],
      ["/audit", "Open entry"],
      ["/tools"],
      ["/rules"],
      ["/"],
    ])("on a phone at %s", async (path, ...buttons) => {
    const page = await rig.open(path, { as: "admin", viewport: { width: 375, height: 700 } });
    for (const name of buttons) await page.getByRole("button", { name }).last().click();
    expect(await violationsOf(page)).toEqual([]);
  });
});
