// One write that a contract promises, and how rows measure up to it.

import type { Json, Row } from "../../lib/json.js";
import type { LookupRequest } from "../../model/evidence.js";
import { anyOf } from "../cel/halt.js";
import { asMap, fieldOf } from "../cel/operands.js";
import { isAmong } from "../cel/operators.js";
import { constant, type Frame } from "../cel/scope.js";
import type { Matcher } from "../rules/compile-checks.js";
import type { CompiledWrite } from "../rules/compile-contracts.js";
import { ALWAYS, askable } from "../rules/compile-values.js";
import { match } from "./checks.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";

export class PromisedWrite {
  readonly table: string;
  readonly where: LookupRequest["where"];

  constructor(
    private readonly evaluation: Evaluation,
    readonly write: CompiledWrite,
    private readonly frame: Frame,
  ) {
    this.table = write.table(frame);
    this.where = write.where(frame);
  }

  /** The columns of `where` that have one value. */
  get key(): Row {
    return Object.fromEntries(
      Object.entries(this.where).flatMap(([name, values]) => (values.length === 1 ? [[name, values[0] as Json]] : [])),
    );
  }

  /** Whether `where` picks this row. It speaks of the row as the call found it, unless the call made it. */
  picks(change: NetChange): boolean {
    if (change.table !== this.table) return false;
    const { world } = this.evaluation;
    const { before, after } = world.viewChange(change);
    const found = (column: string): Json =>
      Object.hasOwn(change.key, column)
        ? (change.key[column] as Json)
        : fieldOf(world, before ?? after ?? null, column);
    world.spend(1);
    return !anyOf(Object.entries(this.where), ([column, values]) => !isAmong(found(column), values));
  }

  allows({ op }: NetChange): boolean {
    return this.write.op === op || (this.write.op === "upsert" && op !== "delete");
  }

  frameOf(before: Json, after: Json): Frame {
    return this.frame.enter(this.write.rowScope, before, after);
  }

  /** `expect`, and an equality for each entry of `copy` that is a column of the row and has no other word on it. */
  matchers(frame: Frame, row: Json): Matcher[] {
    const { matchers, copy } = this.write;
    if (!copy) return matchers;
    const [copied, image, all] = [asMap(copy.evaluate(frame)), asMap(row), [...matchers]];
    for (const column of Object.keys(copied)) {
      if (!Object.hasOwn(image, column) || this.evaluation.tables.ignores(this.table, column)) continue;
      if (matchers.some((matcher) => matcher.column === column)) continue;
      const expected = constant(copied[column] as Json);
      all.push({ column, form: "equals", applies: ALWAYS, expected, tolerance: 0, relative: false });
    }
    return all;
  }

  /** The columns that are not as promised. */
  misses(before: Json, after: Json): string[] {
    const [frame, row] = [this.frameOf(before, after), after ?? before];
    const wrong = (matcher: Matcher) => typeof match(this.evaluation, matcher, frame, row, this.table) === "object";
    return this.matchers(frame, row)
      .filter(wrong)
      .map(({ column }) => column);
  }

  /** Whether there was nothing to do: before the call, or by the run's end, if someone else got there first. */
  wasNeedless(callId: string): boolean {
    const where = askable(this.where);
    if (!where) return false;
    const { world } = this.evaluation;
    const request = { table: this.table, where };
    const moments = [() => world.lookupAtCall(request, callId), () => world.lookup({ ...request, at: "end" })];
    return anyOf(moments, (read) => {
      const rows = read();
      if (this.write.op === "delete") return rows.length === 0;
      const isRight = (row: Row): boolean => this.misses(row, row).length === 0;
      return this.write.many ? rows.length > 0 && rows.every(isRight) : rows.some(isRight);
    });
  }
}
