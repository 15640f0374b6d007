// A gated call from start to end. It is loaded only by programs that use the gate, since it brings the engine.
import type { Ruling } from "../../engine/gate/uncommitted-call.js";
import { classifyError } from "../../engine/judge/gate.js";
import { compileRules, type RuleSet, type RuleSummary } from "../../engine/rules/rule-set.js";
import type { GateOutcome } from "../../model/call.js";
import { GATE_SQL } from "../../model/gate.js";
import type { OpenCall } from "../call.js";
import { ambient, type RunState } from "../context.js";
import { DeliveryError } from "../failures.js";
import type { Database } from "../pg/routing.js";
import type { Runtime } from "../run.js";
import { errorCode, errorText } from "../serialize.js";
import { attempt, type Subject, unjudged } from "./attempt.js";
import { Consent } from "./consent.js";
import { MAX_RECORDED_FINDINGS, stoppedBy, WriteBlocked, WriteRepeated } from "./errors.js";
import { Monitor, type Rules } from "./monitor.js";
import type { GateOptions } from "./options.js";
import { callOf } from "./recorded-call.js";
import { GatedTransaction } from "./transaction.js";

export interface GatedCall extends Omit<GateOptions, "key"> {
  call: OpenCall;
  body(): unknown;
  callKey: string | undefined;
  signal: AbortSignal | undefined;
  /** Stop after the dry run, and give the approval that was asked for, if any. */
  onlyAsk: boolean;
}

const DEFAULT_TIMEOUT_MS = 5000;
/** Each try after the second follows a change that differed from the approved one. */
const MAX_TRIES = 5;
const BUILT_IN = compileRules([]);

const explained = new WeakSet<Error>();

export class Gate {
  readonly monitor: Monitor;
  /** By tool, where its last call went. */
  private readonly databases = new Map<string, Database>();

  constructor(private readonly runtime: Runtime) {
    this.monitor = new Monitor(runtime.delivery);
    // Ahead of the first call, so that the monitor may be down by then.
    void this.monitor.rules(runtime.agent, DEFAULT_TIMEOUT_MS);
  }

  /** Adds to a tool's error whether it is worth another try. One that cannot be changed stays as it is. */
  explain(tool: string, error: unknown): void {
    if (!(error instanceof Error) || explained.has(error) || stoppedBy(error)) return;
    const agent = ambient.getStore()?.run?.agent ?? this.runtime.agent;
    const failed = {
      id: "",
      tool,
      ok: false,
      error: errorText(error),
      errorCode: errorCode(error),
      startMs: 0,
      endMs: 0,
    };
    const found = classifyError(failed, this.monitor.keptRules(agent) ?? BUILT_IN, agent);
    if (!found || found.class === "unknown") return;
    explained.add(error);
    Reflect.set(error, "message", `${error.message}\n${found.advice}`);
    Reflect.set(error, "recoverable", found.class === "recoverable");
  }

  async run(gated: GatedCall): Promise<unknown> {
    const { call, body, approve, gate, generated = [], timeoutMs = DEFAULT_TIMEOUT_MS } = gated;
    const { tool } = call.record;
    const { run, gate: outer } = ambient.getStore() ?? {};
    const agent = run?.agent ?? this.runtime.agent;
    const rules = outer
      ? "It was made inside another gated call."
      : this.runtime.database
        ? await this.monitor.rules(agent, timeoutMs)
        : "No pool or client is wrapped with watch.pg(), watch.knex() or watch.sequelize().";
    const mayAsk =
      Boolean(approve) || (gate !== "shadow" && typeof rules !== "string" && asksOf(rules.set, agent, tool));
    const lenient = !mayAsk && (gate === "shadow" || gated.failOpen === true);
    if (typeof rules === "string") {
      if (!lenient) throw unjudged(tool, rules);
      if (gated.onlyAsk) return undefined;
      const result = await body();
      call.passGate({ outcome: "inconclusive" });
      return result;
    }
    if (gated.onlyAsk && !mayAsk) return undefined;
    await this.findEarlierCalls(run, rules);
    const subject = { call, body, monitor: this.monitor, rules, generated, context: () => contextOf(call, agent, run) };
    const consent = new Consent({ ...gated, monitor: this.monitor, agent, timeoutMs });
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const fallback = this.databases.get(tool) ?? this.runtime.database;
      const transaction = new GatedTransaction({ isolation: gated.isolation, lenient, timeoutMs, fallback });
      const step = await this.tryOnce(gated, subject, transaction, mayAsk ? consent : undefined).finally(() =>
        transaction.close(),
      );
      if (step.done) {
        if (step.committed) await this.runHooks(transaction);
        return step.result;
      }
      const approval = await step.next();
      if (gated.onlyAsk) return approval;
    }
    throw unjudged(tool, consent.whyNeverTheSame());
  }

  /** What is not committed when this returns is rolled back, before the next step. */
  private async tryOnce(
    { gate, failOpen, approve, onlyAsk }: GatedCall,
    subject: Subject,
    transaction: GatedTransaction,
    consent: Consent | undefined,
  ): Promise<Step> {
    const { tool } = subject.call.record;
    const { result, call, ruling, masked } = await attempt(subject, transaction);
    if (consent?.once && (await transaction.ask(GATE_SQL.isUsed, [consent.once]))) throw new WriteRepeated(tool);
    if (transaction.database) this.databases.set(tool, transaction.database);
    if (!ruling) return { done: true, committed: false, result: onlyAsk ? undefined : result };

    const shadow = gate === "shadow";
    const { outcome, findings, reasons, message, complete, changes } = ruling;
    // What went round the gate has committed, and would only look like a missing write.
    if (!shadow && !transaction.bypassed && (outcome === "block" || (outcome === "inconclusive" && !failOpen)))
      throw new WriteBlocked(message, findings, reasons);
    const ofRules = shadow ? [] : ruling.approvals;
    // Unseen changes may be the very ones that a rule asks about.
    if (consent && !complete) throw unjudged(tool, ...reasons);
    if (consent && (approve || ofRules.length > 0 || consent.digest)) {
      const rows = changes.map(({ table, op, key, before, after }) => ({ table, op, key, before, after }));
      const preview = { tool, args: call.args, changes: rows, digest: consent.note(masked()) };
      if (onlyAsk) return { done: false, next: () => consent.request(preview, ofRules) };
      const ask: Step = { done: false, next: () => consent.obtain(preview, ofRules) };
      const isConsented = preview.digest === consent.digest && (ofRules.length === 0 || consent.approval);
      if (!isConsented) return ask;
      if (consent.once && !(await transaction.ask(GATE_SQL.claim, [consent.once]))) throw new WriteRepeated(tool);
      if (consent.approval && !(await transaction.ask(GATE_SQL.claim, [consent.approval.id]))) {
        consent.discard();
        return ask;
      }
    }
    if (onlyAsk) return { done: true, committed: false, result: undefined };
    await transaction.commit(ruling.count);
    const passed = { ...outcomeOf(ruling, transaction.bypassed), approval: consent?.approval?.id };
    subject.call.passGate(passed, complete && !transaction.bypassed ? changes : undefined);
    return { done: true, committed: true, result };
  }

  /** The write has been made, so a hook's error must not tell the model that the call failed. */
  private async runHooks({ afterCommit }: GatedTransaction): Promise<void> {
    for (const hook of afterCommit) {
      try {
        await hook();
      } catch (cause) {
        this.runtime.delivery.report(new DeliveryError("An afterCommit hook failed", cause));
      }
    }
  }

  /** Only a named run can have begun elsewhere. It costs a request, so it is asked only for rules that may care. */
  private async findEarlierCalls(run: RunState | undefined, { set }: Rules): Promise<void> {
    const history = run?.history;
    if (!run?.isNamed || !history || history.resumed !== undefined) return;
    if (!set.summaries.some(mayReadRun)) return;
    const known = await this.monitor.earlierCalls(run.agent, run.id);
    history.resumed ??= known.some((id) => !history.started.has(id));
  }
}

type Step = { done: true; committed: boolean; result: unknown } | { done: false; next(): Promise<unknown> };

/** A contract seldom looks beyond its own call. */
function mayReadRun({ type, block, text }: RuleSummary): boolean {
  if (type === "contract") return /\b(?:calls|callsBefore|messages\w*)\b/.test(text);
  return type === "approval" || (type === "policy" && block === true);
}

function asksOf(rules: RuleSet, agent: string, tool: string): boolean {
  const { approvals } = rules.program.forAgent(agent);
  return approvals.some(({ rule, tools }) => !rule.shadow && (tools.length === 0 || tools.includes(tool)));
}

function contextOf({ record }: OpenCall, agent: string, run: RunState | undefined): ReturnType<Subject["context"]> {
  const history = run?.history;
  const facts = { id: run?.id ?? record.traceId ?? "", agent, agentVersion: run?.version, schema: run?.schema };
  return {
    run: { ...facts, startMs: history?.startMs ?? record.startMs, resumed: !history || history.resumed },
    earlier: { calls: history?.calls.map(callOf) ?? [], changes: history?.changes ?? [] },
    messages: run?.messages(),
  };
}

/** Of a call that commits. */
function outcomeOf({ outcome, findings, wouldBlock }: Ruling, bypassed: boolean): GateOutcome {
  if (bypassed) return { outcome: "inconclusive" };
  const all = [...findings.map((finding) => ({ ...finding, shadow: true })), ...wouldBlock];
  return {
    outcome: outcome === "inconclusive" ? outcome : "allowed",
    findings: all.length > 0 ? all.slice(0, MAX_RECORDED_FINDINGS) : undefined,
  };
}
