// One write that a contract promises, and how rows measure up to it.

import { groupBy } from "../../lib/group.js";
import { isRow, type Json, type Row } from "../../lib/json.js";
import type { LookupRequest } from "../../model/evidence.js";
import { columnKey } from "../cel/equality.js";
import { anyOf, NotKnown, orNotKnown } from "../cel/halt.js";
import { asMap, fieldOf } from "../cel/operands.js";
import { constant, type Frame } from "../cel/scope.js";
import { namesColumn, type Place, placeOf, spellPlace } from "../rules/column-path.js";
import { holdsAny, type Matcher } from "../rules/compile-checks.js";
import type { CompiledWrite, Copy } from "../rules/compile-contracts.js";
import { ALWAYS, askable } from "../rules/compile-values.js";
import { match, placeIn } from "./checks.js";
import { lostColumn } from "./drift.js";
import type { Evaluation } from "./evaluation.js";
import type { NetChange } from "./net-changes.js";
import { valueAt } from "./places.js";
import type { Clue } from "./row-search.js";

/** A shorter list of values is quicker to try one by one. */
const MIN_KEYED = 8;

export class PromisedWrite {
  readonly table: string;
  readonly where: LookupRequest["where"];
  private keyedValues: Map<string, Map<string | undefined, Json[]>> | undefined;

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

  /** Whether `where` picks this row. */
  picks(change: NetChange): boolean {
    if (change.table !== this.table) return false;
    this.evaluation.world.spend(1);
    return !anyOf(Object.keys(this.where), (column) => !this.isWanted(column, this.found(change, column)));
  }

  /** `where` speaks of the row as the call found it, unless the call made it. */
  private found(change: NetChange, column: string): Json {
    const { world } = this.evaluation;
    const { before, after, key } = world.viewChange(change);
    return fieldOf(world, (Object.hasOwn(change.key, column) ? key : (before ?? after)) ?? null, column);
  }

  private isWanted(column: string, value: Json): boolean {
    const values = this.where[column] ?? [];
    const keyIn = (item: Json): string | undefined => columnKey(this.evaluation.world.typeOf(this.table, column), item);
    const key = values.length < MIN_KEYED ? undefined : keyIn(value);
    if (key === undefined) {
      this.evaluation.world.spend(values.length);
      return holdsAny(value, values);
    }
    this.keyedValues ??= new Map();
    const keyed = this.keyedValues.get(column) ?? groupBy(values, keyIn);
    this.keyedValues.set(column, keyed);
    return anyOf([key, undefined], (under) => holdsAny(value, keyed.get(under) ?? []));
  }

  allows({ op }: Pick<NetChange, "op">): boolean {
    return this.write.op === op || (this.write.op === "upsert" && op !== "delete");
  }

  /** What every row holds that `where` picks. */
  whereClues(): Clue[] {
    return Object.entries(this.key).map(([column, value]) => {
      return { name: `where ${column}`, column, value, read: (change) => this.found(change, column) };
    });
  }

  /** What every row holds that is as promised. `sample` is a row of the table, which shows its columns. */
  valueClues(sample: NetChange): Clue[] {
    const { world, tables } = this.evaluation;
    const rowOf = (change: NetChange): Json => world.viewChange(change).row ?? null;
    return this.equalities(rowOf(sample))
      .filter(({ place }) => !tables.isUnordered(this.table, place.column))
      .map(({ place, value }) => ({
        name: spellPlace(place),
        column: place.steps.length === 0 ? place.column : undefined,
        value,
        read: (change) => valueAt(world, rowOf(change), place),
      }));
  }

  /** The values that are promised whichever row it is, as far as they are known. */
  equalities(row: Json): { place: Place; value: Json }[] {
    const frame = this.frameOf(null, null);
    const copies = this.write.copies.filter(({ fixed }) => fixed);
    const matchers = orNotKnown(() => this.matchers(frame, row, copies));
    return (matchers instanceof NotKnown ? [] : matchers).flatMap((matcher) => {
      if (matcher.form !== "equals" || !matcher.fixed || matcher.except) return [];
      const value = orNotKnown(() => (matcher.applies(frame) ? matcher.expected.evaluate(frame) : undefined));
      return value === undefined || value instanceof NotKnown ? [] : [{ place: placeIn(row, matcher), value }];
    });
  }

  images(change: NetChange): [before: Json, after: Json] {
    const { before = null, after = null } = this.evaluation.world.viewChange(change);
    return [before, after];
  }

  frameOf(before: Json, after: Json): Frame {
    return this.frame.enter(this.write.rowScope, before, after);
  }

  /** `expect`, and an equality for each entry of `copy` that has a place in the row and no other word on it. */
  matchers(frame: Frame, row: Json, copies = this.write.copies): Matcher[] {
    const { matchers } = this.write;
    return copies.length === 0 ? matchers : [...matchers, ...copies.flatMap((copy) => this.copied(copy, frame, row))];
  }

  private copied({ into, entries, fixed }: Copy, frame: Frame, row: Json): Matcher[] {
    const { tables, drift } = this.evaluation;
    const { ignore } = tables.factsOf(this.table);
    const { expected: spoken } = this.write;
    const image = asMap(row);
    const isColumn = (name: string): boolean => Object.hasOwn(image, name) || drift.isListed(this.table, name);
    const isFree = (place: Place): boolean => ignore.covers(place) || spoken.covers(place);
    const outer = into === undefined ? undefined : placeOf(into, isColumn);
    return Object.entries(asMap(entries.evaluate(frame))).flatMap(([name, value]): Matcher[] => {
      const place = outer ? { ...outer, steps: [...outer.steps, name] } : { column: name, steps: [] };
      if ((!outer && !isColumn(name)) || isFree(place)) return [];
      const except = ignore.reachesInto(place.column) || spoken.reachesInto(place.column) ? isFree : undefined;
      const [column, entry] = into === undefined ? [name] : [into, name];
      const expected = constant(value);
      return [
        { column, entry, form: "equals", applies: ALWAYS, expected, tolerance: 0, relative: false, fixed, except },
      ];
    });
  }

  /** The names that `copy` gives for any row. */
  copiedNames(): string[] {
    const copies = this.write.copies.filter(({ into, fixed }) => into === undefined && fixed);
    return copies.flatMap(({ entries }) => Object.keys(asMap(entries.evaluate(this.frameOf(null, null)))));
  }

  /** The columns that are not as promised. */
  misses(before: Json, after: Json): string[] {
    const [frame, row] = [this.frameOf(before, after), after ?? before];
    const wrong = (matcher: Matcher) => typeof match(this.evaluation, matcher, frame, row, this.table) === "object";
    return this.matchers(frame, row)
      .filter(wrong)
      .map((matcher) => spellPlace(placeIn(row, matcher)));
  }

  /** Says which of its names the database has lost, if any. */
  drift(): string | undefined {
    const { drift } = this.evaluation;
    if (!drift.isVisible) return undefined;
    const named = [...Object.keys(this.where), ...this.write.expected];
    return drift.ofTable(this.table) ?? named.flatMap((column) => drift.ofColumn(this.table, column) ?? [])[0];
  }

  /** `copy` passes over an entry that is no column, so one that lost its column would go unchecked in silence. */
  driftOfCopy(frame: Frame): string | undefined {
    const { drift, tables } = this.evaluation;
    const isMissed = (column: string): boolean => !this.write.words.has(column) && !tables.ignores(this.table, column);
    const lost = drift.lostColumns(this.table).find((column) => isMissed(column) && this.copies(column, frame));
    if (lost === undefined) return undefined;
    return `${lostColumn(this.table, lost)}, so \`copy\` checks nothing against it. Say under \`expect\` where it is stored, or omit() it`;
  }

  /** Whether it has any word on a column. */
  speaksOf(column: string, frame: Frame): boolean {
    const { expected, mayChange } = this.write;
    const named = [...expected, ...(mayChange === "any" ? [] : mayChange)];
    return named.some((written) => namesColumn(written, column)) || this.copies(column, frame);
  }

  private copies(column: string, frame: Frame): boolean {
    return this.write.copies.some(({ into, entries }) => {
      const copied = into === undefined ? entries.evaluate(frame) : undefined;
      return into === undefined ? isRow(copied) && Object.hasOwn(copied, column) : namesColumn(into, column);
    });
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
