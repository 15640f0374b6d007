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
