// One gated call before the judge: from its raw images to an outcome, with rounds of lookups in between.
import { z } from "zod";
import type { RunChange } from "../../model/change.js";
import type { Evidence, LookupRequest } from "../../model/evidence.js";
import {
  Found,
  GATE_SQL,
  type GateFacts,
  type GateJudgeReply,
  type GateJudgeRequest,
  Settled,
} from "../../model/gate.js";
import { nameInRun, nameInSource } from "../../model/table-names.js";
import { judgeCall } from "../judge/gate.js";
import type { RuleSet } from "../rules/rule-set.js";
import { digestOf, type MaskedChange, maskChanges } from "./digest.js";
import { type Layouts, readWritten, type Written } from "./images.js";
import { lookupParameter, readLookup } from "./lookups.js";
import { unwrapCall } from "./recorded-call.js";

/** Each round follows one hop of a chain of lookups. */
const MAX_ROUNDS = 32;
const Answers = z.array(Found);

export type CallInput = Omit<GateJudgeRequest, "settled" | "lookups"> & { settled: Settled };
export type Ruling = Omit<GateJudgeReply, "digest">;

export class UncommittedCall {
  private readonly evidence: Evidence;
  private readonly written: Written;
  private readonly changes: RunChange[];
  private rounds = 0;

  /** It adds the layouts that it meets to `layouts`. */
  constructor(
    private readonly input: CallInput,
    private readonly rules: RuleSet,
    private readonly facts: GateFacts,
    private readonly layouts: Layouts = new Map(),
  ) {
    const { run, earlier, call, messages, images, settled } = input;
    const { resumed: _resumed, ...runFacts } = run;
    this.written = readWritten(images, settled, layouts);
    const commit = String(earlier.changes.length).padStart(8, "0");
    this.changes = this.written.changes.map((change, place) => ({
      ...change,
      table: this.inRun(change.table),
      source: "gate",
      position: `${commit}:${String(place).padStart(8, "0")}`,
      committedAtMs: call.endMs,
      call: call.id,
    }));
    const { tables } = rules.program;
    const unseen = [...this.written.unseen].filter(([table]) => !tables.ignoresTable(this.inRun(table)));
    const gaps = [...this.written.gaps, ...unseen.map(([, reason]) => reason)];
    this.evidence = {
      run: { ...runFacts, endMs: call.endMs, ending: "open", failed: false },
      calls: [...earlier.calls, { ...call, marked: true }],
      changes: [...earlier.changes, ...this.changes],
      lookups: [],
      coverage: { tables: "all", seenThroughMs: call.endMs, markedTools: [], gaps, arguments: facts.arguments },
      columns: {},
      messages,
    };
    for (const table of new Set(this.evidence.changes.map(({ table }) => table))) this.addTypes(table);
  }

  /** Where it has a `lookup`, run that, give its text to `answer`, and ask again. */
  rule(): Ruling {
    const { input, evidence, changes } = this;
    const { call, run, settled } = input;
    const judged = judgeCall(evidence, call.id, this.rules, undefined, { resumed: run.resumed });
    const { outcome, findings, approvals, reasons, message, needs } = judged;
    const wouldBlock = judged.wouldBlock.map((finding) => ({ ...finding, shadow: true }));
    const complete = evidence.coverage.gaps.length === 0;
    const ruling = { outcome, findings, wouldBlock, approvals, reasons, message, changes, complete };
    if (needs.length === 0 || this.rounds >= MAX_ROUNDS) return { ...ruling, count: settled.count };
    const lookup = { requests: needs, sql: GATE_SQL.lookUp, params: [lookupParameter(needs, run.schema), true] };
    return { ...ruling, count: settled.count, lookup };
  }

  answer(requests: LookupRequest[], answers: Found[]): void {
    this.rounds++;
    for (const [index, request] of requests.entries()) {
      this.addTypes(request.table);
      const found = answers[index] ?? { error: "no rows came" };
      this.evidence.lookups.push(readLookup(request, found, this.evidence, this.layouts));
    }
  }

  /** The call's changes, less the values that are new each time it runs. */
  masked(): MaskedChange[] {
    const { call, settled, generated } = this.input;
    const layouts = [...this.written.layouts].map(([table, layout]) => {
      const columns = layout.columns.map((column) => ({
        ...column,
        references: column.references.map(([target, name]): [string, string] => [this.inRun(target), name]),
      }));
      return [this.inRun(table), { ...layout, columns }] as const;
    });
    const times = [
      { fromMs: settled.startMs, toMs: settled.nowMs },
      { fromMs: call.startMs, toMs: call.endMs },
    ];
    return maskChanges(this.changes, {
      layouts: new Map(layouts),
      tables: this.rules.program.tables,
      generated,
      times,
    });
  }

  private inRun(table: string): string {
    return nameInRun(table, this.input.run.schema);
  }

  private addTypes(table: string): void {
    const name = nameInSource(table, this.input.run.schema);
    const types = Object.hasOwn(this.facts.columns, name) ? this.facts.columns[name] : undefined;
    if (types) this.evidence.columns = { ...this.evidence.columns, [table]: types };
  }
}

export const parseSettled = (text: string): Settled => Settled.parse(JSON.parse(text));
export const parseAnswers = (text: string): Found[] => Answers.parse(JSON.parse(text));

/** All of POST /api/v1/gate/judge. It throws a SyntaxError or a ZodError at text that did not come from the gate. */
export function judgeRequest(request: GateJudgeRequest, rules: RuleSet, facts: GateFacts): GateJudgeReply {
  const call = unwrapCall(request.call);
  const earlier = { ...request.earlier, calls: request.earlier.calls.map(unwrapCall) };
  const uncommitted = new UncommittedCall(
    { ...request, call, earlier, settled: parseSettled(request.settled) },
    rules,
    facts,
  );
  for (const { requests, answer } of request.lookups) uncommitted.answer(requests, parseAnswers(answer));
  return { ...uncommitted.rule(), digest: digestOf(uncommitted.masked()), failed: !call.ok || undefined };
}
