import { stringify } from "yaml";
import type { Judgement } from "../model/verdict.js";

/** A stored run as a *.test.yaml file, which holds once the rules give the verdict that a reviewer says is right. */
export function caseYaml({ evidence }: Judgement, rightVerdict: "pass" | "fail", name?: string): string {
  const testCase = { name: name ?? `run ${evidence.run.id} should ${rightVerdict}`, verdict: rightVerdict, evidence };
  const advice = "# Save this beside the rules as NAME.test.yaml. It holds real data: read it before you commit it.\n";
  return advice + stringify({ cases: [testCase] }, { aliasDuplicateObjects: false, lineWidth: 0, merge: true });
}
