import { type Command, Option } from "commander";
import type { CheckFlags } from "../../rules/commands/check.js";

export function register(program: Command): void {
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
      const { checkRules } = await import("../../rules/commands/check.js");
      process.exitCode = await checkRules(paths, flags);
    });
}
