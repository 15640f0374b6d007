// Column types on their way from a watched database to a verdict.
import { expect, test } from "vitest";
import { folderWith } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { runLike, send, trace, watchedNode } from "./support/story.js";

const SCHEMA = `
  CREATE EXTENSION citext;
  CREATE TYPE tier AS ENUM ('low', 'medium', 'high');
  CREATE DOMAIN code AS char(8);
  CREATE TABLE plans (id uuid PRIMARY KEY, longest interval);
  CREATE TABLE members (email citext PRIMARY KEY, plan uuid, code code, tier tier, loan interval, fee money,
    opens time, expires timestamptz);
  CREATE TABLE seats (id int PRIMARY KEY DEFERRABLE, holder text);
  INSERT INTO plans VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '9 days');
  INSERT INTO members (email, tier, fee, loan, expires) VALUES ('ana@example.com', 'medium', 9, '1 day', 'infinity');
  INSERT INTO seats VALUES (1, 'ana'), (2, 'bo')`;

const RULES = `
contracts:
  enrol:
    writes: [{ update: members, where: { email: args.email }, copy: args }]
policies:
  - for: members
    let:
      plan: { one: plans, where: { id: after.plan } }
    checks:
      - { id: tier, require: after.tier <= before.tier }
      - { id: fee, require: after.fee <= before.fee }
      - { id: loan, expect: { loan: { atMost: plan.longest } } }
      - { id: current, require: after.expires > now }
  - for: seats
    checks: [{ id: seat, expect: { holder: before.holder } }]
  - forCalls: tip
    checks: [{ id: small, forbid: args.ammount > 100 }]
`;

test.skipIf(!(await needPostgres("typed values")))("a monitor judges by the database's own types", async () => {
  const node = await watchedNode(SCHEMA, { rules: folderWith({ "club.yaml": RULES }), runs: { settle: "50ms" } });
  const get = async (path) => (await fetch(node.url + path)).json();
  async function judged(id, tool, args, sql) {
    const turn = trace({ "writewatch.run.id": id });
    const call = turn.call(tool, args);
    await node.database.script(`${call.mark} ${sql}`);
    await send(node, [call, turn.root({ "writewatch.run.calls": turn.calls })]);
    const verdict = expect.stringMatching(/pass|fail|inconclusive/);
    const run = await runLike({ get }, id, { ending: "signalled", verdict });
    return [run.verdict, ...run.findings.filter(({ severity }) => severity === "error").map(({ rule }) => rule)];
  }
  const enrol = (id, values) => {
    const set = Object.entries(values).map(([column, value]) => `${column} = '${value}'`);
    return judged(id, "enrol", { email: "Ana@Example.com", ...values }, `UPDATE members SET ${set}`);
  };

  const plan = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11";
  expect(await enrol("right", { plan, code: "AB12", opens: "09:30", loan: "P1W" })).toEqual(["pass"]);
  expect(await enrol("wrong", { tier: "high", fee: 10, loan: "10 days" })).toEqual(["fail", "tier", "fee", "loan"]);
  expect(await judged("swap", "swap", {}, "UPDATE seats SET id = 3 - id")).toEqual(["fail", "seat", "seat"]);
  expect(await judged("typo", "tip", { amount: 2500 }, "")).toEqual(["inconclusive"]);
});
