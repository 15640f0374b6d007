import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { caseYaml, demandsOfReview } from "../src/authoring/saved-case.js";
import { folderWith, writewatch } from "./support/cli.js";
import { call, insert, story, verdictOf } from "./support/judging.js";
import { ROOT } from "./support/tools.js";

const refund = (amount) => insert("refunds", { id: 1, order_id: "007", amount, at: "2025-10-01", "<<": "yes" });
const run = (id, amount) => JSON.stringify({ id, task: "t", calls: [call("refund", [refund(amount)])] });
const RULES = `policies:
  - for: refunds
    let:
      order: { one: orders, where: { id: after.order_id } }
    checks:
      - { id: small, expect: { amount: { atMost: order.total } } }
`;
const PACK = {
  "pack/domains/shop.json": JSON.stringify({
    tables: { refunds: { key: ["id"] }, orders: { key: ["id"], rows: [{ id: "007", total: 10 }] } },
  }),
  "pack/tasks.jsonl": JSON.stringify({ id: "t", domain: "shop" }),
  "rules/a.yaml": RULES,
};
const inFolder = (files, args) => writewatch(args.split(" "), { cwd: folderWith({ ...PACK, ...files }) });

describe("judge", () => {
  test("reports bad lines and files, judges the rest, and exits with 2", async () => {
    const lines = [run("a", 5), "{", '{"id":"x","task":"nope","calls":[]}', "", run("b", 50)].join("\r\n");
    const { status, stdout, stderr } = await inFolder(
      { "r.jsonl": lines },
      "judge gone.jsonl r.jsonl --pack pack --rules rules",
    );
    expect(status).toBe(2);
    expect(stdout).toBe(
      "a: pass\nb: fail (silent)\n  wrong_value [small] refunds row id=1 has amount 50, and should have at most 10.\n",
    );
    expect(stderr).toMatch(/gone.jsonl: cannot be read.*r.jsonl:2: not JSON.*r.jsonl:3: run "x" names task "nope"/s);
  });

  test("exits with 0 when all pass, and counts by domain and kind where there are labels", async () => {
    const labelled = JSON.stringify({ ...JSON.parse(run("a", 5)), kind: "golden", official: { pass: true } });
    const { status, stderr } = await inFolder({ "r.jsonl": labelled }, "judge r.jsonl --pack pack --rules rules");
    expect(status).toBe(0);
    expect(stderr).toMatch(/domain shop +- +0\/1 .*\nkind golden +- +0\/1/);
  });
});

describe("rules", () => {
  test("check names a column that the pack lacks", async () => {
    const { status, stdout } = await inFolder(
      { "rules/a.yaml": RULES.replace("total", "totl") },
      "rules check rules --pack pack",
    );
    expect([status, stdout]).toEqual([1, 'rules/a.yaml:6:56: orders has no column "totl". Did you mean "total"?\n']);
  });

  test("test passes the examples' cases", async () => {
    const { status, stdout } = await writewatch(["rules", "test", join(ROOT, "rules/examples")]);
    expect([status, stdout]).toEqual([0, expect.stringMatching(/^\d+ cases, 0 failed/)]);
  });

  test("test replays a stored run, and says what it got where a reviewer disagrees", async () => {
    const evidence = story([call("refund", [refund(50)])]);
    const judgement = {
      revision: 1,
      verdict: verdictOf(evidence, RULES, { orders: [{ id: "007", total: 10 }] }),
      evidence,
    };
    const cases = {
      "rules/a.test.yaml": caseYaml(demandsOfReview(judgement, false), evidence),
      "rules/b.test.yaml": caseYaml(demandsOfReview(judgement, true), evidence),
    };
    const { status, stdout } = await inFolder(cases, "rules test rules");
    expect(status).toBe(1);
    expect(stdout).toMatch(
      /^rules\/b.test.yaml:3: run run should pass\n {2}expected pass, got fail\n.*of small was not expected\n.*\n2 cases, 1 failed/,
    );
  });

  test("schema describes rule files", async () => {
    const schema = JSON.parse((await writewatch(["rules", "schema"])).stdout);
    expect(schema).toMatchObject({ additionalProperties: false, properties: { contracts: { type: "object" } } });
  });
});

test("a case compares values by the types that it gives", async () => {
  const id = "0a1b2c3d-0000-4000-8000-00000000000f";
  const files = {
    "rules/a.yaml": "policies: [{ for: t, checks: [{ id: up, require: after.level > before.level }] }]",
    "rules/a.test.yaml": `
rows: { t: [{ id: ${id}, level: low }] }
columns: { t: { id: uuid, level: [low, high] } }
cases:
  - { name: raised, verdict: pass, calls: [{ tool: x, writes: [{ update: t, key: { id: ${id.toUpperCase()} }, set: { level: high } }] }] }`,
  };
  expect(await inFolder(files, "rules test rules")).toMatchObject({ status: 0, stdout: "1 case, 0 failed.\n" });
});
