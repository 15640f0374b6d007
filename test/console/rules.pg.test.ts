import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { testRules } from "../../src/cli/rules/test.js";
import { folderWith } from "../support/cli.js";
import { consoleRig } from "../support/console.js";
import { RULES } from "../support/tickets.js";

const check = (agent, id, terms) =>
  `agents: [${agent}]\npolicies:\n  - for: tickets\n    checks:\n      - { id: ${id}, ${terms} }\n`;
const FILES = {
  "desk.yaml": RULES,
  "trial.yaml": check("trial", "on-trial", "shadow: true, forbid: after.status == 'hold'"),
  "twice.yaml": check("twice", "never-solved", "forbid: after.status == 'solved'"),
  "broken.yaml": check("broken", "breaks", "require: after.subject * 2 > 1"),
  "edited.yaml": check("edited", "no-hold", "forbid: after.status == 'hold'"),
};
const rig = await consoleRig("the rules page and the workbench", { files: FILES });

const rules = () => rig.get("/api/v1/rules");
const review = (id, decision) => rig.api(`POST /api/v1/runs/${id}/reviews`, { decision });
const caseOf = (id) => rig.get(`/api/v1/runs/${id}/test-case`);
const rightRun = (id, agent) => ({ id, agent, calls: [rig.setStatus("hold")] });

async function edit(files) {
  const { version } = await rules();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(rig.rulesFolder, name), text);
  await expect.poll(async () => (await rules()).version).not.toBe(version);
}

/** Whether `rules test` passes a folder of these files. */
function holds(files) {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  try {
    return testRules([folderWith(files)]) === 0;
  } finally {
    log.mockRestore();
  }
}

async function saved(page, button) {
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: button }).click(),
  ]);
  return { [download.suggestedFilename()]: readFileSync(await download.path(), "utf8") };
}

describe.skipIf(!rig)("saved test cases", () => {
  test("a confirmed hit of a rule on trial needs that rule to fire, and a false alarm needs it to keep quiet", async () => {
    await rig.play([rightRun("trial-1", "trial"), rightRun("trial-2", "trial")]);
    await review("trial-1", "confirmed");
    await review("trial-2", "false_alarm");
    const [confirmed, dismissed] = [await caseOf("trial-1"), await caseOf("trial-2")];
    const trial = FILES["trial.yaml"];
    const versions = {
      asItIs: trial,
      withASay: trial.replace("shadow: true, ", ""),
      mended: trial.replace("'hold'", "'closed'"),
      deleted: "",
      broken: trial.replace("after.status == 'hold'", "after.subject * 2 > 1"),
    };
    const holdsUnder = (yaml) =>
      Object.keys(versions).filter((name) => holds({ ...FILES, "trial.yaml": versions[name], "a.test.yaml": yaml }));
    expect(holdsUnder(confirmed)).toEqual(["asItIs", "withASay"]);
    expect(holdsUnder(dismissed)).toEqual(["mended", "deleted"]);
  });

  test("a run that two rules flag needs both, and as a false alarm neither", async () => {
    await rig.play([1, 2].map((n) => ({ id: `twice-${n}`, agent: "twice" })));
    await review("twice-1", "fixed");
    await review("twice-2", "false_alarm");
    const [confirmed, dismissed] = [await caseOf("twice-1"), await caseOf("twice-2")];
    const loose = { "desk.yaml": RULES.replace("expect: { status: args.status }", "mayChange: any") };
    const warning = { "twice.yaml": FILES["twice.yaml"].replace("forbid", "severity: warning, forbid") };
    const edits = [{}, loose, { "twice.yaml": "" }, { ...loose, ...warning }, { ...loose, "twice.yaml": "" }];
    const results = (yaml) => edits.map((files) => holds({ ...FILES, ...files, "a.test.yaml": yaml }));
    expect(results(confirmed)).toEqual([true, false, false, false, false]);
    expect(results(dismissed)).toEqual([false, false, false, false, true]);
  });
});

describe.skipIf(!rig)("the rules page, in Chromium", () => {
  test("figures and a broken rule's notice follow each rule's own text, and a figure opens its runs", async () => {
    const old = { ...rightRun("edited-old", "edited"), atMs: Date.now() - 2 * 86_400_000 };
    await rig.play([
      old,
      rightRun("edited-1", "edited"),
      rightRun("edited-2", "edited"),
      rightRun("broken-1", "broken"),
    ]);
    await review("edited-1", "false_alarm");
    await edit({
      "edited.yaml": FILES["edited.yaml"].replace("== 'hold'", "!= 'open'"),
      "broken.yaml": `# Moved down a line.\n${FILES["broken.yaml"]}`,
    });
    await rig.play([rightRun("edited-3", "edited")]);

    const page = await rig.open("/rules?days=1");
    await page
      .getByRole("note")
      .filter({ hasText: /^breaks broken.yaml:6 broke/ })
      .waitFor();
    expect((await rig.api("GET /metrics")).body).toMatch(/^writewatch_broken_rules 1$/m);
    const rowOf = (name) => page.getByRole("row").filter({ has: page.getByRole("button", { name }) });
    const [current, earlier] = [rowOf("no-hold"), rowOf("Earlier version")];
    expect(await current.getByRole("link").allTextContents()).toEqual(["1"]);
    expect(await earlier.getByRole("link").allTextContents()).toEqual(["2", "1", "1"]);
    await earlier.getByRole("button").click();
    await page.getByText("forbid: after.status == 'hold'").waitFor();
    const listed = async (link, ids) => {
      await link.click();
      await expect
        .poll(async () => (await page.locator("tbody").allTextContents()).join().match(/edited-(\d|old)/g))
        .toEqual(ids);
      await page.goBack();
    };
    await listed(current.getByRole("link"), ["edited-3"]);
    await listed(earlier.getByRole("link").first(), ["edited-2", "edited-1"]);
    await listed(earlier.getByRole("link").last(), ["edited-1"]);

    await edit({ "edited.yaml": "", "broken.yaml": FILES["broken.yaml"].replace("* 2 > 1", "!= null") });
    await page.goto(`${rig.url}/rules?days=1`);
    await current.getByText("Removed").waitFor();
    expect(await current.getByRole("link").allTextContents()).toEqual(["3", "1", "1"]);
    expect(await page.getByText(/ broke /).count()).toBe(0);
  });
});

describe.skipIf(!rig)("the rule workbench", () => {
  const close = (args = {}) => ({ ...rig.setStatus("closed", undefined, args), tool: "close_ticket" });
  const trial = async (id, text, as) => (await rig.api(`POST /api/v1/runs/${id}/trial`, { rules: text }, as)).body;

  test("leads from a run to the runs that a draft hits, and to files that pass `rules test`", async () => {
    const runs = [1, 2].map((n) => ({ id: `bench-${n}`, agent: "bench", calls: [close()] }));
    await rig.play([...runs, rightRun("bench-3", "bench")]);
    const stored = () => rig.db.query("SELECT (SELECT count(*) FROM rule_sets) AS sets, sum(revision) FROM runs");
    const before = await stored();
    const page = await rig.open("/runs/bench-1");
    await page.getByRole("link", { name: "Draft a rule" }).click();
    await page.getByRole("button", { name: "Only bench" }).click();
    await page.getByText("It hits 2 of 3 runs, and applies to 2.").waitFor();

    const editor = page.getByRole("textbox");
    await editor.fill(check("bench", "stay-open", "expect: { statos: [open] }"));
    await page.getByRole("alert").getByText('Line 5: tickets has no column "statos". Did you mean "status"?').waitFor();
    expect(await page.getByRole("button", { name: "Rule file" }).isDisabled()).toBe(true);
    await editor.fill(check("bench", "stay-open", "expect: { status: [open] }"));
    await page.getByText("It hits 3 of 3 runs").waitFor();
    await page.getByRole("button", { name: "Explain bench-3" }).click();
    await page.getByText('"hold", against ["open"]').waitFor();

    const files = { ...(await saved(page, "Rule file")), ...(await saved(page, "Test case")) };
    expect(Object.keys(files)).toEqual(["stay-open.yaml", "stay-open.test.yaml"]);
    const without = { ...FILES, ...files, "stay-open.yaml": "" };
    expect([files, { ...FILES, ...files }, without].map(holds)).toEqual([true, true, false]);
    expect(await stored()).toEqual(before);
  });

  test("every first draft is sound and has a case that holds, whatever the run's names", async () => {
    const odd = { ...close({ "a b": `\${x} "'#: `, in: 1 }), tool: "close: {ticket}" };
    const insert = {
      tool: "open",
      args: { subject: "<<" },
      result: { id: 5001 },
      sql: "INSERT INTO tickets VALUES (5001, NULL, '<<')",
    };
    const remove = { tool: "purge", args: { ticketId: 1999 }, sql: "DELETE FROM tickets WHERE id IN (1999, 2000)" };
    await rig.play([
      { id: "odd/1", agent: "odd one", calls: [odd, insert, remove, { tool: "send_mail" }, rig.setStatus()] },
    ]);
    const { items } = await rig.get("/api/v1/runs/odd%2F1/drafts");
    const outcomes = {};
    for (const { title, yaml } of items) {
      const reply = await trial("odd%2F1", yaml);
      expect([title, reply.errors]).toEqual([title, []]);
      expect([title, holds({ ...FILES, "a.yaml": yaml, "a.test.yaml": reply.trial.testCase })]).toEqual([title, true]);
      outcomes[title.replace(/=\d+/, "")] = reply.trial.rules[0].outcome;
    }
    expect(outcomes).toMatchObject({
      "Rows like the update of tickets row id": "failed",
      "Rows like the insert of tickets row id": "failed",
      "Rows like the delete of tickets row id": "failed",
      "A contract for close: {ticket}": "failed",
      "A contract for open": "held",
      "A contract for purge": "held",
      "send_mail must write something": "failed",
    });
  });

  test("only an admin's draft reads other rows, and its case carries them", async () => {
    await rig.play([rightRun("peek-1", "peek")]);
    const text = `let: { other: { one: tickets, where: { id: 1500 } } }\n${check("peek", "peek", "require: other.status != 'open'")}`;
    const [reviewer, admin] = [await trial("peek-1", text, "reviewer"), await trial("peek-1", text, "admin")];
    expect(reviewer.trial).toMatchObject({
      testCase: null,
      rules: [{ why: expect.stringContaining("only an admin") }],
    });
    expect(admin.trial.rules).toMatchObject([{ outcome: "failed" }]);
    expect(holds({ "a.yaml": text, "a.test.yaml": admin.trial.testCase })).toBe(true);
    const backtest = (as) => rig.api("POST /api/v1/backtest", { rules: text, agent: "peek" }, as);
    expect((await backtest("reviewer")).body).toMatchObject({ hits: [], undecided: [{ id: "peek-1" }] });
    expect((await backtest("admin")).body).toMatchObject({ hits: [{ id: "peek-1" }], undecided: [] });
    expect((await backtest("viewer")).status).toBe(403);
  });

  test("a draft is bounded, and a backtest goes on where it stopped", async () => {
    await rig.play([rightRun("many-old", "many")]);
    await rig.db.query(
      `INSERT INTO runs (scope, id, name, agent, started_at, ended_at, verdict)
       SELECT 'production', n, n, 'many', now() + interval '1 minute', now(), 'pass' FROM generate_series(1, 1010) AS n`,
    );
    const text = check("many", "any-row", "forbid: true");
    const pages = [];
    do {
      const cursor = pages.at(-1)?.next;
      pages.push((await rig.api("POST /api/v1/backtest", { rules: text, agent: "many", cursor })).body);
    } while (pages.at(-1).next);
    expect(pages.length).toBeGreaterThan(1);
    expect(pages.reduce((sum, { leftOut }) => sum + leftOut, 0)).toBe(1010);
    expect(pages.flatMap(({ hits }) => hits)).toMatchObject([{ id: "many-old" }]);

    expect(await trial("many-old", "#".repeat(32_001))).toMatchObject({ error: expect.stringContaining("32000") });
    const errorsOf = async (yaml) => (await trial("many-old", yaml)).errors.map(({ line, message }) => [line, message]);
    expect(await errorsOf("readOnly: [look]")).toEqual([[1, "there is no contract or check to try"]]);
    expect(await errorsOf(RULES)).toEqual([[4, expect.stringContaining("already used at desk.yaml")]]);
  });
});
