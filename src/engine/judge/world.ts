// The run as expressions see it.

import type { Json, Row } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import type { LookupRequest } from "../../model/evidence.js";
import { NotKnown, RuleError } from "../cel/halt.js";
import type { World } from "../cel/scope.js";
import type { Evaluation } from "./evaluation.js";
import type { Lookups } from "./lookups.js";
import { hasEffect, lastWriter, type NetChange, whyAbsent } from "./net-changes.js";
import { applyChanges, selectRows } from "./rows.js";

/** Steps, not time, so that a verdict does not depend on the machine. A million take about a tenth of a second. */
const STEPS_PER_CHECK = 1_000_000;
const STEPS_PER_RUN = 20_000_000;

/** Where a row, a change or a call comes from, and why it may lack a field. */
interface Origin {
  table?: string;
  change?: NetChange;
  call?: Call;
  why(field: string): string;
}

export class RunWorld implements World {
  /** The tables whose changes some expression has read. Undefined stands for all. */
  readonly tablesRead = new Set<string | undefined>();
  private readonly origins = new Map<Json, Origin>();
  private readonly views = new Map<Call | NetChange, Row>();
  private readonly changesByTable = new Map<string | undefined, Row[]>();
  private callViews: Row[] | undefined;
  private steps = 0;
  private stepLimit = 0;

  constructor(
    private readonly evaluation: Evaluation,
    readonly lookups: Lookups,
    private readonly pinnedNow: string | undefined,
  ) {}

  renewBudget(): void {
    this.stepLimit = Math.min(this.steps + STEPS_PER_CHECK, STEPS_PER_RUN);
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps <= this.stepLimit) return;
    if (this.stepLimit === STEPS_PER_RUN) throw new NotKnown("the run is too large for the rules");
    throw new RuleError(`it took more than ${STEPS_PER_CHECK} steps`);
  }

  originOf(value: Json): Origin | undefined {
    return this.origins.get(value);
  }

  absent(object: Row, field: string): null {
    const origin = this.origins.get(object);
    if (origin) throw new NotKnown(origin.why(field));
    return null;
  }

  lookup(request: LookupRequest): Row[] {
    return this.rowsOf(request.table, this.lookups.rows(request));
  }

  lookupAtCall({ table, where }: Omit<LookupRequest, "at">, callId: string): Row[] {
    const { calls, changes } = this.evaluation.evidence;
    const start = this.lookups.rows({ table, where, at: "start" });
    const earlier = new Set<string | null>(
      calls
        .slice(
          0,
          calls.findIndex(({ id }) => id === callId),
        )
        .map(({ id }) => id),
    );
    const made = changes.filter((change) => change.table === table && earlier.has(change.call));
    this.spend(calls.length + changes.length + made.length * (start.length + made.length));
    return this.rowsOf(table, selectRows(applyChanges(start, table, made), where));
  }

  private rowsOf(table: string, rows: Row[]): Row[] {
    const origin = { table, why: (column: string) => whyAbsent({ table, contested: [] }, column) };
    this.spend(rows.length);
    for (const row of rows) if (!this.origins.has(row)) this.origins.set(row, origin);
    return rows;
  }

  changes(table?: string): Row[] {
    this.tablesRead.add(table);
    const known = this.changesByTable.get(table);
    if (known) return known;
    const { coverage, net, tables } = this.evaluation;
    this.needWholeRun(coverage.doubtOfRun(table));
    const wanted = (name: string): boolean => (table === undefined ? !tables.ignoresTable(name) : name === table);
    const views = [...net.values()]
      .filter((change) => wanted(change.table) && hasEffect(change))
      .map((change) => this.viewChange(change));
    this.changesByTable.set(table, views);
    return views;
  }

  calls(): Row[] {
    this.needWholeRun(this.evaluation.coverage.callsMissing);
    this.callViews ??= this.evaluation.evidence.calls.map((call) => this.viewCall(call));
    return this.callViews;
  }

  private needWholeRun(doubt: string | undefined): void {
    if (this.evaluation.evidence.run.ending === "open") throw new NotKnown("the run is still open");
    if (doubt) throw new NotKnown(doubt);
  }

  run(): Row {
    const { id, agent, agentVersion = null, reply, failed, startMs } = this.evaluation.evidence.run;
    const view = {
      id,
      agent,
      agentVersion,
      failed,
      startedAt: timeOf(startMs),
      ...(reply === undefined ? {} : { reply }),
    };
    this.origins.set(view, { why: () => "no span carries the agent's reply" });
    return view;
  }

  now(): string {
    const { startMs, endMs } = this.evaluation.evidence.run;
    if (!this.pinnedNow && startMs === 0) throw new NotKnown("a recorded run has no time, so the rules must pin `now`");
    return this.pinnedNow ?? timeOf(endMs);
  }

  viewChange(change: NetChange): Row {
    const known = this.views.get(change);
    if (known) return known;
    const { table, op, key, changed } = change;
    // Copies, since one image can be part of both a call's change and the run's.
    const [before, after] = [change.before && { ...change.before }, change.after && { ...change.after }];
    const tool = this.evaluation.calls.get(lastWriter(change) ?? "")?.tool;
    const view: Row = {
      table: this.evaluation.tables.shortName(table),
      op,
      key,
      before,
      after,
      row: after ?? before,
      changed,
    };
    if (tool) view.tool = tool;
    const why = (column: string): string => whyAbsent(change, column);
    for (const image of [before, after]) if (image) this.origins.set(image, { table, change, why });
    this.origins.set(view, { table, change, why: (field) => `the ${field} of a write to ${table} is not known` });
    this.views.set(change, view);
    return view;
  }

  /** With no call, a stand-in of which nothing is known. */
  viewCall(call: Call | undefined): Row {
    const known = call && this.views.get(call);
    if (known) return known;
    const view: Row = {};
    if (!call) {
      this.origins.set(view, { why: () => "a write has no call" });
      return view;
    }
    const { id, tool, ok, args, result, error = null, hidden } = call;
    Object.assign(view, { id, tool, ok, error, startedAt: timeOf(call.startMs), endedAt: timeOf(call.endMs) });
    if (args !== undefined) view.args = args;
    if (result !== undefined || !ok) view.result = result ?? null;
    const unseen = this.evaluation.coverage.doubtOfWrites(call);
    if (!unseen)
      view.changes = this.evaluation
        .netOfCall(call)
        .filter(hasEffect)
        .map((change) => this.viewChange(change));
    const why = (field: string): string => {
      if (field === "changes" && unseen) return unseen;
      const cause = (field === "args" ? hidden?.args : hidden?.result) ?? "no span carries it";
      return `the ${field === "args" ? "arguments" : field} of ${tool} cannot be seen (${cause})`;
    };
    this.origins.set(view, { call, why });
    this.views.set(call, view);
    return view;
  }
}

function timeOf(ms: number): string {
  return new Date(ms).toISOString();
}
