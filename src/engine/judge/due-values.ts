// Names the cells of a missing write, and the values that were due in them.
import type { Json, Row } from "../../lib/json.js";
import type { Finding } from "../../model/verdict.js";
import type { Frame } from "../cel/scope.js";
import { spellPlace } from "../rules/column-path.js";
import type { CompiledCheck } from "../rules/compile-checks.js";
import { askable } from "../rules/compile-values.js";
import { plain } from "../values/typed.js";
import { demandOf, placeIn } from "./checks.js";
import type { Evaluation } from "./evaluation.js";
import { MAX_FINDINGS } from "./listing.js";
import type { MissingWrite } from "./missing-write.js";
import { MAX_TRACED } from "./unmarked.js";
import { cellsText } from "./wording.js";

export interface UnmetCheck {
  finding: Finding;
  check: CompiledCheck;
  frame: Frame;
}

/** `expected` is absent where the value cannot be worked out. */
interface Due {
  place: string;
  expected?: Json;
  words: string;
}

/** Adds to the findings, and never to the verdict. It follows the rules, so that it takes no lookup or step from one. */
export function nameDueValues(evaluation: Evaluation): void {
  for (const [at, missing] of evaluation.missingWrites.slice(0, MAX_FINDINGS).entries())
    addDue(missing.finding, "It", dueOfWrite(evaluation, missing, at < MAX_TRACED));
  for (const unmet of evaluation.unmetChecks.slice(0, MAX_FINDINGS)) nameDueRow(evaluation, unmet);
}

function addDue(finding: Finding, subject: string, cells: Due[]): void {
  if (cells.length === 0) return;
  finding.message += ` ${subject} should have ${cellsText(cells.map(({ place, words }) => `${place} ${words}`))}.`;
  const known = cells.flatMap(({ place, expected }) => (expected === undefined ? [] : [[place, plain(expected)]]));
  const row: Row = Object.fromEntries(known);
  const expected = finding.column === null ? row : row[finding.path ?? finding.column];
  if (known.length > 0 && expected !== undefined) finding.expected = expected;
}

/** A value such as `before.balance - args.amount` takes the row as the call found it, which `mayLookUp` allows. */
function dueOfWrite(evaluation: Evaluation, { finding, promise }: MissingWrite, mayLookUp: boolean): Due[] {
  const { table, write, key } = promise;
  if (write.op === "delete") return [];
  const isRelative = write.op !== "insert" && [...write.matchers, ...write.copies].some(({ fixed }) => !fixed);
  const rows = evaluation.tentatively(() => {
    const where = mayLookUp && isRelative && Object.keys(key).length > 0 ? askable(promise.where) : undefined;
    return where && evaluation.world.lookupAtCall({ table, where }, finding.call ?? "");
  });
  const before = rows?.length === 1 ? (rows[0] as Row) : null;
  const frame = promise.frameOf(before, null);
  const columns = before ?? columnsOf(evaluation, promise);
  const copies = write.copies.filter(({ fixed }) => fixed || before);
  const matchers = evaluation.tentatively(() => promise.matchers(frame, columns, copies)) ?? write.matchers;
  return matchers.flatMap((matcher): Due[] => {
    const place = spellPlace(placeIn(columns, matcher));
    if (Object.hasOwn(key, place)) return [];
    const isAtHand = matcher.fixed || (before !== null && !matcher.readsAfter);
    const demand = evaluation.tentatively(() =>
      isAtHand ? matcher.applies(frame) && demandOf(matcher.form, matcher.expected.evaluate(frame)) : undefined,
    );
    return demand === false ? [] : [{ place, ...(demand ?? { words: "as its contract works it out" }) }];
  });
}

/** A stand-in for the row. Where the table's columns are not known, each name that `copy` gives is taken for one. */
function columnsOf(evaluation: Evaluation, promise: MissingWrite["promise"]): Row {
  const [sample] = evaluation.searchNet(promise.table).rows;
  const listed = Object.keys(evaluation.world.typesOf(promise.table) ?? sample?.after ?? sample?.before ?? {});
  const names = listed.length > 0 ? listed : (evaluation.tentatively(() => promise.copiedNames()) ?? []);
  return Object.fromEntries(names.map((name) => [name, null]));
}

/** The row that the first unmet part of a `require` asks for. */
function nameDueRow(evaluation: Evaluation, { finding, check, frame }: UnmetCheck): void {
  const unmet = check.due.filter(
    ({ table, holds }) =>
      table === (check.table ?? table) && evaluation.tentatively(() => holds.evaluate(frame)) === false,
  );
  const [first] = unmet;
  if (!first) return;
  const cells = unmet
    .filter(({ row }) => row === first.row)
    .flatMap(({ cells }) => cells)
    .flatMap(({ column, form, expected }): Due[] => {
      const demand = evaluation.tentatively(() => demandOf(form, expected.evaluate(frame)));
      return demand ? [{ place: column, ...demand }] : [];
    });
  const where = Object.entries(evaluation.tentatively(() => first.sought?.(frame)) ?? {});
  const sought = where.map(([place, values]): Due => ({ place, ...demandOf("oneOf", values) }));
  const table = evaluation.tables.shortName(first.table);
  addDue(finding, `A row of ${table}`, [...sought, ...cells]);
}
