import type { Scope } from "../model/scope.js";
import type { Outcome, Verdict } from "../model/verdict.js";
import type { Monitor } from "../service/monitor.js";
import type { Sql } from "../store/db.js";

/** A new revision of a run's verdict. */
export interface VerdictEvent {
  runPk: number;
  runId: string;
  scope: Scope;
  agent: string;
  agentVersion?: string;
  traceIds: string[];
  revision: number;
  previous: Outcome;
  verdict: Verdict;
  /** History was judged again, with no new evidence. That may clear an incident, and never pages. */
  rejudged: boolean;
}

/** Counts verdicts into incidents and queues their alerts, in the transaction that stores the verdicts. */
export async function recordVerdicts(_tx: Sql, _monitor: Monitor, _events: VerdictEvent[]): Promise<void> {}

/** Takes runs out of their incidents: they were reviewed, or turned out to be part of another run. */
export async function settleRuns(_tx: Sql, _monitor: Monitor, _runPks: number[]): Promise<void> {}

/** An alert about the monitor or the canary, not about a run. */
export interface Notice {
  /** One notice with this key is open at a time. */
  key: string;
  rule: string;
  message: string;
  /** A console path. */
  link?: string;
}

export async function raiseNotice(_tx: Sql, _monitor: Monitor, _notice: Notice): Promise<void> {}

export async function clearNotice(_tx: Sql, _monitor: Monitor, _key: string): Promise<void> {}
