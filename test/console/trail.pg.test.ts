import { describe, expect, onTestFinished, test } from "vitest";
import { consoleRig } from "../support/console.js";
import { TOKENS } from "../support/requests.js";

const rig = await consoleRig("the console's trail, undo and sign-in");

describe.skipIf(!rig)("undo in the console", () => {
  test("of only the wrong rows puts back all of 250, and leaves the right one", async () => {
    const lostWhere = "UPDATE tickets SET status = 'hold' WHERE id BETWEEN 1000 AND 1250";
    await rig.play([{ id: "lost-where", calls: [{ ...rig.setStatus("hold", 1000), sql: lostWhere }] }]);
    await rig.api("POST /api/v1/runs/lost-where/reviews", { decision: "confirmed" });
    const page = await rig.open("/runs/lost-where");
    await page.getByRole("button", { name: "Only the wrong rows" }).click();
    await rig.database.script(await page.locator("pre.undo", { hasText: "Puts back 250 rows" }).textContent());
    expect(await rig.database.query("SELECT id FROM tickets WHERE status = 'hold' AND id >= 1000")).toEqual([
      { id: 1000 },
    ]);
  });
});

describe.skipIf(!rig)("the audit trail", () => {
  test("is searched by the text of payloads, which a viewer may not do", async () => {
    await rig.play(
      ["needle", "hay"].map((id) => ({ id, calls: [rig.setStatus("solved", undefined, { note: `a ${id}` })] })),
    );
    const page = await rig.open("/audit");
    await page.getByLabel("Text in the payload").fill("A Needle");
    await page.keyboard.press("Enter");
    await page
      .getByRole("status")
      .filter({ hasText: /search is complete|Searched back to/ })
      .waitFor();
    expect(new Set(await page.locator("tbody a").allTextContents())).toEqual(new Set(["needle"]));
    expect((await rig.api("GET /api/v1/audit/entries?q=needle", undefined, "viewer")).status).toBe(403);

    let cursor = 1000;
    const unfinished = () => ({ items: [], next: `${cursor--}`, searchedBackTo: "2026-03-01T09:00:00Z", removed: [] });
    await page.route(/entries\?q=needle/, (route) => route.fulfill({ json: unfinished() }));
    await page.getByLabel("Text in the payload").fill("needle");
    await page.keyboard.press("Enter");
    const further = page.getByRole("status").filter({ hasText: "Searched back to" }).getByRole("button");
    await further.waitFor();
    await page.unrouteAll();
    await further.click();
    await page.getByText("The search is complete").waitFor();
  });

  test("dates its check, and marks an entry that was changed since in the list, the entry and the run", async () => {
    await rig.play([{ id: "changed" }]);
    const page = await rig.open("/audit?run=changed");
    await page.getByRole("button", { name: "Verify" }).click();
    await page.getByText(/Checked at .*\d.* The chain held/).waitFor();
    const [{ id }] = await rig.db.query(`UPDATE audit_entries SET payload = left(payload, 40)
      WHERE id = (SELECT entry_id FROM runs WHERE id = 'changed') RETURNING id`);
    await page.getByRole("link", { name: "changed" }).first().click();
    await page.getByText("The record of this run does not verify").waitFor();
    await page.goBack();
    await page.getByRole("row").filter({ hasText: "Does not verify", hasNotText: "Sealed" }).waitFor();
    expect(await page.getByText("The chain held").count()).toBe(0);
    await page.getByRole("button", { name: `Open entry ${id}` }).click();
    await page.getByRole("dialog").getByText(`the payload of entry ${id} was altered`).waitFor();

    await rig.get("/api/v1/audit/checkpoint");
    await rig.db.query("DELETE FROM audit_entries WHERE id = $1", [id]);
    await page.goto(`${rig.url}/audit`);
    await page.getByText(`Entries were removed from it: ${id}`).waitFor();
  });
});

describe.skipIf(!rig)("one browser, and one person after another", () => {
  async function signIn(page, role) {
    await page.getByLabel("API token").fill(TOKENS[role]);
    await page.getByRole("button", { name: "Sign in with the token" }).click();
    await page.locator(".who", { hasText: `token:${role}` }).waitFor();
  }
  async function tabs(...paths) {
    const context = await rig.browser.newContext();
    onTestFinished(() => context.close());
    await context.request.post(`${rig.url}/api/v1/session`, { data: { token: TOKENS.admin } });
    const open = async (path) => {
      const page = await context.newPage();
      await page.goto(rig.url + path);
      await page.getByRole("cell", { name: "colleague" }).waitFor();
      return page;
    };
    return Promise.all(paths.map(open));
  }
  const signInPage = (page) => page.getByRole("heading", { name: "Sign in to Writewatch" }).waitFor();
  async function showsNoToken(page) {
    await page.getByText("needs the role admin").waitFor();
    expect(await page.content()).not.toContain("colleague");
  }

  test("signing out clears every tab, and neither they nor the Back button show the next person anything", async () => {
    const [first, second] = await tabs("/tokens", "/tokens");
    await first.getByRole("link", { name: "Rules" }).click();
    await first.getByRole("button", { name: "Sign out" }).click();
    await Promise.all([first, second].map(signInPage));
    await signIn(first, "viewer");
    await first.goBack();
    await Promise.all([first, second].map(showsNoToken));
  });

  test("an expired session leaves nothing but its link", async () => {
    const [page] = await tabs("/tokens");
    await rig.db.query("UPDATE sessions SET expires_at = now()");
    await page.getByRole("link", { name: "Audit trail" }).click();
    await signInPage(page);
    await signIn(page, "viewer");
    expect(new URL(page.url()).pathname).toBe("/audit");
    await page.goBack();
    await showsNoToken(page);
  });

  test("after single sign-on has failed, the next try leads to the link", async () => {
    const page = await rig.open("/incidents?state=open&sign_in=refused#top", { as: null });
    await page.route("**/api/v1/session", (route) => route.fulfill({ json: { login: "oidc", principal: null } }));
    await page.reload();
    await page.getByText("The sign-in did not go through").waitFor();
    const again = await page.getByRole("link", { name: "single sign-on" }).getAttribute("href");
    expect(new URL(again, rig.url).searchParams.get("next")).toBe("/incidents?state=open#top");
    await page.unrouteAll();
    await signIn(page, "viewer");
    expect(page.url()).toBe(`${rig.url}/incidents?state=open#top`);
  });
});
