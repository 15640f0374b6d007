import { type Command, Option } from "commander";
import { withSettings } from "../flags.js";
import type { LearnedFlags } from "../learned.js";

export function addLearnedCommand(program: Command): void {
  const learned = program.command("learned").description("see, adopt and turn off the checks that need no rules");
  const work = (): Promise<typeof import("../learned.js")> => import("../learned.js");
  const command = (name: string, description: string): Command =>
    withSettings(learned.command(name))
      .description(description)
      .option(
        "--url <url>",
        "the monitor (default: the host and port of the settings); a token goes in WRITEWATCH_TOKEN",
      );
  const ofTool = (name: string, description: string): Command =>
    command(name, description)
      .argument("<tool>", "the tool's name")
      .option("--agent <name>", "which agent's, where several have that tool");

  command("list", "list the stock checks, and how far each tool has been learned")
    .option("--agent <name>", "only this agent")
    .addOption(new Option("--format <format>").choices(["text", "json"]).default("text"))
    .action(async (flags: LearnedFlags) => (await work()).listCommand(flags));
  ofTool("show", "print a tool's learned contract as a rule file").action(async (tool: string, flags: LearnedFlags) =>
    (await work()).showCommand(tool, flags),
  );
  ofTool("adopt", "write a tool's learned contract into the rules folder, where it can fail a run")
    .option("--rules <dir>", "the folder (default: the rules of the settings). No file in it is overwritten")
    .action(async (tool: string, flags: LearnedFlags) => (await work()).adoptCommand(tool, flags));
  for (const state of ["off", "on"]) {
    command(state, `turn a stock or learned check ${state}, for every agent`)
      .argument("<check>", "such as stock.nothing-written, learned.create_refund or learned.*")
      .option("--reason <text>", "for the audit trail")
      .action(async (check: string, flags: LearnedFlags) =>
        (await work()).switchCommand(check, state === "off", flags),
      );
  }
}
