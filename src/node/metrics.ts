// What this node has done since it started. The state that all nodes share is in state-metrics.ts.

import { Counter, Registry } from "prom-client";
import { DELIVERY_RESULTS } from "../alerts/context.js";
import { clip } from "../alerts/page.js";
import { ApprovalState } from "../approvals/schemas.js";
import type { RuleSummary } from "../engine/rules/rule-set.js";
import { STOCK_CHECKS } from "../engine/stock/checks.js";
import { PRODUCTION } from "../model/scope.js";
import { isSuspicion } from "../model/suspect.js";
import type { VerdictEvent } from "../model/verdict.js";
import { failsRun, Outcome } from "../model/verdict.js";
import { GATE_ACTIONS } from "../runs/call-counts.js";

export interface Metrics {
  registry: Registry;
  /** Prometheus sees no increase in a series that starts at 1, so these start their series at 0. */
  expectAgents(names: string[]): void;
  expectRules(rules: RuleSummary[]): void;
  /** Counts verdicts once they are committed. */
  countVerdicts(events: VerdictEvent[]): void;
  countApproval(agent: string, state: ApprovalState): void;
  countDelivery(receiver: string, result: (typeof DELIVERY_RESULTS)[number]): void;
}

const OTHER = "(other)";
const MAX_AGENTS = 100;
const MAX_RULES = 500;
const MAX_REMEMBERED_FAILS = 10_000;

/** Gives the first `limit` names as they are, and "(other)" for the rest. Anyone who sends spans can name an agent. */
function boundedLabel(limit: number, onNew: (label: string) => void): (name: string) => string {
  const labels = new Set<string>();
  return (name) => {
    const label = clip(name, 100);
    if (labels.has(label)) return label;
    if (labels.size >= limit) return OTHER;
    labels.add(label);
    onNew(label);
    if (labels.size === limit) onNew(OTHER);
    return label;
  };
}

export function createMetrics(receivers: string[]): Metrics {
  const registry = new Registry();
  const counter = (name: string, help: string, labelNames: string[]): Counter =>
    new Counter({ name: `writewatch_${name}_total`, help, labelNames, registers: [registry] });
  const verdicts = counter("verdicts", "Production runs that reached a verdict, or another one", ["agent", "verdict"]);
  const silentFails = counter("silent_fails", "Failed runs that ended cleanly, with no final tool error", ["agent"]);
  const ruleFails = counter("rule_fails", "Failed runs, by each rule that they broke", ["rule"]);
  const suspects = counter("suspects", "Runs with a finding of a stock or learned check", ["agent"]);
  const checkHits = counter("check_hits", "Suspects, by each stock or learned check that flagged them", ["check"]);
  const gateCalls = counter("gate_calls", "Calls that the gate stopped, or would have", ["agent", "outcome"]);
  const approvals = counter("approvals", "Approvals that were asked for, or that ended", ["agent", "state"]);
  const deliveries = counter("deliveries", "Attempts to send an alert", ["receiver", "result"]);
  for (const receiver of receivers) for (const result of DELIVERY_RESULTS) deliveries.inc({ receiver, result }, 0);

  const agentLabel = boundedLabel(MAX_AGENTS, (agent) => {
    for (const verdict of Outcome.exclude(["pending"]).options) verdicts.inc({ agent, verdict }, 0);
    silentFails.inc({ agent }, 0);
    suspects.inc({ agent }, 0);
    for (const outcome of GATE_ACTIONS) gateCalls.inc({ agent, outcome }, 0);
    for (const state of ApprovalState.options) approvals.inc({ agent, state }, 0);
  });
  const ruleLabel = boundedLabel(MAX_RULES, (rule) => ruleFails.inc({ rule }, 0));
  const checkLabel = boundedLabel(MAX_RULES, (check) => checkHits.inc({ check }, 0));
  for (const { id } of STOCK_CHECKS) checkLabel(id);
  // A run that fails while it is open is known to be silent only at its end, in a revision that is a fail again.
  const notYetSilent = new Set<number>();

  return {
    registry,
    expectAgents(names) {
      // Half of the labels stay free for the agents that run from here on.
      for (const name of names.slice(0, MAX_AGENTS / 2)) agentLabel(name);
    },
    expectRules(rules) {
      for (const { id, severity, shadow } of rules) if (severity !== "warning" && !shadow) ruleLabel(id);
    },
    countVerdicts(events) {
      for (const { scope, rejudged, previous, verdict, runPk, tools = [], gated = {}, agent: name } of events) {
        if (scope !== PRODUCTION || rejudged) continue;
        const agent = agentLabel(name);
        for (const [outcome, calls] of Object.entries(gated)) gateCalls.inc({ agent, outcome }, calls);
        if (verdict.verdict === "pending") continue;
        if (verdict.silent && (previous !== "fail" || notYetSilent.delete(runPk))) silentFails.inc({ agent });
        if (verdict.verdict === previous) continue;
        verdicts.inc({ agent, verdict: verdict.verdict });
        // A tool is called many times before it is learned, so its series is there by the first hit.
        for (const tool of tools) checkLabel(`learned.${tool}`);
        const checks = new Set(verdict.findings.filter(isSuspicion).map(({ rule }) => checkLabel(rule)));
        if (checks.size > 0) suspects.inc({ agent });
        for (const check of checks) checkHits.inc({ check });
        if (verdict.verdict !== "fail") continue;
        const rules = new Set(verdict.findings.filter(failsRun).map(({ rule }) => ruleLabel(rule)));
        for (const rule of rules) ruleFails.inc({ rule });
        if (!verdict.silent) notYetSilent.add(runPk);
        if (notYetSilent.size > MAX_REMEMBERED_FAILS) notYetSilent.delete(notYetSilent.values().next().value as number);
      }
    },
    countApproval: (name, state) => approvals.inc({ agent: agentLabel(name), state }),
    countDelivery: (receiver, result) => deliveries.inc({ receiver, result }),
  };
}
