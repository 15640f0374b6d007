import { groupBy } from "../../lib/group.js";
import type { Call } from "../../model/call.js";
import { identical } from "../cel/equality.js";
import { asList } from "../cel/operands.js";
import type { Frame } from "../cel/scope.js";
import { type Place, PlaceSet, spellPlace } from "../rules/column-path.js";
import type { CompiledContract, CompiledWrite } from "../rules/compile-contracts.js";
import type { Mention } from "../rules/site.js";
import { match, placeIn } from "./checks.js";
import type { Corrections } from "./corrections.js";
import type { Evaluation } from "./evaluation.js";
import { reportMissing } from "./missing-write.js";
import { cell, lastWriter, type NetChange, whyAbsent } from "./net-changes.js";
import { Pairing } from "./pairing.js";
import { differences, fieldsOf } from "./places.js";
import { PromisedWrite } from "./promised-write.js";
import type { Breach } from "./report.js";
import { nameRow, PAST, show } from "./wording.js";

/** With more promises unkept than this, it matters little which row each finding names. */
const MAX_RANKED = 16;

export interface FramedWrite {
  write: CompiledWrite;
  frame: Frame;
}

/** Sets what one call wrote against what its contract promised. */
export class Reconciliation {
  /** Writes of this call may still be on their way. */
  readonly isEarly: boolean;
  private readonly pairing: Pairing;
  /** The tables that got a promised insert. */
  private readonly filled = new Set<string>();
  /** The tables of promises that could not be worked out. Undefined stands for any. */
  private readonly doubted = new Set<string | undefined>();
  private writtenAtPause: Set<string> | undefined;

  constructor(
    private readonly evaluation: Evaluation,
    private readonly corrections: Corrections,
    private readonly contract: CompiledContract,
    private readonly call: Call,
    private readonly changes: NetChange[],
  ) {
    const { run, coverage } = evaluation.evidence;
    const dueAtMs = call.endMs + contract.withinMs;
    this.pairing = new Pairing(evaluation, changes);
    this.isEarly = (contract.withinMs > 0 || run.ending === "open") && coverage.seenThroughMs < dueAtMs;
    // Even a call that has made all its writes may yet make a forbidden one.
    if (this.isEarly && contract.withinMs > 0 && !contract.rule.shadow) {
      evaluation.report.recheckAtMs = Math.min(evaluation.report.recheckAtMs ?? Infinity, dueAtMs);
    }
  }

  reconcile(writes: FramedWrite[]): void {
    // A loose promise must not take the row that a firm one needs.
    const byLooseness = groupBy(writes, ({ write }) => Number(!!write.optional) * 2 + Number(!!write.many));
    for (const [, tier] of [...byLooseness].sort(([a], [b]) => a - b)) {
      const promises = tier.flatMap((framed) => this.promisesOf(framed));
      const paired = this.pairRivals(promises);
      for (const promise of promises) {
        const taken = paired.get(promise);
        if (taken) this.orExcuse(promise.write, () => this.keep(promise, taken));
      }
    }
  }

  /** Whether a promise took this row, or might have. */
  accountsFor(change: NetChange): boolean {
    return this.pairing.claimed.has(change) || this.isDoubted(change.table);
  }

  private isDoubted(table: string): boolean {
    return this.doubted.has(table) || this.doubted.has(undefined);
  }

  private promisesOf({ write, frame }: FramedWrite): PromisedWrite[] {
    const items = write.list ? this.orExcuse(write, () => asList(write.list?.evaluate(frame) ?? null)) : [null];
    return (items ?? []).flatMap((item) => {
      const inner = write.list ? frame.enter(write.scope, item) : frame.enter(write.scope);
      return (
        this.orExcuse(write, () => (write.applies(inner) ? [new PromisedWrite(this.evaluation, write, inner)] : [])) ??
        []
      );
    });
  }

  /**
   * Where promises compete for a table's rows, those that are kept get theirs first, so that one wrong row spoils no
   * other pair. A promise for which that cannot be worked out is left out.
   */
  private pairRivals(promises: PromisedWrite[]): Map<PromisedWrite, NetChange[] | undefined> {
    const taken = new Map<PromisedWrite, NetChange[] | undefined>(promises.map((promise) => [promise, []]));
    for (const rivals of groupBy(promises, ({ table }) => table).values()) {
      if (rivals.length < 2 || rivals[0]?.write.many) continue;
      const ranked = rivals.map((promise) => {
        return { promise, rank: this.orExcuse(promise.write, () => this.pairing.strictness(promise)) ?? 0 };
      });
      const pair = (promise: PromisedWrite, take: () => NetChange[]) =>
        taken.set(promise, this.orExcuse(promise.write, take));
      for (const { promise } of ranked.sort((a, b) => b.rank - a.rank))
        pair(promise, () => this.pairing.takeExact(promise));
      // A promise whose row is lost must not take the row that another has nearly right.
      const left = rivals.filter((promise) => taken.get(promise)?.length === 0 && !promise.write.optional);
      if (left.length < 2 || left.length > MAX_RANKED) continue;
      const apart = left.map((promise) => {
        return { promise, distance: this.evaluation.tentatively(() => this.pairing.distance(promise)) ?? 0 };
      });
      for (const { promise } of apart.sort((a, b) => a.distance - b.distance))
        pair(promise, () => this.pairing.take(promise));
    }
    return taken;
  }

  /** Where a promise cannot be worked out, no change that it might have meant can be called extra. */
  private orExcuse<T>(write: CompiledWrite, work: () => T): T | undefined {
    const result = this.attempt(work);
    if (result === undefined) this.doubted.add(write.fixedTable);
    return result;
  }

  private attempt<T>(work: () => T): T | undefined {
    const result = this.evaluation.attempt(this.contract.rule, work);
    if (result === undefined && this.evaluation.isOutOfSteps()) this.corrections.unsure(this.call);
    return result;
  }

  private keep(promise: PromisedWrite, paired: NetChange[]): true {
    const { evaluation, corrections, call, contract } = this;
    const { optional, many } = promise.write;
    const drift = promise.drift();
    if (drift) evaluation.report.breaks(contract.rule, drift);
    // A loose promise could take the row of a firm one that was not worked out.
    if ((optional || many) && paired.length === 0 && this.isDoubted(promise.table)) return true;
    const taken = paired.length > 0 ? paired : this.pairing.take(promise);
    if (taken.length === 0 && !optional && !this.isEarly)
      reportMissing({ evaluation, corrections, call, rule: contract.rule, said: this.said }, promise);
    if (taken.length > 0 && promise.allows({ op: "insert" })) this.filled.add(promise.table);
    for (const change of taken) this.verify(promise, change);
    return true;
  }

  private verify(promise: PromisedWrite, change: NetChange): void {
    const { evaluation, call } = this;
    const { rule } = this.contract;
    const [before, after] = promise.images(change);
    const [frame, row] = [promise.frameOf(before, after), after ?? before];
    const copied = this.attempt(() => promise.matchers(frame, row));
    const drift = copied && this.attempt(() => promise.driftOfCopy(frame) ?? null);
    if (drift) evaluation.report.breaks(rule, drift);
    const named = new PlaceSet();
    for (const matcher of copied ?? promise.write.matchers) {
      const outcome = this.attempt(() => match(evaluation, matcher, frame, row, change.table));
      const place = spellPlace(placeIn(row, matcher));
      if (outcome !== false) named.add(place);
      if (outcome === true && !matcher.relative && !rule.shadow) this.corrections.vouch(call, change, place);
      // A tool that commits in several steps may have the row half done.
      if (typeof outcome !== "object" || this.isEarly) continue;
      const { words, ...values } = outcome;
      const message = `${this.said}, but ${this.name(change)} has ${words}.${matcher.relative ? this.twice(change) : ""}`;
      this.reportRow(change, [place], { kind: "wrong_value", ...values, message });
    }
    const { mayChange } = promise.write;
    if (!copied || mayChange === "any") return;
    for (const column of evaluation.alteredColumns(change)) {
      if (named.has(column) || mayChange.has(column)) continue;
      const renamed = evaluation.drift.ofStrayColumns(change.table, [column], (lost) => promise.speaksOf(lost, frame));
      if (renamed) evaluation.report.breaks(rule, renamed);
      else this.reportAltered(change, column, [named, mayChange, evaluation.tables.factsOf(change.table).ignore]);
    }
  }

  /** Where some of `allowed` lead into the column, each other place in it that changed is a finding. */
  private reportAltered(change: NetChange, column: string, allowed: PlaceSet[]): void {
    const { evaluation, call } = this;
    const [old, next] = [cell(change.before, column), cell(change.after, column)];
    if (old === undefined || next === undefined) {
      evaluation.report.doubt(this.contract.rule, whyAbsent(change, column));
      return;
    }
    const whole: Place = { column, steps: [] };
    const altered = allowed.some((places) => places.reachesInto(column))
      ? differences(whole, old, next, identical).filter((place) => !allowed.some((places) => places.covers(place)))
      : [{ ...whole, from: old, to: next }];
    for (const { from, to, ...place } of altered) {
      const name = spellPlace(place);
      const message = `${call.tool} also changed ${name} of ${this.name(change)} from ${show(from)} to ${show(to)}, which its contract does not allow.`;
      const breach: Breach = { kind: "wrong_value", ...fieldsOf(place), expected: from, actual: to, message };
      this.reportRow(change, [name], breach, evaluation.wasUndone(change, [column]));
    }
  }

  /** `meant` has the tables that the contract names. */
  reportExtras(meant: Mention[]): void {
    const { evaluation, call } = this;
    const { report, drift } = evaluation;
    const { rule } = this.contract;
    for (const change of this.changes) {
      if (this.accountsFor(change) || !evaluation.matters(change)) continue;
      const writer = evaluation.calls.get(lastWriter(change) ?? "");
      const repeat = change.op === "insert" && this.filled.has(change.table);
      // What a failed try wrote besides the promised effect is for onError and the built-in rule.
      if (writer?.ok === false && !writer.paused && !repeat) continue;
      const altered = evaluation.alteredColumns(change);
      const renamed = drift.ofStrayTable(change.table, meant) ?? drift.ofStrayColumns(change.table, altered);
      const column = altered.find(
        (name) => cell(change.before, name) !== undefined && cell(change.after, name) !== undefined,
      );
      if (renamed) report.breaks(rule, renamed);
      else if (change.op === "update" && column === undefined)
        report.doubt(rule, whyAbsent(change, altered[0] as string));
      else {
        const what = `${PAST[change.op]} ${this.name(change)}${column ? ` (${altered.join(", ")})` : ""}`;
        const why = repeat
          ? `is one row more than its contract allows.${this.twice(change)}`
          : "its contract does not allow.";
        const values = column
          ? { column, expected: cell(change.before, column), actual: cell(change.after, column) }
          : {};
        const breach: Breach = { kind: "extra_effect", message: `${call.tool} ${what}, which ${why}`, ...values };
        this.reportRow(change, altered, breach, evaluation.wasUndone(change));
      }
    }
  }

  /** A sentence to add where a pause made the tool do its work twice. */
  private twice({ table }: NetChange): string {
    this.writtenAtPause ??= new Set(
      this.changes
        .filter(({ steps }) => steps.some(({ call }) => this.evaluation.calls.get(call ?? "")?.paused))
        .map((change) => change.table),
    );
    return this.writtenAtPause.has(table)
      ? " It wrote before its pause and again after, which is the same effect twice."
      : "";
  }

  private reportRow(change: NetChange, columns: string[], breach: Breach, undone = false): void {
    const { table, key } = change;
    const finding = this.evaluation.report.find(this.contract.rule, {
      ...breach,
      call: lastWriter(change),
      table,
      key,
    });
    if (undone) finding.mended = true;
    else this.corrections.correctable(finding, this.call, change, columns);
  }

  private get said(): string {
    return `${this.call.tool} ${this.call === this.evaluation.gated ? "ran" : this.call.ok ? "said OK" : "failed"}`;
  }

  private name({ table, key }: NetChange): string {
    return nameRow(this.evaluation.tables.shortName(table), key);
  }
}
