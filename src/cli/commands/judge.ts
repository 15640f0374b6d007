import { type Command, Option } from "commander";
import { InputError } from "../../lib/errors.js";

interface Flags {
  pack: string;
  answerKey?: boolean;
  rules?: string;
  format: "text" | "jsonl";
}

export function addJudgeCommand(program: Command): void {
  program
    .command("judge")
    .summary("judge recorded runs, offline")
    .description(
      "Judge recorded runs, offline. Prints each run's verdict, and the counts on standard error.\n" +
        "Exits with 1 if a run did not pass, and with 2 on bad usage or input.",
    )
    .argument("<runs-file...>", "runs as JSON Lines, gzipped or plain")
    .requiredOption("--pack <dir>", "the pack that holds the runs' domains and tasks")
    .addOption(new Option("--answer-key", "compare each run with its task's expected changes").conflicts("rules"))
    .option("--rules <dir>", "judge by these rules; a domain gets the sub-folder of its name, if there are such")
    .addOption(new Option("--format <format>", "how verdicts are printed").choices(["text", "jsonl"]).default("text"))
    .action(judgeFiles);
}

async function judgeFiles(files: string[], flags: Flags): Promise<void> {
  if (!flags.answerKey && !flags.rules) throw new InputError("judge needs either --answer-key or --rules <dir>");
  const { judgeRecorded } = await import("../../packs/recorded.js");
  const { visitRuns } = await import("../run-files.js");
  const { Tally } = await import("../tally.js");
  const { verdictText } = await import("../../engine/judge/wording.js");
  const { readPack, taskOf } = await import("../../packs/pack.js");
  const { readDomainRules } = await import("../../authoring/rule-files.js");

  const pack = await readPack(flags.pack);
  const rules = flags.rules ? readDomainRules(flags.rules, pack.domains.keys()) : undefined;
  const tally = new Tally();
  let allPassed = true;
  const clean = await visitRuns(files, (run) => {
    const { domain } = taskOf(pack, run);
    const { verdict } = judgeRecorded(pack, run, rules?.get(domain) ?? "answer-key");
    tally.add(verdict.verdict, domain, run.kind, run.official?.pass);
    allPassed &&= verdict.verdict === "pass";
    const text = flags.format === "jsonl" ? JSON.stringify({ id: run.id, ...verdict }) : verdictText(run.id, verdict);
    process.stdout.write(`${text}\n`);
  });
  console.error(String(tally));
  process.exitCode = clean ? (allPassed ? 0 : 1) : 2;
}
