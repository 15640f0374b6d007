// Holds production runs to the stock checks and to what has been learned of their agent.
import { setImmediate as nextTurn } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { learnedSetOf } from "../audit/sql/learned-sets.js";
import type { LearnedSet } from "../engine/learn/learned-set.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { addSuspicions } from "../engine/stock/suspicions.js";
import type { Evidence } from "../model/evidence.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import type { StockRecord } from "../model/suspect.js";
import type { Verdict } from "../model/verdict.js";
import { label } from "../store/db.js";
import type { LearningContext } from "./context.js";
import { versionInForce } from "./sql/agents.js";
import { switchedOff } from "./sql/checks.js";

/** How soon a node goes by what another has learned or turned off. */
const FRESH_MS = 2000;
const TURN_MS = 20;
const MAX_AGENTS = 1000;
const MAX_SETS = 100;

export class ChecksInForce {
  private readonly records = new LRUCache<string, StockRecord>({ max: MAX_AGENTS, ttl: FRESH_MS });
  /** The engine keeps its compiled contracts with these objects. */
  private readonly sets = new LRUCache<string, LearnedSet>({ max: MAX_SETS });
  private lastTurn = 0;

  constructor(private readonly context: LearningContext) {}

  /** This node has learned or switched something. */
  refresh(): void {
    this.records.clear();
  }

  async judge(scope: Scope, evidence: Evidence, verdict: Verdict, rules: RuleSet): Promise<Verdict> {
    if (!this.context.settings.enabled || scope !== PRODUCTION || evidence.run.ending === "open") return verdict;
    return this.add(evidence, verdict, rules, await this.recordOf(evidence.run.agent));
  }

  /**
   * A stored run is held to what it was held to then, less the checks that have been turned off since.
   * So judging history again makes no suspect of an old run by what was learned later.
   */
  async judgeAgain(evidence: Evidence, verdict: Verdict, rules: RuleSet): Promise<Verdict> {
    const { stock } = evidence;
    if (!stock || !this.context.settings.enabled) {
      delete evidence.stock;
      return verdict;
    }
    const { off = [] } = await this.recordOf(evidence.run.agent);
    return this.add(evidence, verdict, rules, { ...stock, off: [...new Set([...(stock.off ?? []), ...off])] });
  }

  private async add(evidence: Evidence, verdict: Verdict, rules: RuleSet, record: StockRecord): Promise<Verdict> {
    const learned = record.learned === undefined ? undefined : await this.setOf(record.learned);
    const off = record.off?.length ? record.off : undefined;
    // A batch of runs takes long enough to keep requests and heartbeats waiting.
    if (performance.now() - this.lastTurn > TURN_MS) {
      await nextTurn();
      this.lastTurn = performance.now();
    }
    try {
      const suspected = addSuspicions(evidence, verdict, { rules, learned, off });
      evidence.stock = { learned: learned?.version, off };
      return suspected;
    } catch (err) {
      // These checks only warn, so a fault in one must not cost the run its verdict.
      this.context.log.error({ err, run: evidence.run.id }, "the stock and learned checks failed");
      delete evidence.stock;
      return verdict;
    }
  }

  private async recordOf(agent: string): Promise<StockRecord> {
    const { db, settings } = this.context;
    let record = this.records.get(agent);
    if (!record) {
      const off = [...new Set([...settings.disabled, ...(await switchedOff(db))])].sort();
      record = { learned: await versionInForce(db, label(agent)), off };
      this.records.set(agent, record);
    }
    return record;
  }

  private async setOf(version: string): Promise<LearnedSet | undefined> {
    const set =
      this.sets.get(version) ?? JSON.parse((await learnedSetOf(this.context.db, version)) ?? "null") ?? undefined;
    this.sets.set(version, set);
    return set;
  }
}
