import type { Command } from "commander";
import type { SettingFlags } from "../../node/overrides.js";
import { withSettings } from "../flags.js";

export function addMigrateCommand(program: Command): void {
  withSettings(program.command("migrate"), "storeUrl", "dataDir")
    .summary("bring the store up to date")
    .description(
      "Bring the store up to date, and exit. `serve` does so too; this lets a failure stop an upgrade early.",
    )
    .action(async (flags: SettingFlags) => {
      const { loadSettings } = await import("../../node/load-settings.js");
      const { openStore } = await import("../../store/open.js");
      await (await openStore(loadSettings(flags))).close();
      console.log("The store is up to date.");
    });
}
