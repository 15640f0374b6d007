import { describe, expect, test } from "vitest";
import { consoleRig } from "../support/console.js";

const rig = await consoleRig("the review queue", {
  schema: `
    CREATE TABLE tickets (id bigint PRIMARY KEY, status text, subject text);
    INSERT INTO tickets SELECT n, 'open', 'Where is my parcel?' FROM generate_series(1, 2000) AS n`,
  files: {
    "desk.yaml": `
contracts:
  set_status:
    writes: [{ update: tickets, where: { id: args.id }, expect: { status: args.status } }]
  rename:
    writes: [{ update: tickets, where: { id: args.id }, expect: { subject: args.subject } }]
`,
  },
  checks: { enabled: false },
});

/** Wrong runs of an agent. The queue has them as agent-1, agent-2 and so on. */
const wrongRuns = (agent, count) =>
  rig.play(Array.from({ length: count }, (_, index) => ({ id: `${agent}-${count - index}`, agent })));
const decisions = async (agent) =>
  (await rig.get(`/api/v1/runs?agent=${agent}&limit=1000`)).items.map(({ review }) => review);
const decide = (id, decision, as = "colleague", note = undefined) =>
  rig.api(`POST /api/v1/runs/${id}/reviews`, { decision, note }, as);
const incidentsOf = async (agent) => (await rig.get(`/api/v1/incidents?agent=${agent}`)).items;

async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}
const onRun = (page, id) => page.getByRole("heading", { level: 1 }).getByText(id, { exact: true }).waitFor();
const atRow = (page, id) => page.locator("tr.current").getByText(id, { exact: true }).waitFor();
/** The page asks for news when it gets the focus, as it does every few seconds. */
const refocus = (page) => page.evaluate(() => dispatchEvent(new Event("online")));

async function openQueue(agent, options) {
  const page = await rig.open(`/runs?agent=${agent}`, options);
  await page.locator("tbody tr").first().waitFor();
  return page;
}

/** Holds back the page's decisions until the result is called, with "abort" to lose them. */
async function holdSaves(page) {
  let release = (_how) => {};
  const released = new Promise((resolve) => (release = resolve));
  await page.route("**/api/v1/reviews?*", async (route) => route[await released]());
  return (how = "continue") => release(how);
}

describe.skipIf(!rig)("reviewing, in Chromium", () => {
  test("quick decisions each land on their own run, and the last can be taken back", async () => {
    await wrongRuns("quick", 4);
    const page = await openQueue("quick");
    const release = await holdSaves(page);
    await press(page, "j", "c", "Enter", "f", "Enter", "d", "Enter");
    await page.getByText("Saving 3 decisions").waitFor();
    release();
    await expect.poll(() => decisions("quick")).toEqual(["confirmed", "false_alarm", "fixed", null]);
    await page.getByText("Fixed: 1 run.").waitFor();
    await press(page, "z", "Enter");
    await page.getByText("Taken back: 1 run.").waitFor();
    expect(await decisions("quick")).toEqual(["confirmed", "false_alarm", null, null]);
    expect(await page.locator("tbody .mono").allInnerTexts()).toEqual(["quick-3", "quick-4"]);
    await atRow(page, "quick-4");

    // A confirmed run stays on the screen for its SQL, and a second decision there does not replace the first unasked.
    await press(page, "k", "Enter");
    await onRun(page, "quick-3");
    await press(page, "c", "Enter");
    await page.locator("pre.undo", { hasText: "tickets" }).waitFor();
    await press(page, "f", "Enter");
    await page.getByRole("button", { name: "Keep the first" }).click();
    await onRun(page, "quick-4");
    expect(await decisions("quick")).toEqual(["confirmed", "false_alarm", "confirmed", null]);
  });

  test("a long queue goes on past its first page, and keeps the place through a filter, back and a reload", async () => {
    await wrongRuns("long", 60);
    const page = await openQueue("long");
    await page.getByLabel("verdict").focus();
    await page.getByLabel("verdict").selectOption("fail");
    await page.getByText("50 runs shown").waitFor();
    await press(page, "j");
    await atRow(page, "long-1");
    await page.locator("tbody tr").nth(48).getByRole("link").click();
    for (const id of ["long-49", "long-50", "long-51"]) {
      await onRun(page, id);
      await press(page, "f", "Enter");
    }
    await onRun(page, "long-52");
    await expect
      .poll(async () => (await decisions("long")).slice(47, 52).map(Boolean))
      .toEqual([false, true, true, true, false]);
    await page.getByText("False alarm: 1 run.").waitFor();
    await page.reload();
    await onRun(page, "long-52");
    await press(page, "j");
    await onRun(page, "long-53");
    await press(page, "u");
    await atRow(page, "long-53");
    expect(page.url()).toBe(`${rig.url}/runs?agent=long&verdict=fail`);
    await press(page, "j", "Enter");
    await onRun(page, "long-54");
    await page.goBack();
    await atRow(page, "long-54");
    await page.reload();
    await atRow(page, "long-54");
    await press(page, "j");
    await atRow(page, "long-55");
  });

  test("a failed save stays in view, and one over a colleague's decision shows theirs and asks", async () => {
    await wrongRuns("lost", 3);
    const page = await openQueue("lost");
    const release = await holdSaves(page);
    await press(page, "j", "f");
    await page.keyboard.type("As asked");
    await press(page, "Enter", "Escape");
    release("abort");
    const alert = page.getByRole("alert");
    await alert.getByText("The monitor cannot be reached").waitFor();
    await press(page, "Escape");
    expect(await page.locator("tbody .mono").allInnerTexts()).toEqual(["lost-1", "lost-2", "lost-3"]);
    await page.getByRole("navigation").getByRole("link", { name: "Silences" }).click();
    expect(await alert.innerText()).toMatch(/Not saved: False alarm, for lost-1.*As asked/s);

    await page.unrouteAll();
    await decide("lost-1", "confirmed", "colleague", "I called them");
    await alert.getByRole("button", { name: "Try again" }).click();
    await alert.getByText("decided first").waitFor();
    expect(await alert.innerText()).toMatch(/token:colleague.*Confirmed.*I called them/s);
    expect(await decisions("lost")).toEqual(["confirmed", null, null]);
    await alert.getByRole("button", { name: "Replace with mine" }).click();
    await expect.poll(() => decisions("lost")).toEqual(["false_alarm", null, null]);

    // The run under the cursor is decided by somebody else: the key must not fall on its neighbour.
    await page.goBack();
    await atRow(page, "lost-2");
    await decide("lost-2", "fixed");
    await page.getByRole("button", { name: "All runs" }).click();
    await page.getByRole("button", { name: "To review" }).click();
    await page.getByText("Changed since").waitFor();
    await press(page, "c", "Enter");
    await alert.getByText("decided first").waitFor();
    expect(await decisions("lost")).toEqual(["false_alarm", "fixed", null]);
    page.on("dialog", (dialog) => dialog.accept());
    await page.reload();
    await alert.getByText("1 decision from before this tab was reloaded").waitFor();
  });

  test("a revision that arrives while a run is read is neither swapped in nor decided", async () => {
    await wrongRuns("revised", 1);
    const page = await rig.open("/runs/revised-1");
    await page.getByText("1 call ·").waitFor();
    await wrongRuns("revised", 1);
    await expect.poll(() => refocus(page).then(() => page.getByText("revised while you looked").count())).toBe(1);
    await press(page, "f", "Enter");
    await page.getByRole("alert").getByText("The run is at revision 2, not 1").waitFor();
    await page.getByRole("button", { name: "Show revision 2" }).click();
    await page.getByText("2 calls ·").waitFor();
    await press(page, "f", "Enter");
    await page.getByText("False alarm: 1 run.").waitFor();
    expect(await page.getByRole("alert").count()).toBe(0);
    expect((await rig.get("/api/v1/runs/revised-1")).reviews).toMatchObject([{ revision: 2 }]);
  });

  test("an incident's review leaves out late runs, new revisions, and runs of another incident", async () => {
    const renamed = {
      tool: "rename",
      args: { id: 1999, subject: "A" },
      sql: "UPDATE tickets SET subject = 'B' WHERE id = 1999",
    };
    const run = (id, more = {}) => ({ id, agent: "many", ...more });
    await rig.play([run("both", { calls: [rig.setStatus(), renamed] }), run("changes"), run("plain")]);
    const states = async () =>
      Object.fromEntries((await incidentsOf("many")).map(({ rule, openRunCount }) => [rule, openRunCount]));
    const ids = Object.fromEntries((await incidentsOf("many")).map(({ rule, id }) => [rule, id]));
    const page = await rig.open("/silences");
    await Promise.all([
      page.waitForResponse("**/to-review"),
      page.goto(`${rig.url}/incidents/${ids["contract.set_status"]}`),
    ]);
    await rig.play([run("changes"), run("late")]);

    await press(page, "d");
    await page.getByText("2 runs arrived or changed").waitFor();
    await page.getByText(`take them out of incident ${ids["contract.rename"]}`).waitFor();
    await press(page, "Enter");
    await page.getByText("Fixed: 1 run.").waitFor();
    expect(await states()).toEqual({ "contract.set_status": 3, "contract.rename": 1 });

    await press(page, "d");
    await page.getByLabel("Include the runs that came later").check();
    await page.getByRole("heading", { name: "Fixed: 2 open runs" }).waitFor();
    await page.getByRole("button", { name: "Record review" }).click();
    await expect.poll(states).toEqual({ "contract.set_status": 1, "contract.rename": 1 });
  });

  test("two reviewers of one queue do not meet on a run", async () => {
    await wrongRuns("shared", 4);
    const page = await openQueue("shared");
    await rig.api("POST /api/v1/assignments", { runs: ["shared-2"] }, "colleague");
    await press(page, "j", "Enter");
    await onRun(page, "shared-1");
    const theirs = async () =>
      (await rig.api("GET /api/v1/runs?agent=shared&assigned=nobody", undefined, "colleague")).body.items.map(
        ({ id }) => id,
      );
    await expect.poll(theirs).toEqual(["shared-3", "shared-4"]);
    await press(page, "u");
    await page.getByText("With token:colleague").waitFor();
    await press(page, "Enter");
    await onRun(page, "shared-1");
    await press(page, "j");
    await onRun(page, "shared-3");
    await expect.poll(theirs).toEqual(["shared-1", "shared-4"]);
    await press(page, "k");
    await page.getByText("token:colleague is working on this run").waitFor();
    await page.getByRole("button", { name: "Take it over" }).click();
    await page.getByText("Assigned to you: 1 run.").waitFor();
    await press(page, "u");
    await atRow(page, "shared-2");
    await press(page, "j", "j", "a");
    await expect
      .poll(async () =>
        (await rig.api("GET /api/v1/runs?assigned=me&agent=shared", undefined, "reviewer")).body.items.map(
          ({ id }) => id,
        ),
      )
      .toEqual(["shared-2", "shared-4"]);
  });

  test("a large run is found by a value, and has its calls and rows in pages, with the cell that was due", async () => {
    const calls = Array.from({ length: 70 }, () => rig.setStatus("hold", undefined, { padding: "x".repeat(5000) }));
    calls[60] = { tool: "set_status", args: { id: 1990, status: "hold", order: "AB-7731" } };
    calls[69] = { tool: "sweep", args: {}, sql: "UPDATE tickets SET subject = 'Swept' WHERE id BETWEEN 1901 AND 1925" };
    await rig.play([{ id: "large", agent: "large", calls }]);
    const page = await openQueue("large");
    await press(page, "v");
    await page.keyboard.type("ab-7731");
    await press(page, "Enter");
    await page.getByText("found: order in the arguments of set_status").waitFor();
    await page.getByText(/Searched 1 run, back to .*No older run/).waitFor();
    await page.getByRole("link", { name: /was not updated/ }).click();

    const due = page.locator(".change.absent");
    await due.waitFor();
    expect(await due.locator("tbody :is(th, td)").allInnerTexts()).toEqual(["status", "hold"]);
    expect(await page.locator(".step").count()).toBe(20);
    await page.getByLabel("Which changes").selectOption("21 to 25");
    await page.locator(".step").getByRole("link", { name: "tickets id=1925" }).waitFor();
    await page.getByRole("button", { name: "Earlier calls" }).click();
    expect(await page.locator(".step").count()).toBe(50);
  });
});
