import { judge } from "../engine/judge/judge.js";
import type { LearnedSet } from "../engine/learn/learned-set.js";
import { compileRules, type RuleFile, type RuleSet } from "../engine/rules/rule-set.js";
import { addSuspicions } from "../engine/stock/suspicions.js";
import { InputError } from "../lib/errors.js";
import { readJsonLines } from "../lib/files.js";
import { canonicalJson } from "../lib/json.js";
import { isSuspicion } from "../model/suspect.js";
import type { Judgement, Verdict } from "../model/verdict.js";
import type { Batch } from "./chain.js";
import { type EntryLine, ExportLine, LineDigest } from "./export-format.js";
import {
  broken,
  checkIntact,
  checkPayload,
  checkRunId,
  firstFlaw,
  headAltered,
  isSealedAs,
  payloadRemoved,
  Signers,
  statedRunId,
} from "./flaw.js";
import { signedBy } from "./keys.js";
import type { Flaw, VerifyReport } from "./schemas.js";

export interface ExportReport extends VerifyReport {
  /** Verdicts that the judge reached again from the file. */
  reproduced: number;
  /** Verdicts that differ because another version of the judge reached them, a rule ran too long, or their learned set was erased. */
  notReproduced: number;
  gaps: number;
  /** What was already wrong in the store, and is named in the file: the first hundred. */
  flawsInStore: Flaw[];
}

const MAX_LISTED_FLAWS = 100;

/** Checks an export with no store, and then judges each of its verdicts again. */
export async function verifyExport(path: string, trusted: Set<string>): Promise<ExportReport> {
  const counts = { sealed: 0, unsealed: 0, expired: 0, erased: 0, checkpoints: 0 };
  const report: ExportReport = {
    ok: false,
    flaw: null,
    ...counts,
    reproduced: 0,
    notReproduced: 0,
    gaps: 0,
    flawsInStore: [],
  };
  // Two passes, so that only signed rules are ever run.
  report.flaw = await firstFlaw(async () => {
    await checkSeals(path, new Signers(trusted), report);
    await judgeAgain(path, report);
  });
  report.flaw ??= report.flawsInStore[0] ?? null;
  return { ...report, ok: report.flaw === null };
}

/** Each line, and whether the line before names it as an entry with a flaw. */
async function* linesOf(path: string): AsyncGenerator<[ExportLine, flawed: boolean]> {
  let previous: ExportLine | undefined;
  for await (const read of readJsonLines(path, ExportLine)) {
    if (!previous && ("error" in read || read.value.type !== "export")) break;
    const line = "error" in read ? broken("export_altered", null, read.error.message) : read.value;
    yield [line, line.type === "entry" && previous?.type === "flaw" && previous.entry === line.id];
    previous = line;
  }
  if (!previous) throw new InputError(`${path}: not an export in JSON Lines, as "audit export" writes it`);
}

async function checkSeals(path: string, signers: Signers, report: ExportReport): Promise<void> {
  const digest = new LineDigest();
  let batch: Batch | undefined;
  let ended = false;
  for await (const [line, flawed] of linesOf(path)) {
    if (ended) broken("export_altered", null, "lines were added after the end of the export");
    if (line.type === "end") {
      if (!signedBy(line.key, digest.statement(), line.signature)) {
        broken("export_altered", null, "the export does not match its signature: a line was changed, moved or removed");
      }
      signers.note(line.key);
      ended = true;
      continue;
    }
    digest.add(line);
    if (line.type === "gap") report.gaps++;
    if (line.type === "batch") {
      batch = { ...line, leaves: Buffer.from(line.leaves, "base64") };
      checkIntact(batch);
      signers.note(batch.key);
    }
    if (line.type === "flaw" && report.flawsInStore.length < MAX_LISTED_FLAWS)
      report.flawsInStore.push({ kind: line.kind, entry: line.entry, message: line.message });
    if (line.type === "entry" && !flawed) checkEntry(line, batch, report);
  }
  if (!ended) broken("export_altered", null, "the export is cut short: its last line is missing");
  signers.check();
}

function checkEntry(entry: EntryLine, batch: Batch | undefined, report: ExportReport): void {
  if (!batch || !isSealedAs(entry, batch, batch.entryIds.indexOf(entry.id))) headAltered(entry);
  if (entry.payload !== null) {
    checkPayload(entry);
    checkRunId(entry.id, entry.runId, statedRunId(entry.kind, JSON.parse(entry.payload)));
  } else if (entry.payloadState === "expired" || entry.payloadState === "erased") report[entry.payloadState]++;
  else payloadRemoved(entry);
  report.sealed++;
}

async function judgeAgain(path: string, report: ExportReport): Promise<void> {
  const files = new Map<string, RuleFile[]>();
  const compiled = new Map<string, RuleSet>();
  const learnedSets = new Map<string | undefined, LearnedSet>();
  const outcomeOf = ({ verdict, silent, findings, rulesVersion }: Verdict): string =>
    canonicalJson([verdict, silent, findings, rulesVersion]);

  for await (const [line, flawed] of linesOf(path)) {
    if (line.type === "rules") files.set(line.version, line.files);
    if (line.type === "learned") learnedSets.set(line.version, JSON.parse(line.set));
    if (line.type !== "entry" || line.kind !== "verdict" || line.payload === null || flawed) continue;
    const { verdict: stored, evidence }: Judgement = JSON.parse(line.payload);
    const rules = compiled.get(stored.rulesVersion) ?? compileRules(files.get(stored.rulesVersion) ?? []);
    compiled.set(stored.rulesVersion, rules);
    if (rules.version !== stored.rulesVersion) {
      broken(
        "verdict_differs",
        line.id,
        `the export lacks the text of rules ${stored.rulesVersion}, or it was altered`,
      );
    }
    const { stock } = evidence;
    const learned = learnedSets.get(stock?.learned);
    const { verdict: written } = judge(evidence, rules);
    const fresh = stock ? addSuspicions(evidence, written, { rules, learned, off: stock.off }) : written;
    // What the written rules found must come out the same even so.
    const isSetErased = stock?.learned !== undefined && !learned;
    const sameButForSet =
      isSetErased &&
      outcomeOf(written) ===
        outcomeOf({ ...stored, findings: stored.findings.filter((finding) => !isSuspicion(finding)) });
    const sameBreaks = canonicalJson(fresh.brokenRules) === canonicalJson(stored.brokenRules);
    if (outcomeOf(asWordedThen(fresh, stored)) === outcomeOf(stored)) report.reproduced++;
    else if (fresh.judgeVersion !== stored.judgeVersion || !sameBreaks || sameButForSet) report.notReproduced++;
    else {
      const message = `entry ${line.id} says "${stored.verdict}", but its evidence gives "${fresh.verdict}" or other findings`;
      broken("verdict_differs", line.id, message);
    }
  }
}

/** The first judge did not say what a missing write was due. That addition is taken off, and nothing else. */
function asWordedThen(fresh: Verdict, stored: Verdict): Verdict {
  if (stored.judgeVersion !== "1") return fresh;
  const findings = fresh.findings.map((finding, at) => {
    const then = stored.findings[at];
    if (then?.kind !== "missing_effect" || !finding.message.startsWith(then.message)) return finding;
    if (!/^ (?:It|A row of .+?) should have /.test(finding.message.slice(then.message.length))) return finding;
    return { ...finding, message: then.message, expected: then.expected === undefined ? undefined : finding.expected };
  });
  return { ...fresh, findings };
}
