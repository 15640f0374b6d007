import { hash } from "node:crypto";
import { canonicalJson } from "../../lib/json.js";
import type { LiveSettings } from "../settings.js";
import { SystemError } from "../system-error.js";
import type { Usage } from "./attempt.js";
import { costOf } from "./attempt.js";
import type { Entry, Journal } from "./journal.js";

export interface Paid<T> {
  value: T;
  usage: Usage[];
  useless?: boolean;
}

/**
 * Makes one paid request of an attempt, unless the journal has the reply to the same `request`.
 * With no `request`, the reply is only counted.
 */
export type Pay = <T>(request: unknown, send: () => Promise<Paid<T>>) => Promise<T>;

export class SpendingLimit extends Error {}

type Reply = Extract<Entry, { type: "reply" }>;

/** Every paid request of a live run goes through here. */
export class Budget {
  private spentUsd = 0;
  /** Set by a reply whose cost is not known. No attempt may spend more after it. */
  private blind: SystemError | undefined;
  private readonly kept = new Map<string, unknown>();
  private readonly usage = new Map<string, Usage[]>();

  constructor(
    private readonly journal: Journal,
    private readonly limits: Pick<LiveSettings, "maxCostUsd" | "prices">,
  ) {
    for (const entry of journal.entries) {
      if (entry.type !== "reply") continue;
      this.count(entry);
      if (entry.key) this.kept.set(entry.key, entry.value);
    }
  }

  /** All that an attempt has used, by role and model, earlier tries included. */
  usageOf(attempt: string): Usage[] {
    return this.usage.get(attempt) ?? [];
  }

  payerFor(attempt: string): Pay {
    return async <T>(request: unknown, send: () => Promise<Paid<T>>): Promise<T> => {
      const key = request === undefined ? undefined : hash("sha256", canonicalJson([attempt, request]), "base64url");
      if (key && this.kept.has(key)) return this.kept.get(key) as T;
      if (this.blind) throw this.blind;
      const { maxCostUsd } = this.limits;
      if (maxCostUsd !== undefined && this.spentUsd >= maxCostUsd) {
        throw new SpendingLimit(`$${this.spentUsd.toFixed(2)} is spent, and maxCostUsd is ${maxCostUsd}`);
      }
      const { value, usage, useless } = await send();
      const entry: Reply = { type: "reply", attempt, usage, ...(key && !useless ? { key, value } : {}) };
      this.count(entry);
      this.blind ??= this.unknownCost(usage);
      await this.journal.append(entry);
      if (this.blind) throw this.blind;
      return value;
    };
  }

  private unknownCost(usage: Usage[]): SystemError | undefined {
    const { maxCostUsd, prices } = this.limits;
    const unknown = usage.find((used) => costOf([used], prices) === null);
    if (maxCostUsd === undefined || !unknown) return undefined;
    const { role, model, unmetered } = unknown;
    const need = unmetered ? `"usage" in the ${role}'s replies, and one had none` : `a price for "${model}"`;
    return new SystemError(role, `maxCostUsd needs ${need}`, { lasting: true });
  }

  private count({ attempt, usage }: Reply): void {
    const totals = this.usageOf(attempt);
    this.usage.set(attempt, totals);
    for (const used of usage) {
      this.spentUsd += costOf([used], this.limits.prices) ?? 0;
      const total = totals.find(({ role, model }) => role === used.role && model === used.model);
      if (total) addTo(total, used);
      else totals.push({ ...used });
    }
  }
}

function addTo(total: Usage, used: Usage): void {
  for (const kind of ["inputTokens", "cachedInputTokens", "cacheWriteTokens", "outputTokens"] as const) {
    if (used[kind]) total[kind] = (total[kind] ?? 0) + used[kind];
  }
  if (used.unmetered) total.unmetered = true;
}
