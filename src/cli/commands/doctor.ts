import type { Command } from "commander";
import { OVERRIDES, type SettingFlags } from "../../node/overrides.js";
import { withSettings } from "../flags.js";

export function addDoctorCommand(program: Command): void {
  withSettings(program.command("doctor"), ...OVERRIDES.map(({ name }) => name))
    .summary("check every hop from agent to alert")
    .description(
      "Check the settings, rules, store, running monitor, each source, the receivers and Kafka, and name what is\n" +
        "broken with its fix. Give it the same settings as `serve`. It exits with 1 if a hop is broken.",
    )
    .option("--url <url>", "the running monitor (default: its host and port), with the token in WRITEWATCH_TOKEN")
    .action(async (flags: SettingFlags & { url?: string }) => {
      const { diagnose } = await import("../../node/doctor.js");
      for await (const { hop, status, message } of diagnose(flags)) {
        console.log(`${status.toUpperCase().padEnd(4)}  ${hop}: ${message.replaceAll("\n", "\n      ")}`);
        if (status === "fail") process.exitCode = 1;
      }
    });
}
