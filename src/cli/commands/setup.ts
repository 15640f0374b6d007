import { type Command, Option } from "commander";
import type { SettingFlags } from "../../node/overrides.js";
import { withSettings } from "../flags.js";
import type { SetupFlags } from "../setup.js";

export function addSetupCommand(program: Command): void {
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
      const { loadSettings } = await import("../../node/load-settings.js");
      const { setupCommand } = await import("../setup.js");
      await setupCommand(loadSettings(flags).sources, flags);
    });
}
