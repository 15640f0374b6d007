// A stored run as a *.test.yaml file.
import { Document, visit } from "yaml";
import { groupBy } from "../lib/group.js";
import { canonicalJson } from "../lib/json.js";
import type { Evidence } from "../model/evidence.js";
import { isSuspicion } from "../model/suspect.js";
import { type Finding, failsRun, type Judgement, type Outcome } from "../model/verdict.js";
import type { Case } from "./case-format.js";

/** With more findings than this, a rule's are named without their rows. */
const MAX_KEYED = 10;
const ADVICE = "# Save this beside the rules as NAME.test.yaml. It holds real data: read it before you commit it.\n";

export type Demands = Pick<Case, "name" | "verdict" | "only" | "findings">;

/** What must come of a run for the rules to agree with its review. `judgement` is the revision that was reviewed. */
export function demandsOfReview({ verdict, evidence }: Judgement, isFalseAlarm: boolean, isSpotCheck = false): Demands {
  const run = `run ${evidence.run.id}`;
  const flagged = flaggedIn(verdict.findings);
  const only = [...new Set(flagged.map(({ rule }) => rule))];
  const hasSay = flagged.some(failsRun);
  if (isFalseAlarm) {
    const right = hasSay || only.length === 0 ? bestOutcome(verdict, evidence) : undefined;
    return { name: `${run} should pass`, verdict: right, only: only.length > 0 ? only : undefined, findings: [] };
  }
  // A warning is not what the reviewer confirmed if something else brought the run before them.
  const hadOtherCause = isSpotCheck || verdict.verdict === "inconclusive" || verdict.findings.some(isSuspicion);
  const isCaught = hasSay || flagged.some(({ shadow }) => shadow) || !hadOtherCause;
  if (only.length === 0 || !isCaught) return { name: `${run} should fail`, verdict: "fail" };
  const demands = demandsOfFindings(run, only, flagged);
  // With no verdict, the case of a rule on trial goes on holding once that rule has a say.
  return hasSay ? { ...demands, name: `${run} should fail`, verdict: "fail" } : demands;
}

/** Holds these rules, and no others, to these findings. */
export function demandsOfFindings(run: string, only: string[], findings: Finding[]): Demands {
  const byRule = groupBy(findings, ({ rule }) => rule);
  const named = findings.map(({ rule, kind, table, key, column, mended }) => ({
    ...{ rule, kind },
    ...(table !== null && { table }),
    ...(key !== null && (byRule.get(rule)?.length ?? 0) <= MAX_KEYED && { key }),
    ...(column !== null && { column }),
    ...(mended && { mended }),
  }));
  return {
    name:
      findings.length > 0 ? `${run} breaks ${[...byRule.keys()].join(" and ")}` : `${run} keeps ${only.join(" and ")}`,
    only,
    findings: [...new Map(named.map((finding) => [canonicalJson(finding), finding])).values()],
  };
}

/** The findings that a review is about: of written and built-in rules, less mere remarks where there is more. */
function flaggedIn(findings: Finding[]): Finding[] {
  const written = findings.filter((finding) => !isSuspicion(finding));
  const isRemark = ({ rule, severity, mended }: Finding): boolean =>
    mended === true || (severity === "warning" && rule.startsWith("builtin."));
  const rules = new Set(written.filter((finding) => !isRemark(finding)).map(({ rule }) => rule));
  if (rules.size === 0 && written.length === findings.length) return written;
  return written.filter(({ rule }) => rules.has(rule));
}

/** Mending a rule cannot fill a gap in the evidence, nor check what no rule is about. */
function bestOutcome({ verdict, uncheckedCalls, reasons }: Judgement["verdict"], evidence: Evidence): Case["verdict"] {
  const hasGap = evidence.coverage.gaps.length > 0 || (evidence.run.missingCalls ?? []).length > 0;
  const others: Outcome[] = [
    ...(verdict === "unchecked" || uncheckedCalls.length > 0 ? (["unchecked"] as const) : []),
    ...(hasGap || (verdict === "fail" && reasons.length > 0) ? (["inconclusive"] as const) : []),
    ...(evidence.run.ending === "open" ? (["pending"] as const) : []),
  ];
  return others.length > 0 ? ["pass", ...others] : "pass";
}

export function caseYaml({ name, verdict, only, findings }: Demands, evidence: Evidence): string {
  const testCase = { name, verdict, only, findings, evidence };
  const document = new Document({ cases: [testCase] }, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      // Unquoted, this key would be read as a merge.
      if (node.value === "<<") node.type = "QUOTE_DOUBLE";
    },
  });
  return ADVICE + document.toString({ lineWidth: 0 });
}
