import { type Command, InvalidArgumentError, Option } from "commander";
import type { CasesFlags } from "../canary/cases.js";
import { repeated, withSettings } from "../flags.js";
import { untilSignalled } from "../signals.js";

const upTo = (most: number) => (text: string) => {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Expected a whole number from 1 to ${most}.`);
};

const format = (...choices: string[]): Option =>
  new Option("--format <format>", "what is printed").choices(["text", ...choices]).default("text");

const baseline = (): Option =>
  new Option("--baseline <path>", "earlier attempts to test for a regression against; may be repeated").argParser(
    repeated,
  );

/** Lets work clean up after the first SIGINT or SIGTERM. */
async function interruptibly(work: (signal: AbortSignal) => Promise<number>): Promise<void> {
  const stop = new AbortController();
  void untilSignalled().then(() => stop.abort());
  process.exitCode = await work(stop.signal).catch((error) => {
    throw stop.signal.aborted ? new Error("interrupted") : error;
  });
}

function addCasesCommand(canary: Command): void {
  const cases = canary.command("cases").description("reviewed production runs that each night holds the rules to");
  const work = (): Promise<typeof import("../canary/cases.js")> => import("../canary/cases.js");
  const command = (name: string, description: string): Command =>
    withSettings(cases.command(name))
      .description(description)
      .option(
        "--url <url>",
        "the monitor (default: the host and port of the settings); a token goes in WRITEWATCH_TOKEN",
      );

  command("add", "add a reviewed run to the nightly replay")
    .argument("<run>", "the run's id")
    .action(async (run: string, flags: CasesFlags) => (await work()).addCommand(run, flags));
  command("list", "list the cases, with what their latest check found")
    .addOption(format("json"))
    .action(async (flags: CasesFlags) => (await work()).listCommand(flags));
  command("check", "check the cases now, and exit with 1 if the rules disagree with a review")
    .addOption(format("json"))
    .action(async (flags: CasesFlags) => {
      process.exitCode = await (await work()).checkCommand(flags);
    });
  command("remove", "take a case out of the nightly replay")
    .argument("<case>", "its name, such as case-3, or its run's id")
    .action(async (name: string, flags: CasesFlags) => (await work()).removeCommand(name, flags));
}

export function addCanaryCommand(program: Command): void {
  const canary = program.command("canary").description("test the monitor and the agent with a suite of tasks");

  withSettings(canary.command("replay"))
    .summary("play recorded runs through the whole pipeline")
    .description(
      "Play recorded runs through the whole pipeline: by default each task's reference run and a seeded fault.\n" +
        "Exits with 1 if a run was lost or got the wrong verdict, and with 2 on bad usage or input.",
    )
    .option("--pack <dir>", "the pack to play (default: the demo shop, with its rules)")
    .option("--runs <file>", "play these runs in place of the default; may be repeated", repeated)
    .addOption(new Option("--answer-key", "compare each run with its task's expected changes").conflicts("rules"))
    .option("--rules <dir>", "judge by these rules; a domain gets the sub-folder of its name, if there are such")
    .addOption(format("jsonl"))
    .option("--scratch-url <url>", "an empty Postgres database to play in (default: one in this process)")
    .addOption(new Option("--store-url <url>", "Postgres for the temporary monitor's store").conflicts("url"))
    .option("--url <url>", "play into this monitor, with an admin's token in WRITEWATCH_TOKEN")
    .addOption(new Option("--via <way>", "how spans reach the monitor").choices(["http", "kafka"]).default("http"))
    .option("--verdict-timeout <duration>", "how long to wait with no new verdict", "1m")
    .action((flags) =>
      interruptibly(async (signal) => (await import("../canary/replay.js")).replayCommand(flags, signal)),
    );

  addCasesCommand(canary);

  canary
    .command("record")
    .description("make a pack from ThinkingBox-Bench's task files and its session proxy")
    .requiredOption("--dataset <dir>", "a checkout of microsoft/thinkingbox-data, at thinkingbox-bench-v1.0")
    .requiredOption("--sandbox <url>", "the session proxy, with its key, if any, in THINKINGBOX_SESSION_PROXY_KEY")
    .option("--out <dir>", "a new or empty folder for the pack", "thinkingbox-pack")
    .option("--concurrency <number>", "sessions at once", upTo(256), 4)
    .action(async (flags) => (await import("../canary/record.js")).recordCommand(flags));

  withSettings(canary.command("live"))
    .summary("let an agent attempt a pack's tasks in the sandbox")
    .description(
      "Let an agent attempt a pack's tasks in the sandbox, as canary.live in the settings file says.\n" +
        "Exits with 1 on a regression, a system error or an early stop, and with 2 on bad usage, input or keys.",
    )
    .requiredOption("--out <dir>", "folder for the attempts and reports; a run that was begun there goes on")
    .option("--pack <dir>", "the pack (default: canary.pack)")
    .option("-k <number>", "attempts at each task (default: canary.live.attempts)", upTo(100))
    .option("--only <name>", "a task or a domain; may be repeated", repeated)
    .option("--retry-errors", "also make again the attempts that ended in a system error")
    .addOption(baseline())
    .addOption(format("json", "junit"))
    .action((flags) => interruptibly(async (signal) => (await import("../canary/live.js")).liveCommand(flags, signal)));

  canary
    .command("report")
    .summary("report on live attempts, or on the output of `tb infer`")
    .description("Report on live attempts. Exits with 1 on a regression, and with 2 on bad usage or input.")
    .argument("<path...>", "folders that `canary live` wrote, or JSON Lines files from `tb infer`")
    .option("-k <number>", "the k of pass@k and pass^k (default: the most attempts that a task has)", upTo(10_000))
    .option("--prices <file>", "YAML or JSON: dollars per million tokens, by model")
    .option("--model <name>", "the model of `tb infer` lines (default: the only one in --prices)")
    .addOption(baseline())
    .addOption(format("json", "junit"))
    .action(async (paths, flags) => {
      process.exitCode = await (await import("../canary/report.js")).reportCommand(paths, flags);
    });
}
