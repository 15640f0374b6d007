// The run as expressions see it.

import type { Json, Row } from "../../lib/json.js";
import { didYouMean } from "../../lib/yaml.js";
import type { Call } from "../../model/call.js";
import type { Op } from "../../model/change.js";
import type { ColumnType } from "../../model/column-type.js";
import type { LookupRequest } from "../../model/evidence.js";
import { FatalRuleError, NotKnown } from "../cel/halt.js";
import type { RunScope } from "../cel/run-names.js";
import type { World } from "../cel/scope.js";
import { microsOf } from "../cel/time.js";
import { INSTANT } from "../values/kinds.js";
import { castable, type TableTypes, typedRow, typeIn, withKind } from "../values/typed.js";
import { CallTimeRows } from "./call-time-rows.js";
import type { Evaluation } from "./evaluation.js";
import type { Lookups } from "./lookups.js";
import { hasEffect, lastWriter, type NetChange, whyAbsent } from "./net-changes.js";
import { Typos } from "./typos.js";

/** Steps, not time, so that a verdict does not depend on the machine. A million take about a tenth of a second. */
const STEPS_PER_CHECK = 1_000_000;
const STEPS_PER_RUN = 20_000_000;

/** Where a row, a change or a call comes from, and why it may lack a field. */
interface Origin {
  table?: string;
  change?: NetChange;
  call?: Call;
  isRow?: boolean;
  why(field: string): string;
}

export class RunWorld implements World {
  /** The tables whose changes some expression has read. Undefined stands for all. */
  readonly tablesRead = new Set<string | undefined>();
  private readonly origins = new Map<Json, Origin>();
  private readonly views = new Map<Call | NetChange, Row>();
  private readonly changesByTable = new Map<string | undefined, Row[]>();
  private readonly rowViews = new Map<Row, Row>();
  private readonly callTimeRows = new Map<string, CallTimeRows>();
  private readonly places: Map<string | null, number>;
  private readonly typos: Typos;
  private messageViews: Row[] | undefined;
  private callViews: Row[] | undefined;
  private steps = 0;
  private stepLimit = 0;

  constructor(
    private readonly evaluation: Evaluation,
    readonly lookups: Lookups,
    private readonly pinnedNow: string | undefined,
  ) {
    this.places = new Map(evaluation.evidence.calls.map(({ id }, place) => [id, place]));
    this.typos = new Typos(evaluation.evidence, () => evaluation.frame.scope as RunScope);
  }

  renewBudget(): void {
    this.stepLimit = Math.min(this.steps + STEPS_PER_CHECK, STEPS_PER_RUN);
  }

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps <= this.stepLimit) return;
    if (this.stepLimit === STEPS_PER_RUN) throw new NotKnown("the run is too large for the rules");
    throw new FatalRuleError(`it took more than ${STEPS_PER_CHECK} steps`);
  }

  originOf(value: Json): Origin | undefined {
    return this.origins.get(value);
  }

  typesOf(table: string): TableTypes | undefined {
    const { columns } = this.evaluation.evidence;
    return columns && Object.hasOwn(columns, table) ? columns[table] : undefined;
  }

  typeOf(table: string, column: string): ColumnType | undefined {
    return typeIn(this.typesOf(table), column);
  }

  asTime(value: Json): Json {
    return this.evaluation.evidence.columns && microsOf(value) !== undefined ? withKind(INSTANT, value) : value;
  }

  absent(object: Row, field: string, computed = false): Json {
    const origin = this.origins.get(object);
    if (!origin) {
      if (!computed) this.typos.check(object, field);
      return null;
    }
    const { table = "", call, change, isRow } = origin;
    const types = isRow && !computed ? this.typesOf(table) : undefined;
    if (types && !typeIn(types, field)) {
      const hint = didYouMean(field, Object.keys(types));
      throw new FatalRuleError(`the table ${table} has no column "${field}"${hint && `.${hint}`}`);
    }
    const derived = call ? this.aroundCall(call, field) : this.aroundChange(isRow ? undefined : change, field);
    if (derived === undefined) throw new NotKnown(origin.why(field));
    return derived;
  }

  /** These are worked out on demand, since each call's would hold all the others'. */
  private aroundCall(call: Call, field: string): Json | undefined {
    const place = this.places.get(call.id) as number;
    if (field === "index" || field === "callsBefore") {
      const calls = this.calls();
      if (field === "index") return place;
      this.spend(place);
      return calls.slice(0, place);
    }
    if (field !== "messagesBefore" && field !== "messagesAfter") return undefined;
    const messages = this.messages();
    this.needWholeRun(this.evaluation.coverage.callsMissing);
    this.spend(messages.length);
    return messages.filter(({ afterCalls }) => (afterCalls as number) <= place === (field === "messagesBefore"));
  }

  private aroundChange(change: NetChange | undefined, field: string): Json | undefined {
    const tools = change && field === "tools" ? this.toolsOf(change) : undefined;
    return tools?.includes(undefined) ? undefined : (tools as string[] | undefined);
  }

  lookup(request: LookupRequest): Row[] {
    return this.rowsOf(request.table, this.lookups.rows(request));
  }

  lookupAtCall({ table, where }: Omit<LookupRequest, "at">, callId: string): Row[] {
    const start = this.lookups.rows({ table, where, at: "start" });
    let rows = this.callTimeRows.get(table);
    if (!rows) {
      const changes = this.evaluation.evidence.changes.filter((change) => change.table === table);
      rows = new CallTimeRows(table, changes, this.typesOf(table));
      this.callTimeRows.set(table, rows);
    }
    const wanted = castable(where) as LookupRequest["where"];
    const changes = rows.changesFor(wanted, start);
    this.spend(5 * (start.length + changes.length));
    const place = this.places.get(callId) ?? 0;
    const made = changes.filter(({ call }) => (this.places.get(call) ?? place) < place);
    return this.rowsOf(table, rows.select(wanted, start, made));
  }

  private rowsOf(table: string, rows: Row[]): Row[] {
    const origin = { table, isRow: true, why: (column: string) => whyAbsent({ table, contested: [] }, column) };
    const types = this.typesOf(table);
    this.spend(rows.length);
    return rows.map((row) => {
      const known = this.rowViews.get(row);
      if (known) return known;
      const view = types ? typedRow(types, row) : row;
      this.rowViews.set(row, view);
      this.origins.set(view, origin);
      return view;
    });
  }

  changes(table?: string, by?: { tools: Json[]; op?: Op }): Row[] {
    if (by) return this.changes(table).filter((view) => this.isWrittenBy(view, by.tools, by.op));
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

  private isWrittenBy(view: Row, tools: Json[], op?: Op): boolean {
    this.spend(1);
    const writers = this.toolsOf(this.origins.get(view)?.change as NetChange, op);
    if (writers.some((tool) => tool !== undefined && tools.includes(tool))) return true;
    if (writers.includes(undefined)) throw new NotKnown("a write has no call");
    return false;
  }

  private toolsOf({ steps }: NetChange, op?: Op): (string | undefined)[] {
    const made = steps.filter((step) => step.op === (op ?? step.op));
    return [...new Set(made.map(({ call }) => this.evaluation.calls.get(call ?? "")?.tool))];
  }

  messages(): Row[] {
    const { messages, messagesCut } = this.evaluation.evidence;
    if (!messages) throw new NotKnown("the conversation was not recorded");
    if (messagesCut) throw new NotKnown("some of the conversation was over a limit, and is missing");
    this.needWholeRun(undefined);
    this.messageViews ??= messages.map(({ role, text, afterCalls }) => ({ role, text, afterCalls }));
    return this.messageViews;
  }

  calls(): Row[] {
    this.needWholeRun(this.evaluation.coverage.callsMissing);
    this.callViews ??= this.evaluation.evidence.calls.map((call) => this.viewCall(call));
    return this.callViews;
  }

  private needWholeRun(doubt: string | undefined): void {
    if (this.evaluation.evidence.run.ending === "open") throw new NotKnown("the run is still open");
    if (this.evaluation.resumed) throw new NotKnown("the run made earlier calls in another process");
    if (doubt) throw new NotKnown(doubt);
  }

  run(): Row {
    const { id, agent, agentVersion = null, reply, failed, startMs } = this.evaluation.evidence.run;
    const view = {
      id,
      agent,
      agentVersion,
      failed,
      startedAt: this.timeOf(startMs),
      ...(reply === undefined ? {} : { reply }),
    };
    this.origins.set(view, { why: () => "no span carries the agent's reply" });
    return view;
  }

  now(): string {
    const { startMs, endMs } = this.evaluation.evidence.run;
    if (!this.pinnedNow && startMs === 0) throw new NotKnown("a recorded run has no time, so the rules must pin `now`");
    return this.pinnedNow ?? new Date(endMs).toISOString();
  }

  viewChange(change: NetChange): Row {
    const known = this.views.get(change);
    if (known) return known;
    const { table, op, key, changed } = change;
    // Copies, since one image can be part of both a call's change and the run's.
    const types = this.typesOf(table);
    const [before, after] = [
      change.before && typedRow(types, change.before),
      change.after && typedRow(types, change.after),
    ];
    const tool = this.evaluation.calls.get(lastWriter(change) ?? "")?.tool;
    const view: Row = {
      table: this.evaluation.tables.shortName(table),
      op,
      key: typedRow(types, key),
      before,
      after,
      row: after ?? before,
      changed,
    };
    if (tool) view.tool = tool;
    const why = (column: string): string => whyAbsent(change, column);
    for (const image of [before, after]) if (image) this.origins.set(image, { table, change, why, isRow: true });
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
    Object.assign(view, {
      id,
      tool,
      ok,
      error,
      startedAt: this.timeOf(call.startMs),
      endedAt: this.timeOf(call.endMs),
    });
    this.typos.watch(tool);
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

  private timeOf(ms: number): Json {
    const text = new Date(ms).toISOString();
    return this.evaluation.evidence.columns ? withKind(INSTANT, text) : text;
  }
}
