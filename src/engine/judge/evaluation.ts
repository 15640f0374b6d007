import { groupBy } from "../../lib/group.js";
import type { Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import type { RunChange } from "../../model/change.js";
import type { Evidence } from "../../model/evidence.js";
import { identical } from "../cel/equality.js";
import { Frame } from "../cel/scope.js";
import type { RuleLabel } from "../rules/labels.js";
import type { AgentRules, RuleSet } from "../rules/rule-set.js";
import type { Tables } from "../rules/tables.js";
import { haltedCalls, isWaiting } from "./call-state.js";
import { RunCoverage } from "./coverage.js";
import { Drift } from "./drift.js";
import type { UnmetCheck } from "./due-values.js";
import { type Answer, Lookups } from "./lookups.js";
import type { MissingWrite } from "./missing-write.js";
import { cell, foldChanges, hasEffect, type NetChange } from "./net-changes.js";
import { differences } from "./places.js";
import { Report } from "./report.js";
import { RowSearch } from "./row-search.js";
import type { Trace } from "./trace.js";
import { RunWorld } from "./world.js";

/** One run while it is judged: its evidence, arranged for the rules, and their report. */
export class Evaluation {
  readonly rules: AgentRules;
  readonly tables: Tables;
  readonly calls: Map<string, Call>;
  readonly report: Report;
  readonly coverage: RunCoverage;
  readonly drift: Drift;
  readonly missingWrites: MissingWrite[] = [];
  readonly unmetChecks: UnmetCheck[] = [];
  readonly world: RunWorld;
  /** Holds the values that all rules share. */
  readonly frame: Frame;
  /** Its calls and changes were over the limits, and are left out. */
  tooLarge = false;
  /** At the gate, the call whose changes are not yet committed. */
  gated: Call | undefined;
  /** At the gate, the run began in another process. */
  resumed = false;
  private netById: Map<string, NetChange> | undefined;
  private netSearches: Map<string, RowSearch> | undefined;
  private halted: Call[] | undefined;
  private readonly byCall: Map<string | null, RunChange[]>;
  private readonly netByCall = new Map<Call, NetChange[]>();

  constructor(
    readonly evidence: Evidence,
    ruleSet: RuleSet,
    answer?: Answer,
    readonly trace?: Trace,
  ) {
    const { program } = ruleSet;
    this.rules = program.forAgent(evidence.run.agent);
    this.tables = program.tables;
    this.calls = new Map(evidence.calls.map((call) => [call.id, call]));
    this.report = new Report(this.calls, trace);
    this.drift = new Drift(evidence, ruleSet);
    this.coverage = new RunCoverage(evidence, (call) => this.isReadOnly(call) || this.promisesNoWrite(call));
    this.world = new RunWorld(this, new Lookups(evidence.lookups, answer, evidence.columns), program.now);
    this.frame = new Frame(this.world, program.scope);
    this.byCall = groupBy(evidence.changes, ({ call }) => call);
  }

  /** The run's net changes, by row id. */
  get net(): Map<string, NetChange> {
    const { changes, columns } = this.evidence;
    this.netById ??= new Map(foldChanges(changes, columns).map((change) => [change.id, change]));
    return this.netById;
  }

  /** Does one piece of a rule's work, on a budget of its own. Gives undefined, and records why, if that fails. */
  attempt<T>(rule: RuleLabel, work: () => T): T | undefined {
    this.world.renewBudget();
    return this.report.attempt(rule, work);
  }

  /** Does work that the verdict does not rest on. Gives undefined if that fails. */
  tentatively<T>(work: () => T): T | undefined {
    this.world.renewBudget();
    try {
      return work();
    } catch {
      return undefined;
    }
  }

  /** Whether the latest piece of work used up its budget. */
  isOutOfSteps(): boolean {
    try {
      this.world.spend(0);
      return false;
    } catch {
      return true;
    }
  }

  /** Why a write to this table, or to any, may be missing through no fault of the run's. */
  whyHalted(table?: string): string | undefined {
    this.halted ??= [
      ...new Map(haltedCalls(this.evidence.calls).map((call) => [`${isWaiting(call)} ${call.tool}`, call])).values(),
    ];
    const mayWrite = ({ tool }: Call): boolean =>
      this.rules.contracts.get(tool)?.some(({ tables }) => tables.has(table) || tables.has(undefined)) ?? true;
    // Anything may follow a pause. A call that the gate stopped excuses only what it would have written.
    const call = this.halted.find((halted) => isWaiting(halted) || table === undefined || mayWrite(halted));
    return (
      call && `${call.tool} ${isWaiting(call) ? "was paused, and has not been resumed" : "was stopped by the gate"}`
    );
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
    const net = this.netByCall.get(call) ?? foldChanges(this.byCall.get(call.id) ?? [], this.evidence.columns);
    this.netByCall.set(call, net);
    return net;
  }

  /** What some tries did, taken together. */
  netOfCalls(calls: Call[]): NetChange[] {
    return foldChanges(
      calls.flatMap(({ id }) => this.byCall.get(id) ?? []),
      this.evidence.columns,
    );
  }

  /** The run's net changes to one table. */
  searchNet(table: string): RowSearch {
    this.netSearches ??= new Map(
      [...groupBy(this.net.values(), (net) => net.table)].map(([name, rows]) => [
        name,
        new RowSearch(this, name, rows),
      ]),
    );
    return this.netSearches.get(table) ?? new RowSearch(this, table, []);
  }

  /** The columns that an update changed, less those that the rules ignore and lists that were only reordered. */
  alteredColumns({ table, changed, before, after }: NetChange): string[] {
    if (changed.length === 0) return [];
    const { ignore, unordered } = this.tables.factsOf(table);
    const sorted = (list: Json | undefined) =>
      Array.isArray(list) ? list.map((item) => JSON.stringify(item)).sort() : list;
    return changed.filter((column) => {
      const [old, next] = [cell(before, column), cell(after, column)];
      if (ignore.has(column) || (unordered.has(column) && identical(sorted(old), sorted(next)))) return false;
      if (old === undefined || next === undefined || !ignore.reachesInto(column)) return true;
      return differences({ column, steps: [] }, old, next, identical).some((place) => !ignore.covers(place));
    });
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
