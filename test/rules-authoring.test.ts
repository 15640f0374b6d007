import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { folderWith, writewatch } from "./support/cli.js";

const refundCall = (id, amount) => ({
  tool: "refund",
  args: { order_id: "A1", amount, api_key: "sk-live-1", email: "ana@example.com" },
  ok: true,
  result: { refund_id: id },
  changes: [
    {
      table: "refunds",
      op: "insert",
      key: { id },
      before: null,
      after: { id, order_id: "A1", amount, fee: id * 3, state: "sent" },
    },
  ],
});
const LABELS = { kind: "LABEL-KIND", official: { pass: false, diff: "LABEL-DIFF" } };
const RUNS = [
  { id: "small", calls: [refundCall(1, 5)] },
  {
    id: "large",
    calls: [{ tool: "../find", args: {}, ok: false, error: "No such \u001b[2Jorder" }, refundCall(2, 50)],
    messages: [
      { role: "user", text: "Refund all of it", afterCalls: 0 },
      { role: "assistant", text: "Done.", afterCalls: 2 },
    ],
  },
  { id: "idle", calls: [] },
];
const RULES = `policies:
  - forCalls: refund
    let:
      order: { one: orders, where: { id: args.order_id }, at: call }
    checks:
      - { id: within-total, expect: { amount: { atMost: order.total } } }
      - { id: huge, when: args.amount > 1000, forbid: true }
      - { id: positive, require: args.amount > 0 }
`;
const FILES = {
  "pack/domains/shop.json": JSON.stringify({
    instructions: "Never refund more than the total.",
    tables: {
      refunds: { key: ["id"], schema: { properties: { state: { type: "string", enum: ["sent", "held"] } } } },
      orders: { key: ["id"], rows: [{ id: "A1", total: 10 }] },
    },
  }),
  "pack/tasks.jsonl": JSON.stringify({ id: "t", domain: "shop", query: "LABEL-QUERY", goldenHash: "LABEL-HASH" }),
  "runs.jsonl": RUNS.map((run) => JSON.stringify({ ...run, task: "t", ...LABELS })).join("\n"),
  "draft/a.yaml": RULES,
};

const shared = folderWith(FILES);
const rules = (args, cwd = shared) => writewatch(["rules", ...args, "--pack", "pack", "--runs", "runs.jsonl"], { cwd });
const json = async (...args) => {
  const { stdout } = await rules([...args, "--format", "json"]);
  expect(stdout).not.toContain("LABEL");
  return JSON.parse(stdout);
};

describe("rules init", () => {
  test("writes a skill that passes the check, with no label and no secret, and keeps what is there", async () => {
    const redact = "redact: { key: 0123456789abcdef, hashArgs: { refund: [email] } }";
    const cwd = folderWith({ ...FILES, "writewatch.yaml": redact });
    expect(await rules(["init", "my-rules"], cwd)).toMatchObject({ status: 0 });
    const dir = join(cwd, "my-rules");
    const read = (path) => readFileSync(join(dir, path), "utf8");
    const pages = readdirSync(dir, { recursive: true }).filter((path) => /\.(md|yaml)$/.test(path));

    expect(parse(read("SKILL.md").split("---")[1])).toMatchObject({
      name: "my-rules",
      description: expect.any(String),
    });
    expect(read("policy.md")).toBe("Never refund more than the total.");
    expect(read("tools/refund.md")).toContain('insert refunds row id=1: {"id":1,"order_id":"A1","amount":5');
    expect(read("tools/_find.md")).toContain("FAILED No such \\u001b[2Jorder");
    expect(read("tables.md")).toMatch(/state \| string \| one of sent, held.*\{"id":"A1","total":10\}/s);
    expect(pages.map(read).join("\n")).not.toMatch(/LABEL-|sk-live|ana@example/);
    const links = pages.flatMap((page) =>
      [...read(page).matchAll(/\]\(([\w./-]+\.md)/g)].map(([, target]) => join(dirname(page), target)),
    );
    expect(links.filter((link) => !existsSync(join(dir, link)))).toEqual([]);
    expect(await rules(["check", "my-rules"], cwd)).toMatchObject({
      status: 0,
      stdout: expect.stringContaining("1 rule in 2 files"),
    });

    writeFileSync(join(dir, "policies.yaml"), RULES);
    const again = JSON.parse((await rules(["init", "my-rules", "--format", "json"], cwd)).stdout);
    expect([again.written, read("policies.yaml")]).toEqual([[], RULES]);
  });

  test("drafts no second contract for a tool that has one", async () => {
    const cwd = folderWith({ ...FILES, "draft/mine.yaml": "contracts: { refund: { writes: [{ insert: refunds }] } }" });
    await rules(["init", "draft"], cwd);
    expect(await rules(["check", "draft"], cwd)).toMatchObject({ status: 0 });
  });
});

describe("on a pack", () => {
  test("runs are listed by what they did, said, and were judged", async () => {
    const ids = async (...args) => (await json("runs", ...args)).map(({ id }) => id);
    expect(await ids("--table", "refunds", "--text", "ALL OF")).toEqual(["large"]);
    expect(await ids("--where", "size(changes) == 0")).toEqual(["idle"]);
    expect(await ids("--draft", "draft", "--verdict", "pass")).toEqual(["small"]);
  });

  test("a run is shown with its calls between the messages", async () => {
    expect((await rules(["show", "large"])).stdout).toMatch(
      /user: Refund all of it\n\[call-1\].*\n +FAILED.*\n\[call-2\] refund .*\n.*\n +insert refunds.*\nassistant: Done/,
    );
  });

  test("explain gives each value, and why a check did not apply", async () => {
    const { stdout } = await rules(["explain", "draft", "large"]);
    expect(stdout).toMatch(/let order = \{"id":"A1","total":10\}\n {2}failed within-total.*skipped huge .*1000/s);
  });

  test("hits counts the runs that each rule applied to and flagged", async () => {
    const { verdicts, rules: counts } = await json("hits", "draft");
    expect(verdicts).toEqual({ pass: 1, fail: 1, unchecked: 1 });
    expect(counts).toMatchObject([
      { id: "within-total", applied: 2, hits: 1, alone: 1, samples: [{ run: "large" }] },
      { id: "huge", applied: 0, hits: 0 },
      { id: "positive", applied: 2, hits: 0 },
    ]);
  });

  test("coverage names unread columns and dead rules", async () => {
    const report = await json("coverage", "draft");
    expect(report.unreadColumns.map(({ column }) => column)).toEqual(["order_id", "amount", "fee", "state"]);
    expect(report).toMatchObject({
      tools: [{ tool: "refund", contract: false, checks: ["within-total", "positive"] }],
      neverApplied: [{ id: "huge" }],
      neverFired: [{ id: "positive" }],
    });
  });

  test("backtest answers lookups exactly", async () => {
    expect(await json("backtest", "draft")).toMatchObject([
      { id: "small", verdict: "pass", approximate: [] },
      { id: "large", verdict: "fail" },
    ]);
  });

  test("backtest shows what the gate would block, on the rows of that moment", async () => {
    const capped = `policies:
  - for: refunds
    block: true
    let: { all: { all: refunds, where: { order_id: after.order_id } } }
    checks: [{ id: capped, require: "all.sum(r, r.amount) <= 10" }]`;
    const twice = JSON.stringify({ id: "twice", task: "t", calls: [refundCall(1, 6), refundCall(2, 6)] });
    const cwd = folderWith({ ...FILES, "draft/a.yaml": capped, "runs.jsonl": twice });
    const { stdout, stderr } = await rules(["backtest", "draft", "--gate"], cwd);
    expect(stdout).toMatch(/^twice, call-2 of refund: block\n {2}blocked \[capped\]/);
    expect(stderr).toContain("2 writing calls of 1 run judged.\n  allow: 1\n  block: 1");
  });

  test("a mistyped run is refused", async () => {
    expect(await rules(["show", "larg"])).toMatchObject({ status: 2, stderr: expect.stringContaining('mean "large"') });
  });
});
