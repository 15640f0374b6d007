import type { Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { NotKnown, orNotKnown } from "../cel/halt.js";
import { asList } from "../cel/operands.js";
import type { Frame } from "../cel/scope.js";
import type { CompiledContract, CompiledWrite } from "../rules/compile-contracts.js";
import { match } from "./checks.js";
import type { Corrections } from "./corrections.js";
import type { Evaluation } from "./evaluation.js";
import { cell, lastWriter, type NetChange, whyAbsent } from "./net-changes.js";
import { PromisedWrite } from "./promised-write.js";
import type { Breach } from "./report.js";
import { nameRow, PAST, show } from "./wording.js";

/** Sets what one call wrote against what its contract promised. */
export class Reconciliation {
  readonly claimed = new Set<NetChange>();
  /** Writes of this call may still be on their way. */
  readonly isEarly: boolean;
  private readonly dueAtMs: number;
  private readonly kept: PromisedWrite[] = [];

  constructor(
    private readonly evaluation: Evaluation,
    private readonly corrections: Corrections,
    private readonly contract: CompiledContract,
    private readonly call: Call,
    private readonly changes: NetChange[],
  ) {
    const { run, coverage } = evaluation.evidence;
    this.dueAtMs = call.endMs + contract.withinMs;
    this.isEarly = (contract.withinMs > 0 || run.ending === "open") && coverage.seenThroughMs < this.dueAtMs;
    // Even a call that has made all its writes may yet make a forbidden one.
    if (this.isEarly && contract.withinMs > 0 && !contract.rule.shadow) {
      evaluation.report.recheckAtMs = Math.min(evaluation.report.recheckAtMs ?? Infinity, this.dueAtMs);
    }
  }

  reconcile(writes: { write: CompiledWrite; frame: Frame }[]): void {
    // A loose promise must not take the row that a firm one needs.
    const looseness = ({ write }: (typeof writes)[number]): number =>
      Number(!!write.optional) * 2 + Number(!!write.many);
    for (const { write, frame } of writes.toSorted((a, b) => looseness(a) - looseness(b))) {
      const items = write.list ? this.orExcuse(write, () => asList(write.list?.evaluate(frame) ?? null)) : [null];
      for (const item of items ?? []) {
        const inner = write.list ? frame.enter(write.scope, item) : frame.enter(write.scope);
        this.orExcuse(write, () => write.applies(inner) && this.keep(new PromisedWrite(this.evaluation, write, inner)));
      }
    }
  }

  /** Where a promise cannot be worked out, no change that it might have meant can be called extra. */
  private orExcuse<T>(write: CompiledWrite, work: () => T): T | undefined {
    const result = this.evaluation.attempt(this.contract.rule, work);
    if (result !== undefined) return result;
    for (const change of this.changes)
      if ((write.fixedTable ?? change.table) === change.table) this.claimed.add(change);
    return undefined;
  }

  private keep(promise: PromisedWrite): true {
    const { many, optional } = promise.write;
    const free = this.changes.filter(
      (change) => !this.claimed.has(change) && promise.allows(change) && promise.picks(change),
    );
    const taken = many || free.length < 2 ? free : [this.nearest(promise, free)];
    if (taken.length > 0) this.kept.push(promise);
    else if (!optional) this.reportMissing(promise);
    for (const change of taken) {
      this.claimed.add(change);
      this.verify(promise, change);
    }
    return true;
  }

  private nearest(promise: PromisedWrite, changes: NetChange[]): NetChange {
    const scored = changes.map((change) => {
      const misses = orNotKnown(() => promise.misses(...this.images(change)));
      return { change, score: misses instanceof NotKnown ? 0 : misses.length };
    });
    return scored.reduce((best, next) => (next.score < best.score ? next : best)).change;
  }

  private images(change: NetChange): [before: Json, after: Json] {
    const { before = null, after = null } = this.evaluation.world.viewChange(change);
    return [before, after];
  }

  private verify(promise: PromisedWrite, change: NetChange): void {
    const { evaluation, call } = this;
    const { rule } = this.contract;
    const [before, after] = this.images(change);
    const frame = promise.frameOf(before, after);
    const copied = evaluation.attempt(rule, () => promise.matchers(frame, after ?? before));
    const named = new Set<string>();
    for (const matcher of copied ?? promise.write.matchers) {
      const outcome = evaluation.attempt(rule, () => match(evaluation, matcher, frame, after ?? before, change.table));
      if (outcome !== false) named.add(matcher.column);
      if (outcome === true && !matcher.relative && !rule.shadow) this.corrections.vouch(call, change, matcher.column);
      // A tool that commits in several steps may have the row half done.
      if (typeof outcome !== "object" || this.isEarly) continue;
      const { words, ...values } = outcome;
      this.reportRow(change, [values.column], {
        kind: "wrong_value",
        ...values,
        message: `${this.said}, but ${this.name(change)} has ${words}.`,
      });
    }
    const { mayChange = [] } = promise.write;
    if (!copied || mayChange === "any") return;
    for (const column of evaluation.alteredColumns(change)) {
      if (named.has(column) || mayChange.includes(column)) continue;
      const [expected, actual] = [cell(change.before, column), cell(change.after, column)];
      const message = `${call.tool} also changed ${column} of ${this.name(change)} from ${show(expected)} to ${show(actual)}, which its contract does not allow.`;
      if (expected === undefined || actual === undefined) evaluation.report.doubt(rule, whyAbsent(change, column));
      else
        this.reportRow(
          change,
          [column],
          { kind: "wrong_value", column, expected, actual, message },
          evaluation.wasUndone(change, [column]),
        );
    }
  }

  private reportMissing(promise: PromisedWrite): void {
    if (this.isEarly) return;
    const { evaluation, call } = this;
    const { table, key, write } = promise;
    const doubt = evaluation.coverage.doubtOfCall(call, table);
    if (doubt) throw new NotKnown(doubt);
    if (write.allowNoop && promise.wasNeedless(call.id)) {
      if (!this.contract.rule.shadow) orNotKnown(() => this.vouchUnwritten(promise));
      return;
    }
    const row = nameRow(evaluation.tables.shortName(table), key);
    const message = `${this.said}, but ${row} was not ${PAST[write.op]}.`;
    const known = Object.keys(key).length > 0;
    const finding = evaluation.report.find(this.contract.rule, {
      kind: "missing_effect",
      call: call.id,
      table,
      key: known ? key : null,
      message,
    });
    if (!known || write.many) return;
    // A later call may have made up for it. Another inserted row stands in for this one only if it has the same key.
    orNotKnown(() => {
      const isSame = (net: NetChange) => write.op !== "insert" || Object.keys(net.key).every((column) => column in key);
      const net = [...evaluation.net.values()].find((change) => promise.picks(change) && isSame(change));
      if (!net || (net.op === "delete") !== (write.op === "delete")) return;
      const [before, after] = this.images(net);
      const matchers = promise.matchers(promise.frameOf(before, after), after);
      if (matchers.some(({ relative }) => relative)) return;
      const misses = promise.misses(before, after);
      if (misses.length > 0) this.corrections.correctable(finding, call, net, misses);
      else if (this.isLater(lastWriter(net)) && (matchers.length > 0 || write.op !== "update")) finding.mended = true;
    });
  }

  /** An earlier call's wrong value may be just what this call wanted, so that it had nothing to write. */
  private vouchUnwritten(promise: PromisedWrite): void {
    for (const net of [...this.evaluation.net.values()].filter((change) => change.after && promise.picks(change))) {
      const [, row] = this.images(net);
      const frame = promise.frameOf(row, row);
      for (const matcher of promise.matchers(frame, row)) {
        const holds = !matcher.relative && match(this.evaluation, matcher, frame, row, net.table) === true;
        if (holds) this.corrections.vouch(this.call, net, matcher.column);
      }
    }
  }

  private isLater(callId: string | null): boolean {
    const other = this.evaluation.calls.get(callId ?? "");
    return other !== undefined && other !== this.call && other.startMs >= this.call.startMs;
  }

  reportExtras(): void {
    const { evaluation, call } = this;
    for (const change of this.changes) {
      const writer = evaluation.calls.get(lastWriter(change) ?? "");
      const repeat =
        change.op === "insert" && this.kept.some((promise) => promise.table === change.table && promise.allows(change));
      // What a failed try wrote besides the promised effect is for onError and the built-in rule.
      if (this.claimed.has(change) || !evaluation.matters(change) || (writer?.ok === false && !repeat)) continue;
      const altered = evaluation.alteredColumns(change);
      const column = altered.find(
        (name) => cell(change.before, name) !== undefined && cell(change.after, name) !== undefined,
      );
      if (change.op === "update" && column === undefined) {
        evaluation.report.doubt(this.contract.rule, whyAbsent(change, altered[0] as string));
        continue;
      }
      const what = `${PAST[change.op]} ${this.name(change)}${column ? ` (${altered.join(", ")})` : ""}`;
      const message = `${call.tool} ${what}, which ${repeat ? "is one row more than its contract allows" : "its contract does not allow"}.`;
      const values = column
        ? { column, expected: cell(change.before, column), actual: cell(change.after, column) }
        : {};
      this.reportRow(change, altered, { kind: "extra_effect", message, ...values }, evaluation.wasUndone(change));
    }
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
    return `${this.call.tool} ${this.call.ok ? "said OK" : "failed"}`;
  }

  private name({ table, key }: NetChange): string {
    return nameRow(this.evaluation.tables.shortName(table), key);
  }
}
