// Installs the Python helper by path, as a user would, and runs its own tests against a real monitor.
import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { startBank } from "./gate/bank.js";
import { folderWith } from "./support/cli.js";
import { needPostgres } from "./support/postgres.js";
import { watchedNode } from "./support/story.js";
import { installOnce, need, ROOT, TOOLS } from "./support/tools.js";

const PACKAGE = join(ROOT, "python");
const VENV = join(TOOLS, "python");
const PYTEST = ["pytest", "-q", "-p", "no:cacheprovider"];
const exec = promisify(execFile);

const SCHEMA = `
  CREATE TABLE notes (id serial PRIMARY KEY, text text);
  CREATE TABLE refunds (id serial PRIMARY KEY, order_id integer, amount numeric(10, 2));
  CREATE TABLE credits (id serial PRIMARY KEY, order_id text UNIQUE, amount integer)`;
const RULES = `
contracts:
  create_refund:
    writes:
      - { insert: refunds, where: { id: result.refund_id }, copy: args }
  credit:
    writes:
      - { insert: credits, where: { id: result }, copy: args }
  credit_later:
    within: 3s
    writes:
      - { insert: credits, copy: args }
  update_case:
    writes:
      - { update: cases, where: { id: args.case_id }, expect: { status: args.status } }
`;

const postgres = await needPostgres("the Python helper");
const python = await need("the Python helper", async () => {
  await installOnce(join(VENV, "bin/pip"), () => exec("python3", ["-m", "venv", VENV]));
  await exec(join(VENV, "bin/pip"), ["install", "--quiet", "--no-compile", `${PACKAGE}[test]`]);
  return join(VENV, "bin/python");
});

function run(args, env = {}) {
  const options = { cwd: PACKAGE, env: { ...process.env, LANGSMITH_TRACING: "false", ...env } };
  return exec(python, ["-m", ...args], options).catch((error) => expect.fail(error.stdout + error.stderr));
}

describe.skipIf(!python || !postgres)("the Python helper", () => {
  test("passes ruff and strict mypy", async () => {
    expect((await run(["ruff", "check", "--no-cache"])).stdout).toContain("All checks passed");
    expect((await run(["mypy", "--cache-dir", join(TOOLS, "mypy")])).stdout).toContain("Success");
  }, 300_000);

  test("ties the writes of each driver, of Celery and of a REST service behind LangGraph to their calls", async () => {
    const node = await watchedNode(SCHEMA, { rules: folderWith({ "rules.yaml": RULES }) });
    const env = { WRITEWATCH_URL: node.url, DATABASE_URL: node.databaseUrl };
    expect((await run([...PYTEST, "--ignore", "tests/gate"], env)).stdout).toMatch(/^\d+ passed/m);
    // Django takes psycopg 3 wherever that can be imported.
    const old = await run([...PYTEST, "tests/test_recipes.py::test_django"], { ...env, WITHOUT_PSYCOPG_3: "1" });
    expect(old.stdout).toMatch(/^1 passed/m);
  }, 300_000);

  test("gates the tools of psycopg, its pools, SQLAlchemy and LangGraph", async () => {
    const bank = await startBank();
    onTestFinished(() => bank.stop());
    const env = { WRITEWATCH_URL: bank.node.url, DATABASE_URL: bank.url };
    expect((await run([...PYTEST, "tests/gate"], env)).stdout).toMatch(/^\d+ passed/m);
  }, 300_000);
});
