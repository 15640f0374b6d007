import { printable } from "../../engine/judge/wording.js";
import { FindingKind } from "../../model/verdict.js";
import { SIGNATURES } from "./failures.js";
import { describeRegression, percent } from "./regression.js";
import type { Figures, Report } from "./report.js";

const dollars = (amount: number | null, digits = 2): string => (amount === null ? "-" : `$${amount.toFixed(digits)}`);
const words = (name: string): string => `  ${name.replaceAll("_", " ")}`;

type Line = [label: string, cell?: (figures: Figures) => string | number];

export function reportText(report: Report): string {
  const { k, overall, tools, errors, disagreements, realDateTasks, regression } = report;
  const atK: Line[] = [
    [`pass@${k}`, (figures) => percent(figures.passAtK)],
    [`pass^${k}`, (figures) => percent(figures.passPowerK)],
    [`observed ${k} of ${k}`, (figures) => percent(figures.observedKOfK)],
    [`tasks short of ${k}`, (figures) => figures.tasksShortOfK],
  ];
  const unfinished: Line[] = [
    ["    cut off", (figures) => figures.cutOff],
    ["    refused", (figures) => figures.refused],
  ];
  const ofEffects: Line[] = [
    ["passed on state", (figures) => figures.statePassed ?? "-"],
    ["silent share of failures", (figures) => percent(figures.silentShare)],
    ["failures with"],
    ...FindingKind.options.map((kind): Line => [words(kind), (figures) => figures.findings[kind]]),
    ["failures by signature"],
    ...SIGNATURES.map((name): Line => [words(name), (figures) => figures.signatures[name]]),
  ];
  const lines: Line[] = [
    ["tasks", (figures) => figures.tasks],
    ["attempts", (figures) => figures.attempts],
    ["  passed", (figures) => figures.passed],
    ["  failed", (figures) => figures.failed],
    ...(overall.cutOff + overall.refused > 0 ? unfinished : []),
    ["  system errors", (figures) => figures.errors],
    ["pass@1", (figures) => percent(figures.passAt1)],
    ...(k > 1 ? atK : []),
    ...(overall.effectsHidden < overall.attempts ? ofEffects : []),
    ["cost of the agent", (figures) => dollars(figures.costUsd)],
    ["  per success", (figures) => dollars(figures.costPerSuccessUsd, 3)],
    ["  per dependable task", (figures) => dollars(figures.costPerDependableTaskUsd)],
  ];
  const columns = [["overall", overall] as const, ...Object.entries(report.domains)];
  const row = (label: string, cells: (string | number)[]) =>
    (
      label.padEnd(24) +
      cells.map((cell, at) => String(cell).padStart(2 + Math.max(8, columns[at]?.[0].length ?? 0))).join("")
    ).trimEnd();
  const section = (title: string, items: string[]) =>
    items.length > 0 ? ["", title, ...items.map((item) => `  ${item}`)] : [];
  return [
    row(
      "",
      columns.map(([name]) => name),
    ),
    ...lines.map(([label, cell]) => row(label, cell ? columns.map(([, figures]) => cell(figures)) : [])),
    ...section(
      "Tools that failed most",
      tools.map(({ tool, calls, failed }) => `${tool}: ${failed} of ${calls} calls`),
    ),
    ...section(
      "System errors, which no rate includes",
      errors.slice(0, 10).map((error) => `${error.attempts} × ${error.source}: ${error.message}`),
    ),
    ...section("Our judge and the sandbox differ on", disagreements),
    "",
    ...(overall.effectsHidden > 0
      ? [
          `OpenEnv hides effects, so there are no findings for its ${overall.effectsHidden} attempts.`,
          "What its simulated user and judge cost is not counted.",
        ]
      : []),
    `Spent in all: ${report.spentUsd === null ? "not known, for want of a price or of usage" : dollars(report.spentUsd)}.`,
    ...(realDateTasks.length > 0
      ? [`Tasks that depend on the real date, left out of comparisons: ${realDateTasks.length}.`]
      : []),
    ...(regression ? [describeRegression(regression, Infinity)] : []),
  ]
    .map(printable)
    .join("\n");
}
