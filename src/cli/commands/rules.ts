import { type Command, Option } from "commander";
import type { Outcome } from "../../model/verdict.js";
import { repeated, withSettings, withUsualValue } from "../flags.js";
import type { BacktestFlags } from "../rules/backtest.js";
import type { ListFlags, ShowFlags } from "../rules/browse.js";
import type { CheckFlags } from "../rules/check.js";
import type { ExplainFlags } from "../rules/explain.js";
import type { HitsFlags } from "../rules/hits.js";
import type { InitFlags } from "../rules/init.js";
import type { FormatFlag } from "../rules/output.js";
import { DEFAULT_LIMIT, type SourceFlags, withRunSource } from "../rules/run-source.js";
import type { SuggestFlags } from "../rules/suggest.js";

const DRAFT = "a rules folder, or one file";
const VERDICTS: Outcome[] = ["pass", "fail", "inconclusive", "unchecked"];

/** The flags that name runs. With none of them, the runs are those of the settings' store. */
function withRuns(command: Command): Command {
  withSettings(command, "dataDir", "storeUrl")
    .addOption(
      new Option(
        "--url <url>",
        "ask this running monitor, with a token in WRITEWATCH_TOKEN, instead of opening the store",
      ),
    )
    .addOption(
      new Option("--pack <dir>", "the pack that holds the tables, tools and tasks of recorded runs").conflicts([
        "url",
        "databaseUrl",
      ]),
    )
    .option("--runs <file>", "recorded runs, with --pack; may be given more than once", repeated)
    .option("--since <duration>", "only stored runs this recent, such as 6h or 7d")
    .option("--agent <name>", "only this agent's runs; in a pack, this domain's");
  const limit = new Option("--limit <count>", "how many of the newest runs to read; without it, all recorded runs are");
  return withUsualValue(command, limit, DEFAULT_LIMIT);
}

function reading(rules: Command, name: string): Command {
  return withRuns(rules.command(name)).addOption(
    new Option("--format <format>", "how results are printed").choices(["text", "json", "jsonl"]).default("text"),
  );
}

export function addRulesCommand(program: Command): void {
  const rules = program.command("rules").description("write, check, test and try rules");
  addWriting(rules);
  addBrowsing(rules);
  addTrying(rules);
}

function addWriting(rules: Command): void {
  reading(rules, "init")
    .summary("write a working folder for turning a policy into rules")
    .description(
      "Write a rules folder with the tables, real examples of each tool, drafted contracts, and a SKILL.md for a\n" +
        "coding agent. It never overwrites a file.",
    )
    .argument("[dir]", "the folder", "writewatch-rules")
    .option("--database-url <url>", "read the tables of this Postgres [WRITEWATCH_DATABASE_URL]")
    .option("--policy <file>", "the agent's policy or prompt, as text; may be given more than once", repeated)
    .action(async (dir: string, flags: InitFlags) => {
      const { initRules } = await import("../rules/init.js");
      await initRules(dir, flags);
    });

  reading(rules, "check")
    .summary("find errors in rule files")
    .description(
      "Find errors in rule files, by file, line and column. Exits with 1 if there are any.\n" +
        "Tables, columns and enum values are checked against a database, and tools and arguments against a store.\n" +
        "A monitor or a pack knows them all.",
    )
    .argument("<path...>", "a rules folder or file; each is checked as a set of its own")
    .option(
      "--database-url <url>",
      "check names against this Postgres (default: the settings') [WRITEWATCH_DATABASE_URL]",
    )
    .action(async (paths: string[], flags: CheckFlags) => {
      const { checkRules } = await import("../rules/check.js");
      process.exitCode = await checkRules(paths, flags);
    });

  rules
    .command("test")
    .summary("run the cases in *.test.yaml files")
    .description("Run the cases in *.test.yaml files through the judge. Exits with 1 if one fails.")
    .argument("<path...>", "a rules folder, or one file of cases")
    .action(async (paths: string[]) => {
      const { testRules } = await import("../rules/test.js");
      process.exitCode = testRules(paths);
    });

  withRuns(rules.command("suggest"))
    .summary("draft contracts from observed calls")
    .description("Draft contracts from stored runs that did not fail, or from run files. Prints YAML to review.")
    .argument("[runs-file...]", "recorded runs to learn from, with --pack")
    .option("--out <dir>", "write suggested.yaml into this folder; with a pack, into a sub-folder for each domain")
    .action(async (files: string[], flags: SuggestFlags) => {
      const { suggest } = await import("../rules/suggest.js");
      process.exitCode = await suggest([...files, ...(flags.runs ?? [])], flags);
    });

  rules
    .command("schema")
    .description("print the JSON Schema of rule files, for editors")
    .option("--cases", "print that of *.test.yaml files instead")
    .action(async (flags: { cases?: boolean }) => {
      const { z } = await import("zod");
      const { CaseDocument } = await import("../../authoring/case-format.js");
      const { RuleDocument } = await import("../../engine/rules/format.js");
      const schema = z.toJSONSchema(flags.cases ? CaseDocument : RuleDocument, { io: "input", target: "draft-7" });
      console.log(JSON.stringify(schema, null, 2));
    });
}

function addBrowsing(rules: Command): void {
  reading(rules, "runs")
    .description("list runs, with the tools that wrote and failed in each")
    .option("--tool <name>", "only runs that called this tool")
    .option("--table <name>", "only runs that wrote to this table")
    .option("--text <words>", "only runs with these words in a message, an argument or an error")
    .option("--where <expression>", "only runs of which this holds, such as 'size(changes) == 0'")
    .option("--draft <path>", "judge each run by these rules, whose values and functions --where can use")
    .addOption(new Option("--verdict <verdict...>", "only runs with one of these verdicts").choices(VERDICTS))
    .action(async (flags: ListFlags) => {
      const { listRuns } = await import("../rules/browse.js");
      await withRunSource(flags, (source) => listRuns(source, flags));
    });

  reading(rules, "show")
    .description("print runs: the conversation, with each call and what it wrote")
    .argument("<run...>", "a run's id")
    .addOption(new Option("--brief", "leave out results, and shorten what the agent said").conflicts("full"))
    .option("--full", "do not shorten long values")
    .action(async (ids: string[], flags: ShowFlags) => {
      const { showRuns } = await import("../rules/browse.js");
      await withRunSource(flags, (source) => showRuns(source, ids, flags));
    });
}

function addTrying(rules: Command): void {
  reading(rules, "explain")
    .description("judge one run by a draft, and print each `let` value and why each check applied or not")
    .argument("<path>", DRAFT)
    .argument("<run>", "the run's id")
    .option("--rule <id>", "only this rule; may be given more than once", repeated)
    .option("--full", "do not shorten long values")
    .action(async (path: string, id: string, flags: ExplainFlags) => {
      const { explainRun } = await import("../rules/explain.js");
      await withRunSource(flags, (source) => explainRun(source, path, id, flags));
    });

  reading(rules, "hits")
    .description("count the runs that each rule of a draft applies to and flags, with samples")
    .argument("<path>", DRAFT)
    .option("--rule <id>", "only this rule, with all its hits; may be given more than once", repeated)
    .option("--samples <count>", "how many hits to print for each rule (default: 3)")
    .action(async (path: string, flags: HitsFlags) => {
      const { countHits } = await import("../rules/hits.js");
      await withRunSource(flags, (source) => countHits(source, path, flags));
    });

  reading(rules, "coverage")
    .description("list the tools and written columns that no rule checks, and the rules that never applied")
    .argument("<path>", DRAFT)
    .action(async (path: string, flags: SourceFlags & FormatFlag) => {
      const { showCoverage } = await import("../rules/coverage.js");
      await withRunSource(flags, (source) => showCoverage(source, path, flags));
    });

  reading(rules, "backtest")
    .summary("show which verdicts a draft would change")
    .description(
      "Judge past runs by a draft, and print the verdicts that would change. It stores nothing and never alerts.",
    )
    .argument("<path>", "the draft: a whole rules folder, or one file")
    .option("--gate", "print instead the calls that the gate would have blocked, or could with `block: true`")
    .action(async (path: string, flags: BacktestFlags) => {
      const { backtest } = await import("../rules/backtest.js");
      const { backtestGate } = await import("../rules/backtest-gate.js");
      await withRunSource(flags, (source) => (flags.gate ? backtestGate : backtest)(source, path, flags));
    });
}
