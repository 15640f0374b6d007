import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { withFolderJournal } from "../../canary/live/journal.js";
import { runLive } from "../../canary/live/live.js";
import { ATTEMPTS_FILE } from "../../canary/report/read.js";
import { buildReport } from "../../canary/report/report.js";
import { printable } from "../../engine/judge/wording.js";
import { InputError } from "../../lib/errors.js";
import { loadSettings } from "../../node/load-settings.js";
import { readPack } from "../../packs/pack.js";
import { withProgress } from "./progress.js";
import { formatReport, type ReportFormat, readBaseline } from "./report.js";

export interface LiveFlags {
  config?: string;
  out: string;
  pack?: string;
  k?: number;
  only?: string[];
  retryErrors?: boolean;
  baseline?: string[];
  format: ReportFormat;
}

/** Gives the exit status. */
export async function liveCommand(flags: LiveFlags, signal: AbortSignal): Promise<number> {
  const { out, only, retryErrors } = flags;
  const { canary } = loadSettings({ config: flags.config });
  const dir = flags.pack ?? canary.pack;
  if (!canary.live)
    throw new InputError("the settings file has no canary.live, which names the sandbox and the models");
  if (!dir) throw new InputError("canary live needs --pack, or canary.pack in the settings file");
  const settings = { ...canary.live, attempts: flags.k ?? canary.live.attempts };
  const pack = await readPack(dir);
  const baseline = await readBaseline(flags.baseline);

  const { attempts, planned, stopped } = await withFolderJournal(out, (journal) =>
    withProgress("attempts", (onProgress) =>
      runLive({ pack, settings, journal, only, retryErrors, signal, onProgress }),
    ),
  );
  const report = buildReport(attempts, { prices: settings.prices, k: settings.attempts, baseline });
  writeFileSync(join(out, ATTEMPTS_FILE), attempts.map((attempt) => `${JSON.stringify(attempt)}\n`).join(""));
  writeFileSync(join(out, "report.json"), formatReport("json", report, attempts));
  writeFileSync(join(out, "junit.xml"), formatReport("junit", report, attempts));
  if (attempts.length > 0) process.stdout.write(formatReport(flags.format, report, attempts));

  const { errors } = report.overall;
  if (errors > 0) console.error(`Attempts that ended in a system error: ${errors}. --retry-errors makes those again.`);
  if (!stopped) return errors > 0 || report.regression?.alert ? 1 : 0;
  console.error(`writewatch: stopped: ${printable(stopped.message)}`);
  console.error(`${attempts.length} of ${planned} attempts are kept in ${out}. The same command goes on from there.`);
  return stopped.badInput ? 2 : 1;
}
