// `rules runs` and `rules show`.
import { BRIEF, cut, FULL, runLines, USUAL } from "../../authoring/run-text.js";
import { tryRules } from "../../authoring/try-rules.js";
import { judge } from "../../engine/judge/judge.js";
import { plural } from "../../engine/judge/wording.js";
import { compileRules, type RuleSet } from "../../engine/rules/rule-set.js";
import { InputError } from "../../lib/errors.js";
import { didYouMean, ProblemsError } from "../../lib/yaml.js";
import type { Evidence } from "../../model/evidence.js";
import { isSuspicion } from "../../model/suspect.js";
import type { Outcome, Verdict } from "../../model/verdict.js";
import { Draft } from "./draft.js";
import { Counts, type FormatFlag, listPrinter } from "./output.js";
import type { RunSource, SourceFlags } from "./run-source.js";

export interface ListFlags extends SourceFlags, FormatFlag {
  tool?: string;
  table?: string;
  text?: string;
  where?: string;
  draft?: string;
  verdict?: Outcome[];
}

export interface ShowFlags extends SourceFlags, FormatFlag {
  brief?: boolean;
  full?: boolean;
}

const OPENING_LENGTH = 160;
const WHERE = "where-flag";

export async function listRuns(source: RunSource, flags: ListFlags): Promise<void> {
  if (flags.verdict && source.pack && !flags.draft)
    throw new InputError("--verdict needs --draft: recorded runs have none");
  const draft = flags.draft === undefined ? undefined : new Draft(flags.draft, source);
  const conditions = new Map<RuleSet | undefined, RuleSet>();
  const seen = { tool: new Set<string>(), table: new Set<string>() };
  const undecided = new Counts();
  const printer = listPrinter(flags);
  let [total, listed] = [0, 0];
  for await (const run of source.runs()) {
    const { evidence } = run;
    const rules = draft?.rulesFor(run);
    if (draft && !rules) continue;
    total++;
    for (const { tool } of evidence.calls) seen.tool.add(tool);
    for (const { table } of evidence.changes) seen.table.add(table);
    if (!fits(evidence, flags)) continue;
    if (flags.where !== undefined) {
      const condition = conditions.get(rules) ?? conditionOf(flags.where, rules);
      conditions.set(rules, condition);
      const { findings, reasons } = (await tryRules(source, run, condition, judge)).verdict;
      for (const reason of reasons) if (reason.includes(WHERE)) undecided.add(reason);
      if (!findings.some(({ rule }) => rule === WHERE)) continue;
    }
    const verdict = rules ? (await tryRules(source, run, rules, judge)).verdict : run.stored;
    if (flags.verdict && !flags.verdict.some((wanted) => wanted === verdict?.verdict)) continue;
    listed++;
    const summary = summaryOf(evidence, verdict);
    printer.add(summary, () => summaryLines(summary));
  }
  printer.end();
  console.error(`${listed} of ${plural(total, "run")}.`);
  for (const [reason, runs] of [...undecided].slice(0, 3)) console.error(`Left out, ${plural(runs, "run")}: ${reason}`);
  for (const what of ["tool", "table"] as const) {
    const name = flags[what];
    if (name !== undefined && !seen[what].has(name))
      console.error(`No run has the ${what} "${name}".${didYouMean(name, [...seen[what]])}`);
  }
}

function fits({ run, calls, changes, messages = [] }: Evidence, { tool, table, text }: ListFlags): boolean {
  if (tool !== undefined && !calls.some((call) => call.tool === tool)) return false;
  if (table !== undefined && !changes.some((change) => change.table === table)) return false;
  if (text === undefined) return true;
  const used = calls.map(({ args, error }) => `${JSON.stringify(args ?? "")} ${error ?? ""}`);
  const texts = [run.reply ?? "", ...messages.map((message) => message.text), ...used];
  return texts.some((each) => each.toLowerCase().includes(text.toLowerCase()));
}

/** An expression as a rule that fires where it holds. It sees a draft's values and functions. */
function conditionOf(expression: string, draft: RuleSet | undefined): RuleSet {
  const path = "--where";
  const text = JSON.stringify({ policies: [{ checks: [{ id: WHERE, forbid: expression }] }] });
  try {
    return compileRules([...(draft?.files ?? []), { path, text }]);
  } catch (error) {
    if (!(error instanceof ProblemsError)) throw error;
    throw new InputError(`${path}: ${error.problems.map(({ message }) => message).join("; ")}`);
  }
}

function summaryOf({ run, calls, changes, messages }: Evidence, verdict: Verdict | undefined) {
  const writers = new Set(changes.map(({ call }) => call));
  const written = verdict?.findings.filter((finding) => !isSuspicion(finding));
  return {
    id: run.id,
    agent: run.agent,
    verdict: verdict?.verdict,
    rules: written && [...new Set(written.map(({ rule }) => rule))],
    calls: calls.map(({ id, tool, ok }) => ({ tool, ok, wrote: writers.has(id) })),
    tables: [...new Set(changes.map(({ table }) => table))],
    opening: messages?.find(({ role }) => role === "user")?.text,
  };
}

function summaryLines({ id, verdict, rules = [], calls, opening }: ReturnType<typeof summaryOf>): string[] {
  const toolsOf = (label: string, some: typeof calls): string[] => {
    const counts = new Counts();
    for (const { tool } of some) counts.add(tool);
    const tools = [...counts].map(([tool, count]) => (count > 1 ? `${tool} x${count}` : tool));
    return tools.length > 0 ? [`${label} ${tools.join(", ")}`] : [];
  };
  const [wrote = "wrote nothing"] = toolsOf(
    "wrote by",
    calls.filter((call) => call.wrote),
  );
  const failed = toolsOf(
    "failed",
    calls.filter(({ ok }) => !ok),
  );
  const outcome = verdict ? [rules.length > 0 ? `${verdict} [${rules.join(", ")}]` : verdict] : [];
  const last = calls.slice(-1).map(({ tool }) => `last ${tool}`);
  return [
    `${id}: ${[...outcome, plural(calls.length, "call"), wrote, ...failed, ...last].join("; ")}`,
    ...(opening ? [`  user: ${cut(opening.replace(/\s+/g, " "), OPENING_LENGTH)}`] : []),
  ];
}

export async function showRuns(source: RunSource, ids: string[], flags: ShowFlags): Promise<void> {
  const printer = listPrinter(flags);
  for (const id of ids) {
    const { evidence } = await source.run(id);
    const { run, messages = [], calls, changes } = evidence;
    printer.add({ ...run, messages, calls, changes }, () => [
      `Run ${run.id}, of ${run.agent}`,
      ...runLines(evidence, flags.full ? FULL : flags.brief ? BRIEF : USUAL),
      "",
    ]);
  }
  printer.end();
}
