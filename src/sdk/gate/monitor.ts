// What the gate asks of the monitor: its rules, which are kept, and its approvers' answers.
import { setTimeout as sleep } from "node:timers/promises";
import type { Layouts } from "../../engine/gate/images.js";
import { compileRules, type RuleSet } from "../../engine/rules/rule-set.js";
import { backoffMs } from "../../lib/backoff.js";
import {
  Approval,
  type ApprovalRequest,
  EarlierCalls,
  GATE_ROUTE,
  type GateFacts,
  GateRules,
  MAX_APPROVAL_WAIT_MS,
} from "../../model/gate.js";
import type { Delivery } from "../delivery.js";
import { DeliveryError, Refusal } from "../failures.js";
import { orAfter } from "../outbox.js";
import type { Database } from "../pg/routing.js";
import { errorText } from "../serialize.js";

export interface Rules {
  set: RuleSet;
  facts: GateFacts;
}

interface Kept {
  rules?: Rules;
  etag?: string;
  /** Why the last try failed. */
  failure?: string;
  askedAtMs: number;
  asking?: Promise<void>;
}

const FRESH_MS = 5000;
/** With rules at hand, a call waits only this long for newer ones. */
const GRACE_MS = 250;
const EARLIER_TIMEOUT_MS = 1000;
const RETRY = { firstMs: 100, maxMs: 2000, jitter: 0.5 };
/** A layout's stamp does not move with a table's keys, so layouts are not kept for long. */
const LAYOUT_MS = 30_000;

export class Monitor {
  private readonly kept = new Map<string, Kept>();
  private readonly layouts = new WeakMap<Database, { known: Layouts; sinceMs: number }>();

  constructor(private readonly delivery: Delivery) {}

  /** The rules, or why there have never been any. */
  async rules(agent: string, timeoutMs: number): Promise<Rules | string> {
    const kept = this.kept.get(agent) ?? { askedAtMs: 0 };
    this.kept.set(agent, kept);
    if (!kept.rules || Date.now() - kept.askedAtMs > FRESH_MS) {
      kept.asking ??= this.refresh(agent, kept, timeoutMs);
      if (!kept.rules) await kept.asking;
      else if (!kept.failure) await orAfter(GRACE_MS, undefined, kept.asking);
    }
    return kept.rules ?? `The rules could not be had: ${kept.failure}.`;
  }

  keptRules(agent: string): RuleSet | undefined {
    return this.kept.get(agent)?.rules?.set;
  }

  layoutsOf(database: Database | undefined): Layouts {
    const kept = database && this.layouts.get(database);
    if (kept && Date.now() - kept.sinceMs < LAYOUT_MS) return kept.known;
    const known: Layouts = new Map();
    if (database) this.layouts.set(database, { known, sinceMs: Date.now() });
    return known;
  }

  /** None where the monitor does not answer. */
  async earlierCalls(agent: string, run: string): Promise<string[]> {
    const path = `${GATE_ROUTE.earlier}?${new URLSearchParams({ agent, run })}`;
    try {
      return EarlierCalls.parse(JSON.parse((await this.delivery.get(path, EARLIER_TIMEOUT_MS)).text)).calls;
    } catch {
      return [];
    }
  }

  /** Asking twice is harmless, so it is tried until the time is up. */
  async ask(request: ApprovalRequest, timeoutMs: number): Promise<Approval> {
    const [body, deadlineMs] = [JSON.stringify(request), Date.now() + timeoutMs];
    for (let failures = 0; ; failures++) {
      try {
        return Approval.parse(JSON.parse(await this.delivery.post(GATE_ROUTE.approvals, body, timeoutMs)));
      } catch (error) {
        const pauseMs = backoffMs(failures, RETRY);
        if (error instanceof Refusal || Date.now() + pauseMs > deadlineMs) throw error;
        await sleep(pauseMs, undefined, { signal: this.delivery.stopped });
      }
    }
  }

  /** Waits through outages of the monitor, for as long as the approval can last. */
  async wait(approval: Pick<Approval, "id" | "expiresAtMs">, signal?: AbortSignal): Promise<Approval> {
    const stopped = signal ? AbortSignal.any([signal, this.delivery.stopped]) : this.delivery.stopped;
    const path = `${GATE_ROUTE.approvals}/${encodeURIComponent(approval.id)}?waitMs=${MAX_APPROVAL_WAIT_MS}`;
    for (let failures = 0; ; ) {
      try {
        const { text } = await this.delivery.get(path, MAX_APPROVAL_WAIT_MS + 5000, { signal: stopped });
        const answer = Approval.parse(JSON.parse(text));
        if (answer.state !== "pending") return answer;
        failures = 0;
      } catch (error) {
        stopped.throwIfAborted();
        if (error instanceof Refusal) throw error;
        if (Date.now() > approval.expiresAtMs) return { ...approval, state: "expired" };
      }
      await sleep(backoffMs(failures++, RETRY), undefined, { signal: stopped });
    }
  }

  private async refresh(agent: string, kept: Kept, timeoutMs: number): Promise<void> {
    try {
      const path = `${GATE_ROUTE.rules}?${new URLSearchParams({ agent })}`;
      const { text, etag, unchanged } = await this.delivery.get(path, timeoutMs, { etag: kept.etag });
      if (!unchanged) {
        const { version, files, ...facts } = GateRules.parse(JSON.parse(text));
        kept.rules = { set: kept.rules?.set.version === version ? kept.rules.set : compileRules(files), facts };
        kept.etag = etag;
      }
      kept.failure = undefined;
    } catch (cause) {
      kept.failure = errorText(cause).replace(/\.$/, "");
      if (!this.delivery.stopped.aborted)
        this.delivery.report(new DeliveryError("The gate's rules could not be had", cause));
    }
    kept.askedAtMs = Date.now();
    kept.asking = undefined;
  }
}
