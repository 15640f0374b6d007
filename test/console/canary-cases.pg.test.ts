import { beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { withCases } from "../../src/canary/schedule/nightly-cases.js";
import { replayNight } from "../../src/canary/schedule/nightly-replay.js";
import { addCommand, checkCommand, removeCommand } from "../../src/cli/canary/cases.js";
import { compileRules } from "../../src/engine/rules/rule-set.js";
import { expireSome } from "../../src/retention/expire.js";
import { tablesHolding } from "../support/audit.js";
import { consoleRig } from "../support/console.js";
import { TOKENS } from "../support/requests.js";
import { RULES } from "../support/tickets.js";
import { LONG } from "../support/tools.js";

const rig = await consoleRig("canary cases");

const LAX = RULES.replace("expect: { status: args.status }", `expect: { status: "'solved'" }`);
const withLookup = (rules) => `${rules}
policies:
  - for: tickets
    let: { first: { one: tickets, where: { id: 1999 }, at: start } }
    checks: [{ id: first-is-open, require: first.status == "open" }]`;

/** Puts rules in force at once, for the rest of the test. */
function useRules(text) {
  const { rules } = rig.canary.runs;
  const before = rules.current;
  rules.current = compileRules([{ path: "desk.yaml", text }]);
  onTestFinished(() => void Object.assign(rules, { current: before }));
}

const add = (run, as = "reviewer") => rig.api("POST /api/v1/canary/cases", { run }, as);
const outcomes = async () =>
  (await rig.api("POST /api/v1/canary/cases/check")).body.items.map(({ outcome }) => outcome);
const decide = (id, decision) => rig.api(`POST /api/v1/runs/${id}/reviews`, { decision }, "reviewer");

async function reviewed(id, decision, call = rig.setStatus()) {
  await rig.play([{ id, calls: [call] }]);
  await decide(id, decision);
}

async function expireAll() {
  const left = async () => {
    await expireSome(rig.db, { spans: 1, runs: 1, canary: 1 }, Date.now() + 60_000);
    return rig.db.query("SELECT id FROM runs");
  };
  await expect.poll(left).toEqual([]);
}

describe.skipIf(!rig)("canary cases", () => {
  beforeEach(() => rig.db.query("DELETE FROM canary_cases").then(() => {}));

  test("a reviewed run is added from its page, is listed, and is removed", async () => {
    await reviewed("by-hand", "false_alarm");
    const page = await rig.open("/runs/by-hand");
    await page.getByRole("button", { name: "Add to nightly replay" }).click();
    await page.getByRole("link", { name: "Rules disagree" }).click();
    await page.getByText("No night checks these cases").waitFor();
    expect(await page.getByRole("row", { name: "by-hand" }).innerText()).toMatch(
      /False alarm.*Expected pass, got fail/s,
    );
    await page.getByRole("button", { name: "Remove case-" }).click();
    await page.getByRole("button", { name: "Remove the case" }).click();
    await page.getByText("No case yet").waitFor();
    const { items } = await rig.get("/api/v1/audit/entries?kind=case");
    expect(items.map(({ actor }) => actor)).toEqual(["token:reviewer", "token:reviewer"]);
  });

  test("only a reviewer adds one, only of a reviewed run, and only once", async () => {
    await rig.play([{ id: "once" }]);
    expect([(await add("once")).status, (await add("nobody")).status]).toEqual([409, 404]);
    await decide("once", "confirmed");
    expect((await add("once", "viewer")).status).toBe(403);
    const ids = (await Promise.all([add("once"), add("once")])).map(({ body }) => body.items[0].id);
    expect(ids[0]).toBe(ids[1]);
    expect((await rig.api(`DELETE /api/v1/canary/cases/${ids[0]}`, undefined, "viewer")).status).toBe(403);
    expect((await rig.api("DELETE /api/v1/canary/cases/1e99")).status).toBe(404);
  });

  test("the commands add, check and remove", async () => {
    vi.stubEnv("WRITEWATCH_TOKEN", TOKENS.reviewer);
    const [log] = ["log", "error"].map((name) => vi.spyOn(console, name).mockImplementation(() => {}));
    onTestFinished(() => void [vi.restoreAllMocks(), vi.unstubAllEnvs()]);
    const flags = { url: rig.url };
    await reviewed("typed", "confirmed");
    await addCommand("typed", flags);
    expect(log).toHaveBeenLastCalledWith(
      expect.stringMatching(/^case-\d+: run typed of support: confirmed, the rules agree$/),
    );
    expect(await checkCommand(flags)).toBe(0);
    useRules(LAX);
    expect(await checkCommand(flags)).toBe(1);
    await removeCommand("typed", flags);
    await expect(removeCommand("typed", flags)).rejects.toThrow("there is no case");
  });

  test("a case follows its run's review", async () => {
    await reviewed("second-thoughts", "confirmed");
    await add("second-thoughts");
    const { reviewId } = (await decide("second-thoughts", "false_alarm")).body;
    expect(await outcomes()).toEqual(["disagrees"]);
    await rig.api("POST /api/v1/reviews/withdrawals", { runs: [{ id: "second-thoughts", reviewId }] }, "reviewer");
    expect(await outcomes()).toEqual([null]);
  });

  test("a case keeps the rows that a new rule looks up, and does not guess where they cannot be had", async () => {
    await reviewed("in-time", "false_alarm");
    await add("in-time");
    useRules(withLookup(LAX));
    expect(await outcomes()).toEqual(["agrees"]);

    useRules(RULES);
    await reviewed("too-late", "confirmed");
    await reviewed("unrelated", "false_alarm");
    const tooOld = async (queries) => queries.map(({ request }) => ({ ...request, error: "the journal has expired" }));
    const lookup = vi.spyOn(rig.canary.runs.sources, "lookup").mockImplementation(tooOld);
    onTestFinished(() => lookup.mockRestore());
    for (const run of ["too-late", "unrelated"]) await add(run);
    useRules(withLookup(LAX));
    expect(await outcomes()).toEqual(["agrees", "disagrees", "agrees"]);
    const lookingUp = "let: { first: { one: tickets, where: { id: 1999 }, at: start } }\n    writes:";
    useRules(RULES.replace("writes:", lookingUp).replace("args.status", "first.status"));
    expect((await outcomes()).slice(1)).toEqual(["unknown", "unknown"]);
  });

  test("it outlives its run, a night says when the rules leave it, and erasure takes it all the same", async () => {
    const people = ["run", "row", "value"];
    for (const [n, id] of people.entries()) {
      await reviewed(`of-${id}`, "confirmed", rig.setStatus("solved", 1500 + n, { email: `${id}@example.com` }));
      await add(`of-${id}`);
    }
    await expireAll();
    // The replay itself takes seconds, in a database of its own.
    const green = { message: "Green.", results: [] };
    const night = () =>
      LONG ? replayNight(rig.canary, new AbortController().signal) : withCases(green, rig.canary.runs);
    expect((await night()).message).toMatch(/^Green.* The rules agree with 3 of 3 reviewed runs\.$/);

    useRules(LAX);
    const red = await night();
    expect(red).toMatchObject({ stage: "rules", summary: { domains: { production: { total: 3, passed: 0 } } } });
    expect(red.message).toMatch(/review of case-\d+.* confirmed a failure of contract.* Today's verdict is pass/);
    expect(JSON.stringify(red)).not.toMatch(/of-run|example\.com|150\d/);

    const requests = [
      { run: "of-run" },
      { row: { table: "tickets", key: { id: 1501 } } },
      { value: "value@example.com" },
    ];
    for (const [n, request] of requests.entries()) {
      expect(await tablesHolding(rig.db, `${people[n]}@example.com`)).toEqual(["canary_cases"]);
      const { body } = await rig.api("POST /api/v1/audit/erase", { ...request, reason: "request 12" });
      expect(body.removed.canaryCases).toBe(1);
      expect(await tablesHolding(rig.db, `${people[n]}@example.com`)).toEqual([]);
    }
  });
});
