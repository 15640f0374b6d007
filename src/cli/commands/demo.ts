import type { Command } from "commander";
import type { DemoOptions } from "../../demo/demo.js";
import { untilSignalled } from "../signals.js";

export function addDemoCommand(program: Command): void {
  program
    .command("demo")
    .summary("watch a scripted agent make silent wrong writes")
    .description(
      "Start an embedded monitor, let a scripted support agent handle the tickets of a made-up shop,\n" +
        "and show each run's verdict. The monitor then stays up to be explored.",
    )
    .option("--once", "exit when the agent is done")
    .option("--port <number>", "port to listen on; 0 takes a free one", "0")
    .option("--data-dir <dir>", "keep the store in this new folder")
    .option("--webhook-url <url>", "also post the alerts here")
    .action(async ({ once, ...options }: DemoOptions & { once?: boolean }) => {
      const { runDemo } = await import("../../demo/demo.js");
      await runDemo(options, console.log, once ? undefined : untilSignalled);
    });
}
