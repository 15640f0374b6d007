import { describe, expect, test } from "vitest";
import { folderWith, writewatch } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { runLike, send, trace, watchedNode } from "./support/story.js";

const LOOKING_UP = `policies:
  - for: refunds
    let:
      others: { all: refunds, where: { amount: after.amount } }
    checks: [{ id: alone, require: size(others) == 1 }]`;

describe.skipIf(!(await needPostgres("rules and stored runs")))("rules and stored runs", () => {
  test("a draft from stored runs is checked against the database, and backtested with no effect", async () => {
    const node = await watchedNode("CREATE TABLE refunds (id int PRIMARY KEY, amount numeric(9, 2))");
    const refund = async (id, committed) => {
      const turn = trace();
      const call = turn.call("refund", { amount: id }, { result: { refund_id: id } });
      await node.database.script(`BEGIN; ${call.mark}; INSERT INTO refunds VALUES (${id}, ${committed}); COMMIT`);
      await send(node, [call, turn.end()]);
      await runLike(node, turn.traceId, { verdict: "unchecked" });
      return turn.traceId;
    };
    const cwd = folderWith({
      "looking-up.yaml": LOOKING_UP,
      "typo.yaml": LOOKING_UP.replace("after.amount", "after.amont"),
    });
    const rules = (...args) => writewatch(["rules", ...args], { cwd });
    await Promise.all([1, 2, 3].map((id) => refund(id, id)));

    expect(await rules("suggest", "--url", node.url, "--out", "draft")).toMatchObject({ status: 0 });
    const wrong = await refund(4, 40);
    const [checked, byUrl, byStore, lacking] = await Promise.all([
      rules("check", "draft", "typo.yaml", "--database-url", node.databaseUrl),
      rules("backtest", "draft", "--url", node.url, "--format", "jsonl"),
      rules("backtest", "draft", "--store-url", node.settings.storeUrl, "--format", "jsonl"),
      rules("backtest", "looking-up.yaml", "--url", node.url, "--limit", "1"),
    ]);

    expect(checked.stdout).toMatch(
      /^draft: 1 rule .*\ntypo.yaml:4:\d+: refunds has no column "amont". Did you mean "amount"/,
    );
    expect(byUrl.stderr).toContain("4 runs judged, 4 would change.\n  unchecked -> fail: 1\n  unchecked -> pass: 3");
    expect(JSON.parse(byUrl.stdout.split("\n")[0])).toMatchObject({
      id: wrong,
      was: "unchecked",
      findings: [{ column: "amount" }],
    });
    expect(byStore.stdout).toBe(byUrl.stdout);
    expect(lacking.stdout).toMatch(/inconclusive\n.*the stored evidence lacks it/);
    await runLike(node, wrong, { verdict: "unchecked" });
  }, 120_000);
});
