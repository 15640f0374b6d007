// What the judge did, step by step. Only `explain` keeps one.
import type { Json } from "../../lib/json.js";
import type { Finding } from "../../model/verdict.js";
import type { Frame } from "../cel/scope.js";
import type { RuleLabel } from "../rules/labels.js";
import { plain } from "../values/typed.js";

export interface Comparison {
  table: string | null;
  column: string;
  actual: Json;
  expected: Json;
}

/** One rule, held to one subject. */
export interface Step {
  rule: string;
  /** Absent while a policy's subjects are sought. */
  frame?: Frame;
  /** The place of a contract's case that held, from 0. */
  chosen?: number;
  /** Why the rule did not apply. */
  skipped?: string;
  findings: Finding[];
  doubts: string[];
  comparisons: Comparison[];
}

export class Trace {
  readonly steps: Step[] = [];
  private current: Step | undefined;

  begin(rule: RuleLabel, frame?: Frame): void {
    this.current = { rule: rule.id, frame, findings: [], doubts: [], comparisons: [] };
  }

  chose(place: number, frame: Frame): void {
    if (this.current) Object.assign(this.current, { chosen: place, frame });
  }

  found(finding: Finding): void {
    this.current?.findings.push(finding);
  }

  doubted(why: string): void {
    this.current?.doubts.push(why);
  }

  compared(table: string | undefined, column: string, actual: Json, expected: Json): void {
    this.current?.comparisons.push({ table: table ?? null, column, actual: plain(actual), expected: plain(expected) });
  }

  end(skipped?: string): void {
    if (this.current) this.steps.push({ ...this.current, skipped });
    this.current = undefined;
  }

  /** What stops a policy stops each of its checks. If nothing did, they take steps of their own. */
  endPolicy(checks: { rule: RuleLabel }[], skipped?: string): void {
    const step = this.current;
    if (step && (skipped || step.doubts.length > 0))
      for (const { rule } of checks) this.steps.push({ ...step, rule: rule.id, skipped });
    this.current = undefined;
  }
}
