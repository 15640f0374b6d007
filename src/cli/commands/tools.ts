import { type Command, Option } from "commander";
import { withSettings } from "../flags.js";
import type { ToolsFlags } from "../tools.js";

export function addToolsCommand(program: Command): void {
  withSettings(program.command("tools"))
    .description("report each agent's tools: never called, with no contract, or neither gated nor undoable")
    .option("--url <url>", "the monitor (default: the host and port of the settings); a token goes in WRITEWATCH_TOKEN")
    .option("--agent <name>", "only this agent")
    .option("--days <n>", "how far to look back", "30")
    .addOption(new Option("--format <format>").choices(["text", "json"]).default("text"))
    .action(async (flags: ToolsFlags) => (await import("../tools.js")).toolsCommand(flags));
}
