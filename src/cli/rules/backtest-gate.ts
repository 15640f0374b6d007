import { type TriedCall, tryGate } from "../../authoring/gate-trial.js";
import { plural } from "../../engine/judge/wording.js";
import { approximateText, Draft } from "./draft.js";
import { Counts, type FormatFlag, listPrinter } from "./output.js";
import type { RunSource } from "./run-source.js";

/** Prints the calls that the gate would have stopped, and those that it would if a policy said `block: true`. */
export async function backtestGate(source: RunSource, path: string, flags: FormatFlag): Promise<void> {
  const outcomes = new Counts();
  const byRule = { blocked: new Counts(), "could be blocked": new Counts(), "needs approval": new Counts() };
  const printer = listPrinter(flags);
  let [runs, calls] = [0, 0];
  for await (const { run, tried } of new Draft(path, source).tryAll(tryGate)) {
    const { id } = run.evidence.run;
    const { approximate } = tried;
    runs++;
    for (const call of tried.calls) {
      calls++;
      outcomes.add(call.outcome);
      const objections = objectionsTo(call);
      for (const [what, some] of objections)
        for (const rule of new Set(some.map(({ rule }) => rule))) byRule[what].add(rule);
      const lines = objections.flatMap(([what, some]) =>
        some.map(({ rule, message }) => `${what} [${rule}] ${message}`),
      );
      if (lines.length === 0 && call.outcome === "allow") continue;
      printer.add({ id, ...call, approximate }, () => [
        `${id}, ${call.call} of ${call.tool}: ${call.outcome}`,
        ...[...lines, ...call.reasons, ...approximateText(approximate)].map((line) => `  ${line}`),
      ]);
    }
  }
  printer.end();
  const rules = Object.entries(byRule).flatMap(([what, counts]) =>
    counts.size > 0 ? [`By rule, ${what}:`, ...counts.lines()] : [],
  );
  console.error(
    [`${plural(calls, "writing call")} of ${plural(runs, "run")} judged.`, ...outcomes.lines(), ...rules].join("\n"),
  );
}

function objectionsTo({ findings, wouldBlock, approvals, wouldAsk }: TriedCall) {
  return [
    ["blocked", findings],
    ["could be blocked", wouldBlock],
    ["needs approval", [...approvals, ...wouldAsk]],
  ] as const;
}
