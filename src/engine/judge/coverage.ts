import type { Call } from "../../model/call.js";
import { SNAPSHOTS } from "../../model/change.js";
import type { Evidence } from "../../model/evidence.js";
import { wasStopped } from "./call-state.js";
import { plural } from "./wording.js";

/** What the evidence could have shown. Each answer is the reason why absence proves nothing, or undefined. */
export class RunCoverage {
  /** Some changes may be missing, from any table. */
  readonly partial: string | undefined;
  /** Some calls may be missing. */
  readonly callsMissing: string | undefined;
  readonly hasSource: boolean;
  /** Calls that may have written with no marker. */
  readonly blindCalls: Call[];
  private readonly blind: Set<Call>;
  private readonly snapshotted: Set<string>;
  private readonly watched: Set<string> | undefined;
  private readonly callLessTables: Set<string>;
  private readonly writers: Set<string | null>;

  constructor(
    private readonly evidence: Evidence,
    isReadOnly: (call: Call) => boolean,
  ) {
    const { run, calls, changes, coverage } = evidence;
    const lost = run.missingCalls?.length ? `${plural(run.missingCalls.length, "call")} never arrived` : undefined;
    this.callLessTables = new Set(changes.filter(({ call }) => call === null).map(({ table }) => table));
    this.writers = new Set(changes.filter(({ source }) => source !== SNAPSHOTS).map(({ call }) => call));
    this.partial = coverage.gaps.length > 0 ? "changes may be missing" : lost;
    this.callsMissing = lost ?? (this.callLessTables.size > 0 ? "a write has no call" : undefined);
    this.hasSource = coverage.tables.length > 0 || calls.some((call) => call.snapshots?.length);
    this.blindCalls = calls.filter((call) => !this.isMarked(call) && !call.snapshots?.length && !isReadOnly(call));
    this.blind = new Set(this.blindCalls);
    this.snapshotted = new Set(calls.flatMap(({ snapshots = [] }) => snapshots));
    this.watched = coverage.tables === "all" ? undefined : new Set(coverage.tables);
  }

  isBlind(call: Call | undefined): boolean {
    return call !== undefined && this.blind.has(call);
  }

  /** Of a write to this table by this call. */
  doubtOfCall(call: Call, table: string): string | undefined {
    if (this.partial) return this.partial;
    if (this.callLessTables.has(table)) return `a write to ${table} has no call`;
    if (call.snapshots?.includes(table)) return undefined;
    return this.unwatched(table) ?? (this.isMarked(call) ? undefined : neverMarked(call));
  }

  /** Of a write by this call to any watched table. */
  doubtOfWrites(call: Call): string | undefined {
    return this.partial ?? this.callsMissing ?? (this.blind.has(call) ? neverMarked(call) : undefined);
  }

  /** Of a write by any call of the run, to this table or to any. */
  doubtOfRun(table?: string): string | undefined {
    if (this.partial) return this.partial;
    const snapshotted = table === undefined || this.snapshotted.has(table);
    const [blind] = this.blindCalls;
    return (snapshotted ? undefined : this.unwatched(table)) ?? (blind && neverMarked(blind));
  }

  private unwatched(table: string): string | undefined {
    const isWatched = (this.watched?.has(table) ?? true) && !this.evidence.coverage.unwatched?.includes(table);
    return isWatched ? undefined : `table ${table} is not watched`;
  }

  private isMarked(call: Call): boolean {
    if (call.missedMarker) return false;
    return (
      call.marked === true ||
      wasStopped(call) ||
      this.writers.has(call.id) ||
      this.evidence.coverage.markedTools.includes(call.tool)
    );
  }
}

export function neverMarked(call: Call): string {
  if (call.missedMarker) return `${call.tool} sent some of its writes with no marker`;
  return `${call.tool} has never been seen with a marker (if it never writes, list it under readOnly)`;
}
