import type { Call } from "../model/call.js";
import type { Finding } from "../model/verdict.js";
import type { NetChange } from "./net-changes.js";
import type { Trial } from "./trial.js";

/** Tells which wrong writes the same run put right: a later call's contract vouches for the same columns. */
export class Mending {
  /** By row id, then column: the place of the last call that was seen to leave it right. */
  private readonly vouched = new Map<string, Map<string, number>>();
  private readonly suspects: { finding: Finding; place: number; row: NetChange; columns: string[] }[] = [];
  private readonly places: Map<Call, number>;

  constructor(private readonly trial: Trial) {
    this.places = new Map(trial.evidence.calls.map((call, place) => [call, place]));
  }

  vouch(call: Call, row: NetChange, column: string): void {
    const columns = this.vouched.get(row.id) ?? new Map<string, number>();
    this.vouched.set(row.id, columns.set(column, Math.max(this.places.get(call) ?? 0, columns.get(column) ?? 0)));
  }

  suspect(finding: Finding, call: Call, row: NetChange, columns: string[]): void {
    this.suspects.push({ finding, place: this.places.get(call) ?? 0, row, columns });
  }

  markMended(): void {
    for (const { finding, place, row, columns } of this.suspects) {
      const vouched = this.vouched.get(row.id);
      const gone =
        finding.kind !== "missing_effect" &&
        (this.trial.net.get(row.id)?.op ?? "delete") === "delete" &&
        row.op !== "delete";
      if (gone || (columns.length > 0 && columns.every((column) => (vouched?.get(column) ?? -1) > place)))
        finding.mended = true;
    }
  }
}
