import type { Call } from "../../model/call.js";
import type { Finding } from "../../model/verdict.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";

/** Tells which wrong writes the same run put right: a later call's contract vouches for the same columns. */
export class Corrections {
  /** By row id, then column: the place of the last call that was seen to leave it right. */
  private readonly vouched = new Map<string, Map<string, number>>();
  private readonly candidates: { finding: Finding; place: number; row: NetChange; columns: string[] }[] = [];
  private readonly places: Map<Call, number>;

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

  markCorrected(): void {
    for (const { finding, place, row, columns } of this.candidates) {
      const vouched = this.vouched.get(row.id);
      const gone =
        finding.kind !== "missing_effect" &&
        (this.evaluation.net.get(row.id)?.op ?? "delete") === "delete" &&
        row.op !== "delete";
      if (gone || (columns.length > 0 && columns.every((column) => (vouched?.get(column) ?? -1) > place)))
        finding.mended = true;
    }
  }
}
