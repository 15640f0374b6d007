// A missing write is often there after all, made on a connection that carries no marker.
import { canonicalJson, type Json, type Row } from "../../lib/json.js";
import type { LookupRequest } from "../../model/evidence.js";
import { mapAll } from "../cel/halt.js";
import { askable } from "../rules/compile-values.js";
import type { Evaluation } from "./evaluation.js";
import { cell } from "./net-changes.js";
import type { PromisedWrite } from "./promised-write.js";

/** Each costs the watched database two lookups. */
export const MAX_TRACED = 5;

/** Adds to the findings, and never to the verdict. It comes last, so that it takes no lookup or step from a rule. */
export function traceUnmarkedWrites(evaluation: Evaluation): void {
  // A recorded run has no other writers.
  if (evaluation.evidence.coverage.tables === "all") return;
  const open = evaluation.missingWrites.filter(({ finding }) => !finding.mended);
  for (const { finding, promise } of open.slice(0, MAX_TRACED)) {
    if (evaluation.calls.get(finding.call ?? "")?.snapshots?.includes(promise.table)) continue;
    if (!evaluation.tentatively(() => wasWrittenUnmarked(evaluation, promise))) continue;
    finding.message += ` An unmarked write during the run matches it. If ${finding.tool} made that write, it used a connection that carries no marker: mark that connection's writes.`;
  }
}

function wasWrittenUnmarked(evaluation: Evaluation, promise: PromisedWrite): boolean {
  const { table, write } = promise;
  const where = askable(Object.keys(promise.where).length > 0 ? promise.where : whereOfValues(evaluation, promise));
  if (!where || Object.keys(where).length === 0) return false;
  const moments: LookupRequest["at"][] = ["start", "latest"];
  const [start = [], latest = []] = mapAll(moments, (at) => evaluation.world.lookup({ table, where, at }));
  const ofRun = evaluation.searchNet(table).rows;
  const holds = (row: Row, key: Row): boolean =>
    Object.entries(key).every(([column, value]) => String(cell(row, column)) === String(value));
  const othersOf = (rows: Row[], without: Row[]): Row[] => {
    const same = new Set(without.map(canonicalJson));
    evaluation.world.spend(rows.length * (1 + ofRun.length));
    return rows.filter((row) => !same.has(canonicalJson(row)) && !ofRun.some(({ key }) => holds(row, key)));
  };
  const [gone, fresh] = [othersOf(start, latest), othersOf(latest, start)];
  if (write.op === "delete") return gone.length > fresh.length;
  const befores: Json[] = write.op === "update" ? gone : write.op === "upsert" ? [...gone, null] : [null];
  if (write.op === "insert" && fresh.length <= gone.length) return false;
  return fresh.some((row) => befores.some((before) => promise.misses(before, row).length === 0));
}

/** With no `where`, a row is sought by what it must hold. */
function whereOfValues(evaluation: Evaluation, promise: PromisedWrite): LookupRequest["where"] {
  if (promise.write.op === "update" || promise.write.op === "delete") return {};
  const { table, write } = promise;
  const listed = Object.keys(evaluation.evidence.columns?.[table] ?? {});
  // Where the columns are not known, only `expect` and the first entry of `copy` are taken to name some.
  const columns = listed.length > 0 ? listed : [...write.expected, ...promise.copiedNames().slice(0, 1)];
  const equalities = promise.equalities(Object.fromEntries(columns.map((column) => [column, null])));
  const usable = equalities.filter(
    ({ place, value }) =>
      value !== null && /^\w+$/.test(place.column) && place.steps.length === 0 && !Array.isArray(value),
  );
  return Object.fromEntries(usable.map(({ place, value }) => [place.column, [value]]));
}
