import { type Command, Option } from "commander";
import { withSettings } from "../flags.js";
import type { BacktestFlags } from "../rules/backtest.js";
import type { CheckFlags } from "../rules/check.js";
import type { SuggestFlags } from "../rules/suggest.js";

function withStoredRuns(command: Command): Command {
  return withSettings(command, "dataDir", "storeUrl")
    .option("--url <url>", "ask this running monitor, with a token in WRITEWATCH_TOKEN, instead of opening the store")
    .option("--since <duration>", "only runs this recent, such as 6h or 7d")
    .option("--agent <name>", "only this agent's runs")
    .option("--limit <count>", "how many of the newest stored runs to read", "5000");
}

export function addRulesCommand(program: Command): void {
  const rules = program.command("rules").description("check, test, draft and backtest rules");

  rules
    .command("check")
    .summary("find errors in rule files")
    .description("Find errors in rule files, by file, line and column. Exits with 1 if there are any.")
    .argument("<path...>", "a rules folder or file; each is checked as a set of its own")
    .addOption(
      new Option("--database-url <url>", "check table and column names against this Postgres").conflicts("pack"),
    )
    .option("--pack <dir>", "check table, column, tool and argument names against this pack")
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

  withStoredRuns(rules.command("suggest"))
    .summary("draft contracts from observed calls")
    .description("Draft contracts from stored runs that did not fail, or from run files. Prints YAML to review.")
    .argument("[runs-file...]", "recorded runs to learn from, with --pack")
    .option("--pack <dir>", "the pack that holds the run files' domains and tasks")
    .option("--out <dir>", "write suggested.yaml into this folder; with a pack, into a sub-folder for each domain")
    .action(async (files: string[], flags: SuggestFlags) => {
      const { suggest } = await import("../rules/suggest.js");
      process.exitCode = await suggest(files, flags);
    });

  withStoredRuns(rules.command("backtest"))
    .summary("show which stored verdicts a draft would change")
    .description(
      "Judge stored runs by a draft, and print the verdicts that would change. It stores nothing and never alerts.",
    )
    .argument("<path>", "the draft: a whole rules folder, or one file")
    .addOption(new Option("--format <format>", "how verdicts are printed").choices(["text", "jsonl"]).default("text"))
    .action(async (path: string, flags: BacktestFlags) => {
      const { backtest } = await import("../rules/backtest.js");
      await backtest(path, flags);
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
