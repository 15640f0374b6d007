import { type Command, Option } from "commander";
import type { SetupFlags } from "../../capture/setup-command.js";
import { type SettingFlags, withSettings } from "../../settings/overrides.js";

export function register(program: Command): void {
  withSettings(program.command("setup"), "databaseUrl")
    .summary("prepare a database to be watched")
    .description(
      "Print the SQL that prepares each source for capture. Only what is missing is printed or applied,\n" +
        "so run it again after a migration that adds a table or a partition.",
    )
    .option("--apply", "run the SQL instead of printing it")
    .option("--remove", "the SQL that takes the set-up away again; with --apply, run it")
    .option("--source <name>", "only this source")
    .addOption(
      new Option("--owner-url <url>", "connect as the tables' owner, and grant the source's role what it needs").env(
        "WRITEWATCH_OWNER_URL",
      ),
    )
    .action(async (flags: SettingFlags & SetupFlags) => {
      const { loadSettings } = await import("../../settings/load.js");
      const { setupCommand } = await import("../../capture/setup-command.js");
      await setupCommand(loadSettings(flags).sources, flags);
    });
}
