import type { Attempt } from "../../canary/live/attempt.js";
import { reportJunit } from "../../canary/report/junit.js";
import { readAttempts } from "../../canary/report/read.js";
import { type Score, scoresOf } from "../../canary/report/regression.js";
import { buildReport, type Report } from "../../canary/report/report.js";
import { reportText } from "../../canary/report/text.js";
import { Prices } from "../../canary/settings.js";
import { readText } from "../../lib/files.js";
import { YamlFile } from "../../lib/yaml.js";

export type ReportFormat = "text" | "json" | "junit";

export interface ReportFlags {
  format: ReportFormat;
  k?: number;
  prices?: string;
  model?: string;
  baseline?: string[];
}

export function formatReport(format: ReportFormat, report: Report, attempts: Attempt[]): string {
  if (format === "json") return `${JSON.stringify(report, null, 2)}\n`;
  return `${format === "junit" ? reportJunit(report, attempts) : reportText(report)}\n`;
}

export async function readBaseline(paths: string[] | undefined): Promise<Score[] | undefined> {
  return paths && scoresOf(await readAttempts(paths));
}

/** Gives the exit status. */
export async function reportCommand(paths: string[], flags: ReportFlags): Promise<number> {
  const prices = flags.prices ? new YamlFile(flags.prices, readText(flags.prices)).parse(Prices) : {};
  const priced = Object.keys(prices);
  const attempts = await readAttempts(paths, flags.model ?? (priced.length === 1 ? priced[0] : undefined));
  const report = buildReport(attempts, { prices, k: flags.k, baseline: await readBaseline(flags.baseline) });
  process.stdout.write(formatReport(flags.format, report, attempts));
  if (flags.baseline && !report.regression) console.error("writewatch: the baseline has no task to compare with");
  return flags.baseline && !report.regression ? 2 : report.regression?.alert ? 1 : 0;
}
