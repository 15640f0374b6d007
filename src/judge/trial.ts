import type { Call } from "../model/call.js";
import type { RunChange } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";
import { foldChanges, hasEffect, type NetChange } from "./net-changes.js";
import { Report } from "./report.js";
import { Sight } from "./sight.js";

/** One run while it is judged: its evidence, arranged for the rules, and their report. */
export class Trial {
  readonly report: Report;
  readonly sight: Sight;
  readonly changes: RunChange[];
  /** The run's net changes, by row id. */
  readonly net: Map<string, NetChange>;
  private readonly byCall = new Map<string | null, RunChange[]>();
  private readonly netByCall = new Map<Call, NetChange[]>();

  constructor(readonly evidence: Evidence) {
    this.report = new Report(new Map(evidence.calls.map((call) => [call.id, call])));
    this.sight = new Sight(evidence, (call) => this.isReadOnly(call));
    this.changes = evidence.changes;
    this.net = new Map(foldChanges(this.changes).map((change) => [change.id, change]));
    for (const change of this.changes) {
      if (!this.byCall.get(change.call)?.push(change)) this.byCall.set(change.call, [change]);
    }
  }

  isReadOnly(call: Call): boolean {
    return call.readOnly === true;
  }

  netOfCall(call: Call): NetChange[] {
    const net = this.netByCall.get(call) ?? foldChanges(this.byCall.get(call.id) ?? []);
    this.netByCall.set(call, net);
    return net;
  }

  /** Whether the run's end shows no trace of one call's change. */
  wasUndone(change: NetChange): boolean {
    const net = this.net.get(change.id);
    if (!net || !hasEffect(net)) return true;
    return change.op === "update" && net.op === "update" && !change.changed.some((name) => net.changed.includes(name));
  }
}
