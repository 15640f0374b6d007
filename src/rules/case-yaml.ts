import { Document, visit } from "yaml";
import type { Judgement } from "../model/verdict.js";

/** A stored run as a *.test.yaml file, which holds once the rules give the verdict that a reviewer says is right. */
export function caseYaml({ evidence }: Judgement, rightVerdict: "pass" | "fail", name?: string): string {
  const testCase = { name: name ?? `run ${evidence.run.id} should ${rightVerdict}`, verdict: rightVerdict, evidence };
  const advice = "# Save this beside the rules as NAME.test.yaml. It holds real data: read it before you commit it.\n";
  const document = new Document({ cases: [testCase] }, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      // Unquoted, this key would be read as a merge.
      if (node.value === "<<") node.type = "QUOTE_DOUBLE";
    },
  });
  return advice + document.toString({ lineWidth: 0 });
}
