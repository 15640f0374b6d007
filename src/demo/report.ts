// Shows a judged run in the terminal: what the agent did, and the rows that are wrong.

import { styleText } from "node:util";
import { isWaiting } from "../engine/judge/call-state.js";
import { nameRow, printable, show } from "../engine/judge/wording.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson } from "../lib/json.js";
import type { RunChange } from "../model/change.js";
import { isSuspicion } from "../model/suspect.js";
import { type Finding, failsRun, type Judgement } from "../model/verdict.js";

const paint = (format: Parameters<typeof styleText>[0], text: string): string =>
  styleText(format, printable(text), { stream: process.stdout });

export function runReport({ verdict, evidence }: Judgement, request: string, asides: string[]): string {
  const failed = verdict.verdict === "fail";
  const waits = evidence.calls.some(isWaiting);
  const shown = verdict.findings.filter((finding) => failsRun(finding) || (!failed && isSuspicion(finding)));
  const remark = failed
    ? verdict.silent && "silent wrong write"
    : waits
      ? "waiting for approval"
      : shown.length > 0 && "suspect";
  const title = remark ? `${verdict.verdict}: ${remark}` : verdict.verdict;
  const byRow = groupBy(shown, ({ table, key }) => (table ? nameRow(table, key) : "the run"));
  const lines = [
    paint("dim", `customer  ${request}`),
    paint(
      "dim",
      `tools     ${evidence.calls.map(({ tool, ok, gate }) => `${tool} ${ok ? "OK" : (gate?.outcome ?? "failed")}`).join(", ")}`,
    ),
    ...asides.flatMap((aside) => aside.split("\n")).map((line) => paint("cyan", `          ${line}`)),
    paint("dim", `agent     ${evidence.run.reply ?? ""}`),
    ...[...byRow].flatMap(([row, findings]) => ["", ...rowDiff(row, findings, evidence.changes)]),
    ...verdict.reasons.map((reason) => paint("yellow", reason)),
  ];
  const heading = `${paint("bold", evidence.run.id)}  ${paint(failed ? "red" : remark ? "yellow" : "green", title)}`;
  return [heading, ...lines.map((line) => line && `  ${line}`), ""].join("\n");
}

function rowDiff(row: string, findings: Finding[], changes: RunChange[]): string[] {
  const own = changes.filter(({ table, key }) => nameRow(table, key) === row);
  const [before, after] = [own[0]?.before, own.at(-1)?.after];
  const cells = Object.keys(after ?? before ?? {}).flatMap((column) => {
    const [was, is] = [before?.[column], after?.[column]];
    if (canonicalJson(was) === canonicalJson(is)) return [];
    const wrong = findings.filter((finding) => finding.column === column);
    const expected = wrong.find((finding) => finding.expected !== undefined)?.expected;
    const mark = wrong.length === 0 ? "" : `   <- ${expected === undefined ? "wrong" : `expected ${show(expected)}`}`;
    return [
      ...(before ? [paint("dim", `  - ${column}: ${show(was)}`)] : []),
      ...(after ? [paint(mark ? "red" : "reset", `  + ${column}: ${show(is)}${mark}`)] : []),
    ];
  });
  return [
    paint("bold", row),
    ...(own.length > 0 ? cells : [paint("red", "  (no change was committed)")]),
    ...findings.map(({ kind, rule, message }) => paint("yellow", `  ${kind} [${rule}] ${message}`)),
  ];
}
