import { type Command, Option } from "commander";
import type { LearnedSet } from "../../engine/learn/learned-set.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import { InputError } from "../../lib/errors.js";
import type { Pack } from "../../packs/pack.js";

interface Flags {
  pack: string;
  answerKey?: boolean;
  rules?: string;
  stock?: boolean;
  learnFrom?: string[];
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
    .option("--stock", "add the stock checks, which need no rules and only warn")
    .option(
      "--learn-from <runs-file>",
      "with --stock, add what is learned from these runs, for each domain apart; may be repeated",
      (file: string, files: string[] = []) => [...files, file],
    )
    .addOption(new Option("--format <format>", "how verdicts are printed").choices(["text", "jsonl"]).default("text"))
    .action(judgeFiles);
}

async function judgeFiles(files: string[], flags: Flags): Promise<void> {
  if (flags.learnFrom && !flags.stock) throw new InputError("--learn-from goes with --stock");
  if (!flags.answerKey && !flags.rules && !flags.stock)
    throw new InputError("judge needs either --answer-key or --rules <dir>, or --stock");
  const { judgeRecorded } = await import("../../packs/recorded.js");
  const { visitRuns } = await import("../run-files.js");
  const { isSuspicion } = await import("../../model/suspect.js");
  const { Tally } = await import("../tally.js");
  const { verdictText } = await import("../../engine/judge/wording.js");
  const { readPack, taskOf } = await import("../../packs/pack.js");
  const { readDomainRules } = await import("../../authoring/rule-files.js");
  const { compileRules } = await import("../../engine/rules/rule-set.js");
  const { addSuspicions } = await import("../../engine/stock/suspicions.js");

  const pack = await readPack(flags.pack);
  const rules = flags.rules ? readDomainRules(flags.rules, pack.domains.keys()) : undefined;
  const learned = await learnByDomain(flags.learnFrom ?? [], pack, rules);
  const withoutRules = flags.answerKey ? "answer-key" : compileRules([]);
  const tally = new Tally(flags.stock);
  let allPassed = true;
  const clean = await visitRuns(files, (run) => {
    const { domain } = taskOf(pack, run);
    const judged = judgeRecorded(pack, run, rules?.get(domain) ?? withoutRules);
    const known = { rules: rules?.get(domain), learned: learned.get(domain) };
    const verdict = flags.stock ? addSuspicions(judged.evidence, judged.verdict, known) : judged.verdict;
    tally.add(verdict.verdict, domain, run.kind, run.official?.pass, verdict.findings.some(isSuspicion));
    allPassed &&= verdict.verdict === "pass";
    const text = flags.format === "jsonl" ? JSON.stringify({ id: run.id, ...verdict }) : verdictText(run.id, verdict);
    process.stdout.write(`${text}\n`);
  });
  console.error(String(tally));
  process.exitCode = clean ? (allPassed ? 0 : 1) : 2;
}

async function learnByDomain(
  files: string[],
  pack: Pack,
  rules?: Map<string, RuleSet>,
): Promise<Map<string, LearnedSet>> {
  const { Learner } = await import("../../engine/learn/learner.js");
  const { taskOf } = await import("../../packs/pack.js");
  const { recordedEvidence } = await import("../../packs/recorded.js");
  const { visitRuns } = await import("../run-files.js");

  const learners = new Map([...pack.domains.keys()].map((domain) => [domain, new Learner(rules?.get(domain))]));
  const clean = await visitRuns(files, (run) => {
    // Learning needs no starting rows, so the runs may be of tasks that the pack lacks.
    const domain = pack.tasks.get(run.task)?.domain ?? run.domain ?? "";
    const learner = learners.get(domain) ?? learners.get(taskOf(pack, run).domain);
    learner?.add(recordedEvidence(run, domain));
  });
  if (!clean) throw new InputError("nothing was judged, since the runs to learn from could not all be read");
  return new Map([...learners].map(([domain, learner]) => [domain, learner.learned()]));
}
