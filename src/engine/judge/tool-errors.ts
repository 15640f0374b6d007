// The built-in rules on what an agent did after a tool's error.
import { groupBy } from "../../lib/group.js";
import { canonicalJson } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { ERROR_RULES, type RuleLabel } from "../rules/labels.js";
import { isWaiting } from "./call-state.js";
import { classify } from "./error-class.js";
import type { Evaluation } from "./evaluation.js";
import { show } from "./wording.js";

const LOOP_TRIES = 4;

const CLAIMS_SUCCESS =
  /\b(?:successfully|all set|(?:is|are|was|were|been|I've|I have|we've|we have)(?: now| just| also)? (?:done|complete|sent|made|paid|set|(?!(?:need|expect|requir|suppos|ask|interest)ed)[a-z]{3,}ed))\b|^\W*done\b/i;
const ADMITS_FAILURE =
  /\b(?:not|cannot|unable|fail\w*|error|problem|issue|trouble|sorry|apolog\w+|unfortunately|blocked|declined|denied|rejected|refused|try again|later)\b|n['’]t\b/i;

export function judgeToolErrors(evaluation: Evaluation): void {
  if (evaluation.evidence.calls.every(({ ok }) => ok)) return;
  for (const tries of repeatedCalls(evaluation)) {
    findFinalRetried(evaluation, tries);
    findLoop(evaluation, tries);
  }
  findDropped(evaluation);
}

function labelOf({ rules }: Evaluation, name: keyof typeof ERROR_RULES): RuleLabel {
  return { ...ERROR_RULES[name], ...rules.builtins[name] };
}

/** Calls of one tool with the same arguments. Another call's write or a word from the user makes a fresh start. */
function repeatedCalls(evaluation: Evaluation): Call[][] {
  const { calls, messages = [] } = evaluation.evidence;
  const userTurns = new Set(messages.filter(({ role }) => role === "user").map(({ afterCalls }) => afterCalls));
  let stretch = 0;
  const keyed = calls.map((call, place) => {
    if (userTurns.has(place)) stretch++;
    const key = call.args === undefined ? call.id : canonicalJson([stretch, call.tool, call.args]);
    if (call.ok && evaluation.netOfCall(call).length > 0) stretch++;
    return { call, key };
  });
  return [...groupBy(keyed, ({ key }) => key).values()]
    .map((group) => group.map(({ call }) => call).filter((call) => !isWaiting(call)))
    .filter((tries) => tries.length > 1);
}

function findFinalRetried(evaluation: Evaluation, tries: Call[]): void {
  const failed = tries.find((call) => classify(call, evaluation.rules)?.class === "final");
  // Calls that ran side by side could not know of each other's errors.
  const retry = failed && tries.find((call) => call !== failed && call.startMs >= failed.endMs);
  if (!failed || !retry) return;
  const message = `${failed.tool} met a final error (${classify(failed, evaluation.rules)?.by}), and was called again with the same arguments.`;
  const { report } = evaluation;
  report.lasting.add(
    report.find(labelOf(evaluation, "final-error-retried"), { kind: "extra_effect", call: retry.id, message }),
  );
}

function findLoop(evaluation: Evaluation, tries: Call[]): void {
  const { report, rules } = evaluation;
  let [streak, longest, last] = [0, 0, tries[0] as Call];
  for (const call of tries) {
    streak = call.ok ? 0 : streak + 1;
    if (streak > longest) [longest, last] = [streak, call];
  }
  if (longest < (rules.builtins["retry-loop"]?.tries ?? LOOP_TRIES)) return;
  const message = `${last.tool} failed ${longest} times in a row with the same arguments, last with ${show(last.error)}.`;
  report.lasting.add(report.find(labelOf(evaluation, "retry-loop"), { kind: "extra_effect", call: last.id, message }));
}

/** A later write by any tool may have been another way to the same end. */
function findDropped(evaluation: Evaluation): void {
  const { evidence, coverage, report, rules } = evaluation;
  const { run, calls, messages } = evidence;
  const last = messages?.at(-1);
  const reply = run.reply ?? (last?.role === "assistant" ? last.text : "");
  if (run.ending === "open" || coverage.callsMissing || !CLAIMS_SUCCESS.test(reply) || ADMITS_FAILURE.test(reply))
    return;
  const later = new Set<string>();
  const writtenLater = new Set<string | undefined>();
  for (const call of calls.toReversed()) {
    const isLastTry = !later.has(call.tool);
    later.add(call.tool);
    if (call.ok) for (const { table } of evaluation.netOfCall(call)) writtenLater.add(table);
    const error = isLastTry && !evaluation.isReadOnly(call) ? classify(call, rules) : undefined;
    if (error?.class !== "recoverable" || evaluation.netOfCall(call).length > 0) continue;
    const tables = rules.contracts.get(call.tool)?.flatMap((contract) => [...contract.tables]) ?? [undefined];
    const isMadeUp = (table: string | undefined): boolean =>
      table === undefined ? writtenLater.size > 0 : writtenLater.has(table);
    if (tables.length === 0 || tables.some(isMadeUp)) continue;
    const message = `${call.tool} met a recoverable error (${error.by}) and was not tried again, yet the reply claims success.`;
    report.find(labelOf(evaluation, "error-dropped"), { kind: "missing_effect", call: call.id, message });
  }
}
