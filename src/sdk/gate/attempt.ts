// Runs a gated tool once, and judges what it did while its transaction is still open.
import { types } from "node:util";
import type { MaskedChange } from "../../engine/gate/digest.js";
import type { Layouts } from "../../engine/gate/images.js";
import { parseAnswers, parseSettled, type Ruling, UncommittedCall } from "../../engine/gate/uncommitted-call.js";
import { gateAdvice } from "../../engine/judge/advice.js";
import type { Call } from "../../model/call.js";
import type { LookupRequest } from "../../model/evidence.js";
import { type Found, GATE_PROTOCOL, type GateJudgeRequest, type Settled } from "../../model/gate.js";
import type { OpenCall } from "../call.js";
import { ambient } from "../context.js";
import { errorText, toContent } from "../serialize.js";
import { nowMs } from "../spans.js";
import { WriteBlocked } from "./errors.js";
import type { Monitor, Rules } from "./monitor.js";
import { callOf } from "./recorded-call.js";
import type { GatedTransaction } from "./transaction.js";

/** What stays the same over the tries of one call. */
export interface Subject {
  call: OpenCall;
  body(): unknown;
  monitor: Monitor;
  rules: Rules;
  generated: string[];
  /** The run so far. */
  context(): Pick<GateJudgeRequest, "run" | "earlier" | "messages">;
}

export interface Attempt {
  result: unknown;
  call: Call;
  /** None where the result says that the call failed or paused. */
  ruling?: Ruling;
  masked(): MaskedChange[];
}

export function unjudged(tool: string, ...reasons: string[]): WriteBlocked {
  return new WriteBlocked(gateAdvice(tool, [], reasons), [], reasons);
}

/** It throws what the tool does, unless that comes of the gate's own refusal. */
export async function attempt(subject: Subject, transaction: GatedTransaction): Promise<Attempt> {
  const { record } = subject.call;
  const startMs = nowMs();
  try {
    const result = await ambient.run({ ...ambient.getStore(), gate: transaction }, async () => subject.body());
    await transaction.endTool();
    if (transaction.refusal) throw unjudged(record.tool, transaction.refusal);
    if (types.isGeneratorObject(result))
      throw unjudged(record.tool, "It gave a generator, whose writes are still to come.");
    const call = callOf({ ...record, ok: true, resultText: toContent(result), startMs, endMs: nowMs() });
    if (!call.ok) return { result, call, masked: () => [] };
    const layouts = subject.monitor.layoutsOf(transaction.database);
    const { settled, images } = await settle(transaction, layouts);
    const input = { ...subject.context(), call, images, settled, generated: subject.generated };
    const uncommitted = new UncommittedCall(input, subject.rules.set, subject.rules.facts, layouts);
    let ruling = uncommitted.rule();
    for (; ruling.lookup; ruling = uncommitted.rule()) {
      uncommitted.answer(ruling.lookup.requests, await lookUp(transaction, ruling.lookup, layouts));
    }
    return { result, call, ruling, masked: () => uncommitted.masked() };
  } catch (error) {
    throw transaction.refusal ? unjudged(record.tool, transaction.refusal) : error;
  }
}

async function settle(transaction: GatedTransaction, known: Layouts): Promise<{ settled: Settled; images: string[] }> {
  for (let withLayouts = known.size === 0; ; withLayouts = true) {
    const answer = await transaction.settle(withLayouts);
    if (!answer) {
      const untouched = { protocol: GATE_PROTOCOL, intact: true, count: 0, startMs: 0, nowMs: 0, relations: [] };
      return { settled: untouched, images: [] };
    }
    const settled = parseSettled(answer.settled);
    if (withLayouts || settled.relations.every(({ stamp }) => known.has(stamp))) return { ...answer, settled };
  }
}

async function lookUp(
  transaction: GatedTransaction,
  { requests, sql, params: [wanted] }: { requests: LookupRequest[]; sql: string; params: unknown[] },
  known: Layouts,
): Promise<Found[]> {
  const ask = async (withLayouts: boolean): Promise<Found[]> =>
    parseAnswers((await transaction.ask(sql, [wanted, withLayouts])) as string);
  try {
    const answers = await ask(known.size === 0);
    return answers.every((found) => "error" in found || found.layout || known.has(found.stamp))
      ? answers
      : await ask(true);
  } catch (error) {
    if (transaction.refusal) throw error;
    return requests.map(() => ({ error: errorText(error) }));
  }
}
