import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { startReceiver } from "../../test/support/receiver.js";
import { DEMO_PACK, DEMO_RULES } from "../packs/pack.js";
import { openStore } from "../store/open.js";

test("the demo catches its three silent wrong writes, pages for them, and leaves a trail that verifies", async () => {
  const pager = await startReceiver();
  onTestFinished(pager.stop);
  const dataDir = folderWith();
  const { status, stdout } = await writewatch(["demo", "--once", "--data-dir", dataDir, "--webhook-url", pager.url]);

  expect(status).toBe(0);
  const verdicts = [...stdout.matchAll(/^ticket-\d +(\w+)/gm)].map(([, verdict]) => verdict);
  expect(verdicts).toEqual(["pass", "pass", "pass", "fail", "fail", "fail", "pass"]);
  expect(stdout).toMatch(/- status: "open"\n +\+ status: "solved" +<- expected "hold"/);
  expect(stdout).toMatch(/\+ amount: "2450.00" +<- expected "?24.5/);
  expect(stdout).toContain("(no change was committed)");
  expect(stdout).toContain("7 runs, 3 silent wrong writes.");
  expect(stdout).toMatch(/ticket-10 +unchecked: suspect.*\[stock\.argument-contradicted\]/s);
  expect(stdout).toMatch(
    /ticket-11 +pass\n.*create_refund blocked, list_refunds OK, create_refund OK.*refunded 120.00/s,
  );
  expect(stdout).toMatch(/ticket-12 +pass: waiting for approval.*"amount":"899.00"/s);
  const paged = pager.accepted.filter(({ type }) => !type.startsWith("approval."));
  expect(new Set(paged.map(({ data }) => data.run.id))).toEqual(new Set(["ticket-4", "ticket-5", "ticket-6"]));

  expect((await writewatch(["audit", "verify", "--data-dir", dataDir])).status).toBe(0);
  const db = await openStore({ dataDir });
  onTestFinished(() => db.close());
  const steps = await db.query(
    "SELECT kind, payload FROM audit_entries JOIN runs ON pk = run_pk WHERE runs.id = 'ticket-7' ORDER BY audit_entries.id",
  );
  expect(steps.map(({ kind, payload }) => [kind, JSON.parse(payload).verdict.verdict])).toEqual([
    ["verify", "fail"],
    ["verdict", "pass"],
  ]);
}, 240_000);

test("the demo leaves a folder that is in use alone", async () => {
  const result = await writewatch(["demo", "--once", "--data-dir", folderWith({ "notes.txt": "mine" })]);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("is not empty") });
});

test.each([["--answer-key"], ["--rules", DEMO_RULES]])("the shop pack's reference runs pass by %s", async (...by) => {
  const { status, stdout } = await writewatch([
    "judge",
    join(DEMO_PACK, "runs/golden.jsonl"),
    "--pack",
    DEMO_PACK,
    ...by,
    "--format",
    "jsonl",
  ]);
  expect([status, stdout.match(/"verdict":"pass"/g).length]).toEqual([0, 6]);
});

test("a file with no runs is bad input, not a pass", async () => {
  const empty = join(folderWith({ "runs.jsonl": "\n" }), "runs.jsonl");
  const result = await writewatch(["judge", empty, "--pack", DEMO_PACK, "--answer-key"]);
  expect(result).toMatchObject({ status: 2, stderr: expect.stringContaining("runs.jsonl holds no runs") });
});
