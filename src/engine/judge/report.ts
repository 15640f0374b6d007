import { messageOf } from "../../lib/errors.js";
import type { Call } from "../../model/call.js";
import type { Finding, Verdict } from "../../model/verdict.js";
import { NotKnown } from "../cel/halt.js";
import type { RuleLabel } from "../rules/labels.js";
import type { Trace } from "./trace.js";

export type Breach = Pick<Finding, "kind" | "message"> &
  Partial<Pick<Finding, "call" | "table" | "key" | "column" | "expected" | "actual">>;

/** What the rules have said of one run so far. */
export class Report {
  readonly findings: Finding[] = [];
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
    const { kind, message, call = null, table = null, key = null, column = null, expected, actual } = breach;
    const tool = (call !== null && this.calls.get(call)?.tool) || null;
    const finding: Finding = { kind, rule: rule.id, severity: rule.severity, message, call, tool, table, key, column };
    if (expected !== undefined) finding.expected = expected;
    if (actual !== undefined) finding.actual = actual;
    if (rule.runbook) finding.runbook = rule.runbook;
    if (rule.shadow) finding.shadow = true;
    this.findings.push(finding);
    this.appliedRules.add(rule.id);
    this.trace?.found(finding);
    return finding;
  }

  /** A shadow rule has no say in the verdict, so its doubts are only notes. */
  doubt(rule: RuleLabel, why: string): void {
    this.trace?.doubted(why);
    (rule.shadow ? this.notes : this.reasons).add(`${rule.id} cannot be judged: ${why}.`);
  }

  /** Gives undefined, and records why, when the work meets something not known or breaks. */
  attempt<T>(rule: RuleLabel, work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof NotKnown) && !this.broken.has(rule.id)) this.broken.set(rule.id, messageOf(error));
      this.doubt(rule, error instanceof NotKnown ? error.why : `the rule broke: ${messageOf(error)}`);
      return undefined;
    }
  }
}
