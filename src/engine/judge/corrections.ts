import type { Call } from "../../model/call.js";
import type { Finding } from "../../model/verdict.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";

/** Tells which wrong writes the same run put right: a later call's contract vouches for the same columns. */
export class Corrections {
  /** By row id, then column or path: the place of the last call that was seen to leave it right. */
  private readonly vouched = new Map<string, Map<string, number>>();
  private readonly candidates: { finding: Finding; place: number; row: NetChange; columns: string[] }[] = [];
  private readonly places: Map<Call, number>;
  private readonly unjudged = new Set<Call>();

  constructor(private readonly evaluation: Evaluation) {
    this.places = new Map(evaluation.evidence.calls.map((call, place) => [call, place]));
  }

  vouch(call: Call, row: NetChange, column: string): void {
    const columns = this.vouched.get(row.id) ?? new Map<string, number>();
    this.vouched.set(row.id, columns.set(column, Math.max(this.places.get(call) ?? 0, columns.get(column) ?? 0)));
  }

  correctable(finding: Finding, call: Call, row: NetChange, columns: string[]): void {
    this.candidates.push({ finding, place: this.places.get(call) ?? 0, row, columns });
  }

  /** The steps ran out before this call's contract could vouch for anything. */
  unsure(call: Call): void {
    this.unjudged.add(call);
  }

  markCorrected(): void {
    const { net, report } = this.evaluation;
    const rewritten = new Map<string, number>();
    for (const call of this.unjudged)
      for (const { id } of this.evaluation.netOfCall(call))
        rewritten.set(id, Math.max(this.places.get(call) ?? 0, rewritten.get(id) ?? 0));
    const unsettled = new Set<Finding>();
    for (const { finding, place, row, columns } of this.candidates) {
      const vouched = this.vouched.get(row.id);
      const isLater = (name: string): boolean => (vouched?.get(name) ?? -1) > place;
      const gone =
        finding.kind !== "missing_effect" && (net.get(row.id)?.op ?? "delete") === "delete" && row.op !== "delete";
      const wholeColumn = finding.path !== undefined && isLater(finding.column ?? "");
      if (gone || wholeColumn || (columns.length > 0 && columns.every(isLater))) finding.mended = true;
      else if ((rewritten.get(row.id) ?? -1) > place) unsettled.add(finding);
    }
    if (unsettled.size > 0) report.withdraw(unsettled, "a later call may have put a row right, and the steps ran out");
  }
}
