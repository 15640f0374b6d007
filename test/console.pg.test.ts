import { readFileSync } from "node:fs";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { APPROVER, APPROVER_AUTH, approvalRequest } from "./support/approvals.js";
import { launchBrowser, newPage } from "./support/browser.js";
import { folderWith } from "./support/cli.js";
import { library } from "./support/library.js";
import { needPostgres } from "./support/postgres.js";
import { startReceiver } from "./support/receiver.js";
import { call, TOKEN_AUTH, TOKENS } from "./support/requests.js";
import { startNode } from "./support/service.js";
import { helpDesk } from "./support/tickets.js";
import { need } from "./support/tools.js";

const browser = (await needPostgres("the console")) && (await need("the console", launchBrowser));
afterAll(() => browser?.close());

const MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>';

async function signIn(page, token) {
  await page.getByLabel("API token").fill(token);
  await page.keyboard.press("Enter");
}

describe.skipIf(!browser)("the console, in Chromium", () => {
  test("an alert's link leads through sign-in to the wrong cell, and on to a recorded review", async () => {
    const hook = await startReceiver();
    onTestFinished(hook.stop);
    const receivers = [{ name: "hook", type: "webhook", url: hook.url }];
    const desk = await helpDesk({ auth: TOKEN_AUTH, alerts: { receivers } });
    const id = "chat/7 ü%20?";
    await desk.run(id, 1, "solved", { args: { [MARKUP]: MARKUP }, reply: MARKUP });
    await expect.poll(() => hook.accepted.length).toBeGreaterThan(0);

    const page = await newPage(browser, desk);
    await page.goto(hook.accepted[0].data.links.run);
    await signIn(page, TOKENS.reviewer);
    const wrong = page.getByRole("row").filter({ has: page.getByRole("img", { name: "Wrong value" }) });
    await wrong.waitFor();
    expect(await wrong.locator("th, td").allInnerTexts()).toEqual(["status", "open", "solved", "hold"]);
    expect(await page.getByText(MARKUP, { exact: true }).count()).toBe(3);
    expect(await page.locator("main img").count()).toBe(0);
    await page.getByText("status: args.status").waitFor();

    await page.keyboard.press("c");
    await page.getByLabel("Note").waitFor();
    await page.keyboard.type("Told the customer");
    await page.keyboard.press("Enter");
    await page.locator("pre.undo", { hasText: "tickets" }).waitFor();
    expect(await desk.get(`/api/v1/runs/${encodeURIComponent(id)}`)).toMatchObject({
      reviews: [{ reviewer: "token:reviewer", decision: "confirmed", note: "Told the customer" }],
    });
    await expect.poll(() => hook.accepted.at(-1).type).toBe("incident.resolved");

    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Rules test case" }).click();
    expect(readFileSync(await (await download).path(), "utf8")).toContain("verdict: fail");

    await page.getByRole("link", { name: "tickets id=1" }).first().click();
    await page.getByRole("heading", { name: "Row history" }).waitFor();
    await page.getByRole("link", { name: id }).waitFor();
  });

  test("the queue is worked by keyboard, one run or many at a time, and every page opens", async () => {
    const desk = await helpDesk();
    for (const ticket of [1, 2, 3, 4]) await desk.run(`run-${ticket}`, ticket, "solved");
    const page = await newPage(browser, desk);
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const rows = () => page.locator("tbody tr").count();

    await page.goto(`${desk.url}/runs`);
    await expect.poll(rows).toBe(4);
    await press("j", "x", "j", "j", "x", "f");
    await page.getByRole("heading", { name: "False alarm: 2 runs" }).waitFor();
    await press("Enter");
    await expect.poll(rows).toBe(2);
    await press("/");
    await page.keyboard.type("run-3");
    await expect.poll(rows).toBe(1);
    await press("Enter", "j", "Enter");
    await page.getByRole("heading", { name: "run-3" }).waitFor();
    await press("u");
    await expect.poll(() => page.url()).toBe(`${desk.url}/runs?q=run-3`);

    await page.goto(`${desk.url}/incidents/1`);
    await page.getByRole("button", { name: "Fixed" }).click();
    await page.getByRole("button", { name: "Record review" }).click();
    await page.getByText("Resolved: reviewed").waitFor();
    const { items } = await desk.get("/api/v1/runs");
    expect(items.map(({ review }) => review)).toEqual(["false_alarm", "fixed", "false_alarm", "fixed"]);

    for (const [link, text] of [
      ["Overview", "2 of 4 judged runs, without 2 false alarms"],
      ["Review queue", "Nothing to review"],
      ["Incidents", "No open incident"],
      ["Silences", "No active silence"],
      ["Rules", "50%"],
      ["Canary", "No replay run yet"],
      ["Audit trail", "run-4"],
      ["API tokens", "No token yet"],
    ]) {
      await page.getByRole("navigation").getByRole("link", { name: link }).click();
      await page.getByText(text).first().waitFor();
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.getByRole("button", { name: "Switch between light and dark" }).click();
    expect(await background()).not.toBe(light);

    await page.goto(`${desk.url}/runs/nobody`);
    expect(await page.getByRole("alert").innerText()).toContain('There is no run "nobody"');
  });

  test("with no rule for its tool, a suspect and a spot check are reviewed, and a check is saved and turned off", async () => {
    const rules = folderWith({
      "dead.yaml": "contracts:\n  renew: { writes: [{ update: loans, where: { id: args.id } }] }",
    });
    const node = await library({ rules, intake: { messages: true }, spotChecks: { share: 1, perDay: 1 } });
    await node.lend(12);
    const page = await newPage(browser, node);
    await page.goto(`${node.url}/rules`);
    await page.getByText("12 of 30 calls seen").waitFor();
    await node.lend(20);
    const said = { "writewatch.run.messages": [{ role: "user", text: MARKUP }], "writewatch.run.reply": "Enjoy it." };
    await node.lend(1, { wrote: { days: 99 }, root: said });
    await expect.poll(async () => (await node.get("/api/v1/rules")).items.at(-1)).toMatchObject({ applied: 0 });
    await page.reload();
    await page.getByRole("row").filter({ hasText: "contract.renew" }).getByText("Never").waitFor();
    await page.getByRole("button", { name: "learned.lend", exact: true }).click();
    const download = page.waitForEvent("download");
    await page.getByRole("button", { name: "Save as a rule file" }).click();
    expect(readFileSync(await (await download).path(), "utf8")).toContain("days: args.days");
    await page.getByRole("button", { name: "Turn off stock.nothing-written" }).click();
    await page.getByRole("button", { name: "Turn off", exact: true }).click();
    await page.getByRole("button", { name: "Turn on stock.nothing-written" }).waitFor();

    await page.goto(`${node.url}/runs`);
    await page.getByRole("row").filter({ hasText: "Suspect" }).getByRole("link").click();
    await page.getByText("stock check").waitFor();
    expect(await page.locator(".step :is(h3, p)").allInnerTexts()).toEqual([MARKUP, "lend", "Enjoy it."]);
    await page.keyboard.press("c");
    await page.getByRole("button", { name: "Record review" }).click();
    await page.locator("pre.undo", { hasText: "loans" }).waitFor();

    await page.goto(node.url);
    await page.getByText("1 confirmed").waitFor();
    await page.getByRole("link", { name: /spot checks? to review/ }).click();
    await page.getByRole("row").filter({ hasText: "Spot check" }).getByRole("link").first().click();
    await page.getByText("It was drawn at random").waitFor();
    await page.getByRole("button", { name: "Right" }).click();
    await page.getByRole("button", { name: "Record review" }).click();
    await page.getByText("Right: 1 run.").waitFor();
    await node.database.script("CREATE TABLE fines (id bigint PRIMARY KEY)");
    await page.goto(node.url);
    await page.getByText("for an estimate: 1 of the 20").waitFor();
    await page.getByRole("note").getByText("fines is not watched").waitFor();
  });

  test("on a phone, a request's link leads through sign-in to the rows, and on to a decision", async () => {
    const node = await startNode({ auth: APPROVER_AUTH });
    onTestFinished(node.stop);
    const request = approvalRequest({ reasons: [{ rule: "tool", message: MARKUP }] });
    const ask = async () => (await call(node, "POST /api/v1/gate/approvals", request, TOKENS.ingest)).body;
    const page = await newPage(browser, node);
    await page.setViewportSize({ width: 360, height: 740 });
    await page.goto((await ask()).url);
    await signIn(page, APPROVER);
    const status = page.getByRole("row").filter({ hasText: "status" });
    await status.waitFor();
    expect(await status.locator("th, td").allInnerTexts()).toEqual(["status", "paid", "refunded"]);
    expect(await page.getByText(MARKUP, { exact: true }).count()).toBe(1);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
    expect((await ask()).state).toBe("pending");

    await page.getByLabel("Note").fill("Checked the photo");
    await page.getByRole("button", { name: "Approve this change" }).click();
    await page.getByText("It lets the agent make this change once").waitFor();
    expect(await ask()).toMatchObject({ state: "approved", by: "token:approver", note: "Checked the photo" });
  });
});
