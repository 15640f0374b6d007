// A promised write that no row answers.

import { groupBy } from "../../lib/group.js";
import { canonicalJson } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import type { Finding } from "../../model/verdict.js";
import { failsRun } from "../../model/verdict.js";
import { NotKnown, orNotKnown } from "../cel/halt.js";
import { spellPlace } from "../rules/column-path.js";
import type { RuleLabel } from "../rules/labels.js";
import { match, placeIn } from "./checks.js";
import type { Corrections } from "./corrections.js";
import type { Evaluation } from "./evaluation.js";
import { lastWriter, type NetChange } from "./net-changes.js";
import type { PromisedWrite } from "./promised-write.js";
import { nameRow, PAST } from "./wording.js";

interface Setting {
  evaluation: Evaluation;
  corrections: Corrections;
  rule: RuleLabel;
  call: Call;
  /** Such as `refund said OK`. */
  said: string;
}

export interface MissingWrite {
  finding: Finding;
  promise: PromisedWrite;
}

/** Throws NotKnown where its absence proves nothing. */
export function reportMissing(setting: Setting, promise: PromisedWrite): void {
  const { evaluation, corrections, rule, call, said } = setting;
  const { table, key, write } = promise;
  const doubt = evaluation.drift.ofTable(table) ?? evaluation.coverage.doubtOfCall(call, table);
  if (doubt) throw new NotKnown(doubt);
  if (write.allowNoop && promise.wasNeedless(call.id)) {
    if (!rule.shadow) ifKnown(evaluation, () => vouchUnwritten(setting, promise));
    return;
  }
  const known = Object.keys(key).length > 0;
  const standIn = known && !write.many ? ifKnown(evaluation, () => findStandIn(evaluation, promise)) : undefined;
  const message = `${said}, but ${nameRow(evaluation.tables.shortName(table), key)} was not ${PAST[write.op]}.`;
  const finding = evaluation.report.find(rule, {
    kind: "missing_effect",
    call: call.id,
    table,
    key: known ? key : null,
    message,
  });
  evaluation.missingWrites.push({ finding, promise });
  // A call that wrote nothing at all can be made again.
  if ((!known || write.many) && evaluation.netOfCall(call).length > 0) evaluation.report.lasting.add(finding);
  if (!standIn) return;
  const { net, misses, isChecked } = standIn;
  const writer = evaluation.calls.get(lastWriter(net) ?? "");
  if (misses.length > 0) corrections.correctable(finding, call, net, misses);
  else if (isChecked && writer !== undefined && writer !== call && writer.startMs >= call.startMs)
    finding.mended = true;
}

/**
 * Two like calls that leave one row look the same whether one row or two were meant. Once `verify()` has told the
 * agent that the first wrote nothing, the second is its repair.
 */
export function markRepeated(evaluation: Evaluation): void {
  const { evidence, report, missingWrites } = evaluation;
  if (!evidence.run.toldOfMissing) return;
  const effectOf = ({ tool, args, id }: Call): string => canonicalJson([tool, args === undefined ? id : args]);
  const missing = groupBy(missingWrites, ({ finding }) => finding.call);
  const taken = new Set(report.findings.filter(failsRun).map(({ call }) => call));
  const repaired = new Set<string>();
  for (const { afterCalls, calls } of evidence.run.toldOfMissing) {
    const later = groupBy(evidence.calls.slice(afterCalls), effectOf);
    for (const lost of calls.flatMap((id) => evaluation.calls.get(id) ?? [])) {
      if (repaired.has(lost.id) || evaluation.netOfCall(lost).length > 0) continue;
      const again = later
        .get(effectOf(lost))
        ?.find((call) => call.ok && !taken.has(call.id) && evaluation.netOfCall(call).length > 0);
      if (!again) continue;
      taken.add(again.id);
      repaired.add(lost.id);
      for (const { finding } of missing.get(lost.id) ?? []) finding.mended = true;
    }
  }
}

/** Work that the evidence does not allow is left out. Work that the steps do not allow stops the rule. */
function ifKnown<T>(evaluation: Evaluation, work: () => T): T | undefined {
  const result = orNotKnown(work);
  evaluation.world.spend(0);
  return result instanceof NotKnown ? undefined : result;
}

/** A later call may have made up for it. Another inserted row stands in for this one only if it has the same key. */
function findStandIn(
  evaluation: Evaluation,
  promise: PromisedWrite,
): { net: NetChange; misses: string[]; isChecked: boolean } | undefined {
  const { key, write } = promise;
  for (const net of evaluation.searchNet(promise.table).find(promise.whereClues())) {
    if (!promise.picks(net) || (write.op === "insert" && !Object.keys(net.key).every((column) => column in key)))
      continue;
    if ((net.op === "delete") !== (write.op === "delete")) return undefined;
    const [before, after] = promise.images(net);
    const matchers = promise.matchers(promise.frameOf(before, after), after);
    if (matchers.some(({ relative }) => relative)) return undefined;
    return { net, misses: promise.misses(before, after), isChecked: matchers.length > 0 || write.op !== "update" };
  }
  return undefined;
}

/** An earlier call's wrong value may be just what this call wanted, so that it had nothing to write. */
function vouchUnwritten({ evaluation, corrections, call }: Setting, promise: PromisedWrite): void {
  for (const net of evaluation.searchNet(promise.table).find(promise.whereClues())) {
    if (!net.after || !promise.picks(net)) continue;
    const [, row] = promise.images(net);
    const frame = promise.frameOf(row, row);
    for (const matcher of promise.matchers(frame, row)) {
      const holds = !matcher.relative && match(evaluation, matcher, frame, row, net.table) === true;
      if (holds) corrections.vouch(call, net, spellPlace(placeIn(row, matcher)));
    }
  }
}
