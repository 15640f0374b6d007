import type { Evidence, LookupRequest } from "../model/evidence.js";
import type { Verdict } from "../model/verdict.js";
import type { RuleSet } from "../rules/rule-set.js";

export interface Judged {
  verdict: Verdict;
  /** Lookups that the evidence lacks. Add them and judge again; until then the verdict cannot be a pass. */
  needs: LookupRequest[];
}

export function judge(_evidence: Evidence, _rules: RuleSet): Judged {
  throw new Error("the judge is not built yet");
}
