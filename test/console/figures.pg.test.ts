import { afterAll, describe, expect, test } from "vitest";
import { closeSlices, rollUp } from "../../src/runs/rollups/roll-up.js";
import { consoleRig } from "../support/console.js";
import { startReceiver } from "../support/receiver.js";
import { RULES } from "../support/tickets.js";

const HOUR_MS = 3_600_000;
const LONG_NAME = "x".repeat(120);
const UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
const schema = `
  CREATE EXTENSION citext;
  CREATE TABLE tickets (id bigint PRIMARY KEY, status text, subject text);
  INSERT INTO tickets SELECT n, 'open', 'Where is my parcel?' FROM generate_series(1, 100) AS n;
  CREATE TABLE "Devices" (uid uuid PRIMARY KEY);
  CREATE TABLE prices (amount numeric(8, 2), code char(5), PRIMARY KEY (amount, code));
  CREATE TABLE members (email citext PRIMARY KEY);
  CREATE TABLE cards (number text PRIMARY KEY);
  CREATE TABLE log (line text)`;
const files = {
  "desk.yaml": RULES,
  "more.yaml": `
policies:
  - for: tickets
    checks:
      - { id: ${LONG_NAME}, require: after.status != "lost" }
      - { id: on-trial, shadow: true, require: after.status != "lost" }`,
};

let answer = 200;
const hook = await startReceiver(() => answer);
afterAll(hook.stop);
const rig = await consoleRig("the console's figures", {
  schema,
  files,
  alerts: { receivers: [{ name: "on-call", type: "webhook", url: hook.url }] },
  redact: { key: "a secret of some length", hashColumns: { cards: ["number"] } },
});

const steps = async () => {
  const { steps, next } = await rig.get("/api/v1/first-run");
  return { ...Object.fromEntries(steps.map(({ id, state }) => [id, state])), next };
};

/** Goes to another page without loading the console again. */
const visit = (page, path) =>
  page.evaluate((to) => {
    history.pushState(null, "", to);
    dispatchEvent(new PopStateEvent("popstate"));
  }, path);

/** Each figure that the page shows as a link, with the length of the list that the link opens. */
async function figuresAndLists(page) {
  await page.locator("a.figure").first().waitFor();
  const links = await page
    .locator("main a.figure")
    .evaluateAll((all) => all.map((link) => [link.getAttribute("href"), Number.parseInt(link.textContent, 10)]));
  const figures = [...new Map(links.map((link) => [link.join(), link])).values()];
  const lists = [];
  for (const [href] of figures) {
    await visit(page, "/rows");
    await page.getByRole("heading", { name: "Row history" }).waitFor();
    await visit(page, href);
    await page.locator("tbody tr, .empty").first().waitFor();
    lists.push([href, await page.locator("tbody tr").count()]);
  }
  return { figures, lists };
}

describe.skipIf(!rig)("figures and states, in Chromium", () => {
  test("the first-run page follows each step from nothing to a delivered alert", async () => {
    const page = await rig.open("/", { as: "viewer" });
    await page.getByRole("link", { name: "See what works so far" }).click();
    const next = page.locator("[aria-current=step]");
    await expect.poll(() => next.textContent()).toContain(`${rig.url}/v1/traces`);
    await expect.poll(steps).toEqual({
      spans: "missing",
      capture: "works",
      markers: "untried",
      rules: "works",
      receivers: "untried",
      next: "spans",
    });

    await rig.play([{ id: "talk", calls: [] }]);
    expect(await steps()).toMatchObject({ spans: "untried" });
    await rig.play([{ id: "read", calls: [{ tool: "look_up", args: {} }] }]);
    expect(await steps()).toMatchObject({ spans: "works", markers: "untried" });
    await rig.play([{ id: "first" }]);
    await expect.poll(steps).toMatchObject({ markers: "works", receivers: "works", next: null });
    await page.reload();
    await page.getByText("Every step works.").waitFor();
  });

  test("every figure is the length of the list that it opens, and a false alarm is no silent fail", async () => {
    const busy = { tool: "look_up", args: {}, failed: true, attributes: { "error.type": "503" } };
    await rig.play([
      { id: "right", calls: [busy, busy, rig.setStatus("hold")] },
      { id: "alarm" },
      { id: "lost", calls: [rig.setStatus("lost")] },
      { id: "old" },
      { id: "older" },
    ]);
    for (const [id, hours] of Object.entries({ old: 5, alarm: 6, older: 30 })) {
      await rig.db.query("UPDATE runs SET started_at = $2 WHERE id = $1", [id, new Date(Date.now() - hours * HOUR_MS)]);
    }
    await closeSlices(rig.db, new AbortController().signal);
    await rollUp(rig.db, 10);
    await rig.api("POST /api/v1/runs/alarm/reviews", { decision: "false_alarm" });

    const page = await rig.open("/", { viewport: { width: 1280, height: 900 } });
    await page.getByText("3 of 7 judged runs, without 1 false alarm").waitFor();
    const byRule = page.locator("section", { hasText: "By rule" });
    expect(await byRule.locator("tbody button").allTextContents()).toEqual(["contract.set_status", LONG_NAME]);
    expect(await byRule.locator(".scroll").evaluate((box) => box.scrollWidth - box.clientWidth)).toBe(0);
    await page.getByRole("cell", { name: "2 in 1 run" }).first().waitFor();
    const overview = await figuresAndLists(page);
    expect(overview.figures.length).toBeGreaterThan(10);
    expect(overview.lists).toEqual(overview.figures);

    await visit(page, "/tools?days=7");
    await page.getByRole("heading", { name: "Tools" }).waitFor();
    const tools = await figuresAndLists(page);
    expect([tools.figures.length, tools.lists]).toEqual([3, tools.figures]);
  });

  test("row history finds a row however its key is typed, or says why it cannot", async () => {
    const sql = `INSERT INTO "Devices" VALUES ('${UUID}'); INSERT INTO prices VALUES (7.5, 'EUR'); DELETE FROM prices;
      INSERT INTO members VALUES ('Ana@Example.com'); INSERT INTO cards VALUES ('4242')`;
    await rig.play([{ id: "keys", calls: [{ tool: "enrol", args: {}, sql }] }]);
    const history = (table, key) =>
      rig.get(`/api/v1/row-history?${new URLSearchParams({ table, key: JSON.stringify(key) })}`);
    for (const [table, key, run] of [
      ["Public.Tickets", { ID: " 001" }, "first"],
      ['"Devices"', { uid: UUID.toUpperCase() }, "keys"],
      ["devices", { id: UUID.replaceAll("-", "") }, "keys"],
      ["prices", { code: "EUR", amount: 7.5 }, "keys"],
      ["members", { email: "ana@example.COM" }, "keys"],
    ]) {
      const { items, problem } = await history(table, key);
      expect([table, items[0]?.run.id, problem]).toEqual([table, run, null]);
    }
    for (const [table, key, problem] of [
      ["tickets", { id: "seven" }, "tickets.id is of type bigint"],
      ["prices", { amount: 7.5 }, "The key of prices is amount=…, code=…"],
      ["log", { id: 1 }, "no primary key"],
      ["cards", { number: "4242" }, "is redacted"],
    ]) {
      expect(await history(table, key)).toMatchObject({ items: [], problem: expect.stringContaining(problem) });
    }
    // A viewer learns nothing of a row that no run changed.
    await rig.database.script("INSERT INTO members VALUES ('Bo@Example.com')");
    expect(await history("members", { id: "bo@example.com" })).toMatchObject({ key: { email: "bo@example.com" } });

    const page = await rig.open("/rows");
    async function lookUp(table, key, shown) {
      await page.getByLabel("Table").fill(table);
      await page.getByLabel("Primary key").fill(key);
      await page.getByRole("button", { name: "Look up" }).click();
      await page.getByText(shown).waitFor();
    }
    await lookUp("ticket", "1", 'The table "ticket" is unknown: no watched database has it. Did you mean "tickets"?');
    await lookUp("tickets", "id = '01'", "called set_status");
    await lookUp("tickets", "99", "No run on record changed this row");
  });

  test("an alert that a receiver refuses is on the overview and the first-run page", async () => {
    answer = 404;
    await rig.play([{ id: "unheard", agent: "billing" }]);
    await expect.poll(steps).toMatchObject({ receivers: "failing", next: "receivers" });
    const page = await rig.open("/");
    await page.getByRole("alert").getByRole("link", { name: "1 open incident" }).click();
    await page.getByRole("row", { name: "billing" }).waitFor();
    expect(await page.locator("tbody tr").count()).toBe(1);
  });

  test("nothing stays green once the monitor has stopped answering", async () => {
    const page = await rig.open("/rows");
    await page.clock.install();
    await page.goto(`${rig.url}/`);
    const health = page.locator("section", { hasText: "Capture health" });
    await health.getByText("Capturing", { exact: true }).waitFor();
    const colours = () =>
      page
        .locator("main")
        .evaluate((main) => ["--good", "--muted"].map((name) => getComputedStyle(main).getPropertyValue(name)));
    const soon = (locator) =>
      expect.poll(() => page.clock.fastForward(6000).then(() => locator.isVisible())).toBe(true);
    expect(new Set(await colours()).size).toBe(2);

    await page.route("**/api/**", (route) => route.abort());
    const outage = page.getByRole("alert").getByText("This page may be out of date");
    await soon(outage);
    await soon(health.getByText("Not known"));
    expect(new Set(await colours()).size).toBe(1);
    await page.getByRole("link", { name: "Row history" }).click();
    await outage.waitFor();

    await page.unrouteAll();
    await soon(page.locator("main:not(:has(.outdated))"));
  });

  test("capture is not green with a table that is new or unpublished, nor while it is behind", async () => {
    await rig.database.script(
      "CREATE TABLE fresh (id int PRIMARY KEY); ALTER PUBLICATION writewatch_main DROP TABLE log",
    );
    const page = await rig.open("/");
    const health = page.locator("section", { hasText: "Capture health" });
    await health.getByText("Capturing all but 2 tables").waitFor();
    expect(await health.getByRole("listitem").allTextContents()).toEqual([
      expect.stringMatching(/fresh.*writewatch setup --apply/),
      expect.stringMatching(/log.*writewatch setup --apply/),
    ]);
    expect(await steps()).toMatchObject({ capture: "failing", next: "capture" });

    const [source] = (await rig.get("/api/v1/sources")).items;
    for (const [told, badge, notice] of [
      [{ state: "behind", lagMs: 180_000 }, "Behind", "Source main is 3 min behind."],
      [{ state: "no_answer" }, "No answer", "Source main gives no answer."],
    ]) {
      await page.route("**/api/v1/sources", (route) => route.fulfill({ json: { items: [{ ...source, ...told }] } }));
      await page.reload();
      await health.getByText(badge, { exact: true }).waitFor();
      await page.getByText(notice).waitFor();
    }
  });
});
