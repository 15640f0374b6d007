import { afterAll, describe, expect, test } from "vitest";
import { approvalRequest } from "../support/approvals.js";
import { consoleRig } from "../support/console.js";
import { startReceiver } from "../support/receiver.js";

let archived = true;
const standIn = await startReceiver(({ path }) =>
  path === "/chat" && archived ? [410, {}, "channel_is_archived"] : 200,
);
afterAll(standIn.stop);
const receivers = [
  { name: "hook", type: "webhook", url: standIn.url },
  { name: "chat", type: "slack", url: `${standIn.url}chat`, match: { agents: ["chatty"] } },
];
const rig = await consoleRig("incidents in the console", { alerts: { receivers } });

const PHONE = { viewport: { width: 375, height: 700 } };

async function incidentOf(agent, runs = 1) {
  await rig.play(Array.from({ length: runs }, (_, n) => ({ id: `${agent}-${n}`, agent })));
  return (await rig.get(`/api/v1/incidents?agent=${agent}`)).items[0];
}

/** What sticks out past the side of the screen, even inside a box that scrolls. */
const overflowing = (page) =>
  page.$$eval("main *", (elements) =>
    elements
      .filter((element) => !element.closest(".clip") && element.getBoundingClientRect().right > innerWidth)
      .map((element) => element.outerHTML.slice(0, 80)),
  );

describe.skipIf(!rig)("incidents and silences, in Chromium", () => {
  test("a silence's faults stand beside their fields, and a name that matches nothing must be insisted on", async () => {
    await incidentOf("billing");
    const page = await rig.open("/silences", { timezoneId: "Asia/Kolkata" });
    const submit = () => page.getByRole("button", { name: "Silence", exact: true }).click();
    const problemOf = (label) =>
      page
        .locator(".field", { has: page.getByLabel(label) })
        .getByRole("alert")
        .innerText();
    await page.getByRole("button", { name: "New silence" }).click();
    await submit();
    expect(await problemOf("Reason")).toBe("Fill this in.");
    await page.getByLabel("Reason").fill("Rolling back");
    await submit();
    expect(await problemOf("Rule")).toBe('Name an agent or a rule; "*" silences them all.');
    await page.getByLabel("Agent").fill("biling");
    await submit();
    expect(await problemOf("Agent")).toMatch(/^No known agent matches "biling".* Did you mean "billing"\?$/);
    expect((await rig.get("/api/v1/silences")).items).toEqual([]);
    await page.getByLabel("The name is right").check();
    await submit();
    const row = page.getByRole("row").filter({ hasText: "Matches nothing" });
    expect(await row.locator("time").innerText()).toContain("GMT+5:30");

    // A refusal is still shown where the dialog was closed before it came.
    await page.route("**/api/v1/silences", async (route) => {
      await page.keyboard.press("Escape");
      await page.locator("dialog").waitFor({ state: "detached" });
      await route.abort();
    });
    await page.getByRole("button", { name: "New silence" }).click();
    await page.getByLabel("Reason").fill("Rolling back");
    await page.getByLabel("Agent").fill("billing");
    await submit();
    await page.getByText("Silence pages: that did not go through.").waitFor();
  });

  test("on a phone, an incident is silenced, pages when that ends, and says who resolved it", async () => {
    const agent = `an_agent_${"with_a_long_name_".repeat(4)}`;
    const { id } = await incidentOf(agent, 3);
    const heard = () => standIn.accepted.filter(({ data }) => data?.incident.id === id).map(({ type }) => type);
    await expect.poll(heard).toEqual(["incident.opened"]);
    const page = await rig.open(`/incidents/${id}`, PHONE);
    await page.getByRole("button", { name: "Silence" }).click();
    await page.getByText("It covers 1 open incident.").waitFor();
    await page.getByLabel("Reason").fill("Rolling back");
    await page.keyboard.press("Enter");
    await page.getByText(/token:reviewer silenced .*Rolling back/).waitFor();
    expect(await overflowing(page)).toEqual([]);
    await page.getByRole("button", { name: "End now" }).click();
    await expect.poll(heard).toEqual(["incident.opened", "incident.updated"]);

    const decide = (runs, decision, as) =>
      rig.api("POST /api/v1/reviews", { runs: runs.map((n) => ({ id: `${agent}-${n}` })), decision }, as);
    await decide([0, 1], "fixed", "reviewer");
    await decide([2], "false_alarm", "colleague");
    await page.goto(`${rig.url}/incidents?state=resolved`);
    await page.getByText("False alarm, by token:colleague").waitFor();
    expect(await overflowing(page)).toEqual([]);
    await page.locator(`a[href="/incidents/${id}"]`).click();
    const outcomes = page.getByRole("list", { name: "Its runs today" }).getByRole("listitem");
    await expect
      .poll(() => outcomes.allTextContents())
      .toEqual(["Fixed, by token:reviewer 2 runs", "False alarm, by token:colleague 1 run"]);
  });

  test("an alert that was given up on is on the list and counted for the overview, until it is sent again", async () => {
    const { id } = await incidentOf("chatty");
    const health = async () => (await rig.get("/api/v1/receivers")).items[1];
    const failure = { error: "HTTP 410 channel_is_archived", givenUp: true };
    await expect.poll(health).toMatchObject({ name: "chat", deliveredAt: null, failure, undeliveredIncidents: 1 });
    const page = await rig.open("/incidents?undelivered=true", PHONE);
    await page.getByText("Not delivered chat: HTTP 410 channel_is_archived").waitFor();
    expect(await page.locator("tbody tr").count()).toBe(1);
    await page.locator(`a[href="/incidents/${id}"]`).click();
    archived = false;
    await page.getByRole("button", { name: "Send again" }).click();
    await expect
      .poll(health)
      .toMatchObject({ deliveredAt: expect.any(String), failure: null, undeliveredIncidents: 0 });
    expect((await rig.api(`POST /api/v1/incidents/${id}/resend`, { receiver: "chat" })).status).toBe(409);
  });

  test("on a phone, an approval with long names and values fits, and so does the list", async () => {
    const long = "a_long_name_".repeat(8);
    const changes = [{ table: long, op: "update", key: { id: long }, before: { [long]: long }, after: { [long]: 1 } }];
    const request = approvalRequest({ agent: long, tool: long, args: { [long]: long }, changes });
    const { body } = await rig.api("POST /api/v1/gate/approvals", request, "ingest");
    const page = await rig.open(`/approvals/${body.id}`, { as: "approver", ...PHONE });
    await page.getByRole("button", { name: "Decline" }).waitFor();
    expect(await overflowing(page)).toEqual([]);
    await page.getByRole("link", { name: "Approvals" }).click();
    await page.getByRole("link", { name: long }).waitFor();
    expect(await overflowing(page)).toEqual([]);
  });
});
