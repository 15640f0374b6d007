import { messageOf } from "../../lib/errors.js";
import type { Call } from "../../model/call.js";
import type { Finding, Verdict } from "../../model/verdict.js";
import { NotKnown } from "../cel/halt.js";
import type { RuleLabel } from "../rules/labels.js";
import { plain } from "../values/typed.js";
import type { Trace } from "./trace.js";

export type Breach = Pick<Finding, "kind" | "message"> &
  Partial<Pick<Finding, "call" | "table" | "key" | "column" | "path" | "expected" | "actual">>;

const UNJUDGED = " cannot be judged: ";

/** Why some of these rules could not be judged, of those that have no finding. Their silence says nothing. */
export function doubtsOf({ findings, reasons, notes }: Verdict, rules: string[]): string[] {
  const silent = rules.filter((rule) => !findings.some((finding) => finding.rule === rule));
  return [...reasons, ...notes].filter((sentence) => silent.some((rule) => sentence.startsWith(rule + UNJUDGED)));
}

/** What the rules have said of one run so far. */
export class Report {
  findings: Finding[] = [];
  /** The findings that no later call could mend. */
  readonly lasting = new Set<Finding>();
  /** The rule of each finding, and of each sentence that `doubt` has added. */
  readonly labels = new Map<Finding | string, RuleLabel>();
  readonly reasons = new Set<string>();
  readonly notes = new Set<string>();
  readonly checkedCalls = new Set<string>();
  readonly checkedTables = new Set<string>();
  /** The ids of the rules that had something to say of this run, shadow ones too. */
  readonly appliedRules = new Set<string>();
  /** A rule that could fail the run has been applied to it. */
  applied = false;
  checkedEveryWrite = false;
  recheckAtMs: number | undefined;
  private readonly broken = new Map<string, string>();

  constructor(
    private readonly calls: ReadonlyMap<string, Call>,
    private readonly trace?: Trace,
  ) {}

  get brokenRules(): Verdict["brokenRules"] {
    return [...this.broken].map(([rule, error]) => ({ rule, error }));
  }

  find(rule: RuleLabel, breach: Breach): Finding {
    const { kind, message, call = null, table = null, column = null } = breach;
    const [key, expected, actual] = [plain(breach.key ?? null), plain(breach.expected), plain(breach.actual)];
    const tool = (call !== null && this.calls.get(call)?.tool) || null;
    const finding: Finding = { kind, rule: rule.id, severity: rule.severity, message, call, tool, table, key, column };
    if (breach.path !== undefined) finding.path = breach.path;
    if (expected !== undefined) finding.expected = expected;
    if (actual !== undefined) finding.actual = actual;
    if (rule.runbook) finding.runbook = rule.runbook;
    if (rule.shadow) finding.shadow = true;
    this.findings.push(finding);
    this.labels.set(finding, rule);
    this.appliedRules.add(rule.id);
    this.trace?.found(finding);
    return finding;
  }

  /** A shadow rule has no say in the verdict, so its doubts are only notes. */
  doubt(rule: RuleLabel, why: string): void {
    this.trace?.doubted(why);
    const sentence = `${rule.id}${UNJUDGED}${why}.`;
    (rule.shadow ? this.notes : this.reasons).add(sentence);
    this.labels.set(sentence, rule);
  }

  /** The rule is at fault, and stays so until someone edits it. */
  breaks(rule: RuleLabel, error: string): void {
    if (!this.broken.has(rule.id)) this.broken.set(rule.id, error);
    this.doubt(rule, `the rule broke: ${error}`);
  }

  /** Turns findings into doubts. */
  withdraw(findings: Set<Finding>, why: string): void {
    for (const finding of findings) this.doubt(this.labels.get(finding) as RuleLabel, why);
    this.findings = this.findings.filter((finding) => !findings.has(finding));
  }

  /** Gives undefined, and records why, when the work meets something not known or breaks. */
  attempt<T>(rule: RuleLabel, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (error instanceof NotKnown) this.doubt(rule, error.why);
      else this.breaks(rule, messageOf(error));
      return undefined;
    }
  }
}
