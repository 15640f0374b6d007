import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import type { RunChange } from "../../model/change.js";
import type { Evidence } from "../../model/evidence.js";
import { identical } from "../cel/equality.js";
import { Frame } from "../cel/scope.js";
import type { RuleLabel } from "../rules/labels.js";
import type { AgentRules, RuleSet } from "../rules/rule-set.js";
import type { Tables } from "../rules/tables.js";
import { RunCoverage } from "./coverage.js";
import { type Answer, Lookups } from "./lookups.js";
import { cell, foldChanges, hasEffect, type NetChange } from "./net-changes.js";
import { Report } from "./report.js";
import type { Trace } from "./trace.js";
import { RunWorld } from "./world.js";

/** One run while it is judged: its evidence, arranged for the rules, and their report. */
export class Evaluation {
  readonly rules: AgentRules;
  readonly tables: Tables;
  readonly calls: Map<string, Call>;
  /** The run's net changes, by row id. */
  readonly net: Map<string, NetChange>;
  readonly report: Report;
  readonly coverage: RunCoverage;
  readonly world: RunWorld;
  /** Holds the values that all rules share. */
  readonly frame: Frame;
  /** Its calls and changes were over the limits, and are left out. */
  tooLarge = false;
  private readonly byCall: Map<string | null, RunChange[]>;
  private readonly netByCall = new Map<Call, NetChange[]>();

  constructor(
    readonly evidence: Evidence,
    { program }: RuleSet,
    answer?: Answer,
    readonly trace?: Trace,
  ) {
    this.rules = program.forAgent(evidence.run.agent);
    this.tables = program.tables;
    this.calls = new Map(evidence.calls.map((call) => [call.id, call]));
    this.net = new Map(foldChanges(evidence.changes).map((change) => [change.id, change]));
    this.report = new Report(this.calls, trace);
    this.coverage = new RunCoverage(evidence, (call) => this.isReadOnly(call) || this.promisesNoWrite(call));
    this.world = new RunWorld(this, new Lookups(evidence.lookups, answer), program.now);
    this.frame = new Frame(this.world, program.scope);
    this.byCall = groupBy(evidence.changes, ({ call }) => call);
  }

  /** Does one piece of a rule's work, on a budget of its own. Gives undefined, and records why, if that fails. */
  attempt<T>(rule: RuleLabel, work: () => T): T | undefined {
    this.world.renewBudget();
    return this.report.attempt(rule, work);
  }

  isReadOnly(call: Call): boolean {
    return call.readOnly === true || this.rules.readOnly.has(call.tool);
  }

  private promisesNoWrite(call: Call): boolean {
    return (
      this.rules.contracts.get(call.tool)?.some(({ rule, promisesWrites }) => !rule.shadow && !promisesWrites) === true
    );
  }

  netOfCall(call: Call): NetChange[] {
    const net = this.netByCall.get(call) ?? foldChanges(this.byCall.get(call.id) ?? []);
    this.netByCall.set(call, net);
    return net;
  }

  /** The columns that an update changed, less those that the rules ignore and lists that were only reordered. */
  alteredColumns({ table, changed, before, after }: NetChange): string[] {
    const reordered = (column: string): boolean => {
      const lists = [cell(before, column), cell(after, column)];
      const [old, next] = lists.map((list) =>
        Array.isArray(list) ? list.map((item) => JSON.stringify(item)).sort() : list,
      );
      return this.tables.isUnordered(table, column) && identical(old, next);
    };
    return changed.filter((column) => !this.tables.ignores(table, column) && !reordered(column));
  }

  /** Whether some rule should account for a change. */
  matters(change: NetChange): boolean {
    return (
      !this.tables.ignoresTable(change.table) && (change.op !== "update" || this.alteredColumns(change).length > 0)
    );
  }

  /** Whether the run's end shows no trace of one call's change, or of these columns of it. */
  wasUndone(change: NetChange, columns = this.alteredColumns(change)): boolean {
    const net = this.net.get(change.id);
    if (!net || !hasEffect(net)) return true;
    if (change.op !== "update" || net.op === "insert") return false;
    return net.op === "delete" || !columns.some((column) => net.changed.includes(column));
  }
}
