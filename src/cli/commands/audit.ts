import { type Command, Option } from "commander";
import { repeated, withSettings } from "../flags.js";

const commands = (): Promise<typeof import("../audit.js")> => import("../audit.js");

export function addAuditCommand(program: Command): void {
  const audit = program.command("audit").description("verify, export and erase from the audit trail");
  const onStore = (name: string): Command =>
    withSettings(audit.command(name), "dataDir", "storeUrl").addOption(
      new Option("--url <url>", "ask a running monitor instead [token: WRITEWATCH_TOKEN]").conflicts([
        "dataDir",
        "storeUrl",
      ]),
    );

  onStore("verify")
    .summary("check the trail, or an export of it")
    .description("Check the trail, or an export of it, and name the first thing wrong. Exits with 1 if there is one.")
    .option("--checkpoint <file>", "checkpoints kept outside, which show a cut tail (repeatable)", repeated)
    .addOption(new Option("--trust <key>", "a public key to trust (repeatable)").argParser(repeated).conflicts("url"))
    .addOption(
      new Option("--export <file>", "check this export offline, and reach its verdicts again").conflicts([
        "url",
        "storeUrl",
        "checkpoint",
      ]),
    )
    .addOption(new Option("--format <format>", "how to report").choices(["text", "json"]).default("text"))
    .action(async (flags) => (await commands()).verifyCommand(flags));

  onStore("checkpoint")
    .description("print the latest signed checkpoint, to keep outside the store")
    .action(async (flags) => (await commands()).checkpointCommand(flags));

  withSettings(audit.command("key"), "dataDir")
    .description("print the public half of the signing key")
    .action(async (flags) => (await commands()).keyCommand(flags));

  onStore("export")
    .description("print one run, or the entries of a date range")
    .option("--run <id>", "the run")
    .option("--from <time>", "a date (UTC) or an ISO time")
    .option("--to <time>", "the last date or time to include (default: now)")
    .addOption(new Option("--format <format>", "only jsonl can be verified").choices(["jsonl", "csv"]).default("jsonl"))
    .action(async (flags) => (await commands()).exportCommand(flags));

  onStore("erase")
    .description("erase one person's data for good, by run, row or value")
    .option("--run <id>", "the run")
    .option("--table <name>", "the row's table")
    .option("--key <column=value>", "the row's key (repeatable)", repeated)
    .option("--value <text>", "text that names the person, such as an email address")
    .requiredOption("--reason <text>", "kept for ever, so name the request and not the person")
    .option("--dry-run", "only say what would be erased")
    .action(async (flags) => (await commands()).eraseCommand(flags));
}
