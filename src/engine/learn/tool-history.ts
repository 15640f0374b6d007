// The recent calls of one tool, and what they add up to.

import type { Finding } from "../../model/verdict.js";
import { plural } from "../judge/wording.js";
import type { RuleSet } from "../rules/rule-set.js";
import { compileContract } from "./breaches.js";
import { draftRules } from "./draft.js";
import type { Profile } from "./learned-set.js";
import type { Observation } from "./traffic.js";

export const CALLS_NEEDED = 30;
/** One long run says little of the next. */
const CALLS_PER_RUN = 10;
const MAX_CALLS = 300;
const MAX_VOUCHED = 50;
const MAX_ACTIONS = 50;
const CALLS_FOR_A_PROFILE = 5;
/** Calls in a row that must break a contract in the same way before the tool counts as changed. */
const STREAK = 10;
const STREAK_AFTER_A_DEPLOY = 3;
/** By what its name suggests, the share of its calls that a tool must be seen to write in before it is held to that. */
const WRITING_SHARES = { writes: 0, unknown: 0.2, reads: 0.9 };

interface Streak {
  calls: Observation[];
  /** What all of them broke. */
  breaches: string[];
}

export class ToolHistory {
  /** A sentence on the last change. */
  change: string | undefined;
  /** How many calls have been kept and later dropped to make room. */
  private dropped = 0;
  private calls: Observation[] = [];
  private readonly vouched: Observation[] = [];
  private readonly streaks = new Map<string, Streak>();
  /** The agent versions whose calls have fitted the contract. */
  private readonly fitting = new Set<string | undefined>();
  private readonly writing = new Map<string, { calls: number; wrote: number; share: number }>();
  private contract: RuleSet | undefined;
  private knownProfile: Profile | undefined;
  private sinceDraft = 0;
  private draftedFrom = 0;

  constructor(
    readonly tool: string,
    private readonly isAccepted: (like: string) => boolean,
    private readonly isBackwards: boolean,
  ) {}

  get callsSeen(): number {
    return this.dropped + this.soundCalls().length;
  }

  /** The calls to learn from: those that no stock check speaks against, and that may not be the start of a change. */
  soundCalls(): Observation[] {
    const doubted = new Set([...this.streaks.values()].flatMap(({ calls }) => calls));
    return [...this.vouched, ...this.calls.filter((call) => this.isSound(call) && !doubted.has(call))];
  }

  /** `judge` gives the findings of this call under a contract. */
  add(call: Observation, version: string | undefined, judge: (contract: RuleSet) => Finding[]): void {
    if (this.isBackwards && (this.change || this.calls.length === MAX_CALLS)) return;
    this.count(call);
    if (call.vouched) {
      if (this.vouched.push(call) > MAX_VOUCHED) this.vouched.shift();
      this.sinceDraft = Infinity;
      return;
    }
    if (this.calls.at(-CALLS_PER_RUN)?.run === call.run) return;
    this.redraft();
    if (this.calls.push(call) > MAX_CALLS) this.makeRoom();
    if (!this.isSound(call)) return;
    this.sinceDraft++;
    this.watchForChange(call, version, this.contract ? judge(this.contract) : []);
  }

  /** A long spell of faulty calls must not push out the sound ones. */
  private makeRoom(): void {
    const unsound = this.calls.filter((call) => !this.isSound(call));
    const oldest = (unsound.length > MAX_CALLS / 2 ? unsound[0] : this.calls[0]) as Observation;
    this.calls.splice(this.calls.indexOf(oldest), 1);
    if (this.isSound(oldest)) this.dropped++;
  }

  private isSound({ likes }: Observation): boolean {
    return likes.every(this.isAccepted);
  }

  private count({ action, intent, rows }: Observation): void {
    this.knownProfile = undefined;
    const counts = this.writing.get(action) ?? { calls: 0, wrote: 0, share: WRITING_SHARES[intent ?? "unknown"] };
    if (this.writing.size < MAX_ACTIONS) this.writing.set(action, counts);
    counts.calls++;
    if (rows > 0) counts.wrote++;
  }

  /** The contract that changes are noticed against is drafted anew as the calls grow by half. */
  private redraft(): void {
    if (this.sinceDraft < this.draftedFrom / 2) return;
    const calls = this.soundCalls();
    if (calls.length < CALLS_NEEDED) return;
    this.contract = compileContract(draftRules(new Map([[this.tool, calls]]), { learned: true }));
    [this.sinceDraft, this.draftedFrom] = [0, calls.length];
  }

  private watchForChange(call: Observation, version: string | undefined, findings: Finding[]): void {
    const key = JSON.stringify([version, call.action]);
    const earlier = this.streaks.get(key);
    this.streaks.delete(key);
    if (findings.length === 0) {
      if (this.fitting.size >= MAX_ACTIONS) this.fitting.clear();
      this.fitting.add(version);
      return;
    }
    const broken = findings.map(({ table, column }) => [table, column].filter(Boolean).join("."));
    const common = earlier?.breaches.filter((breach) => broken.includes(breach)) ?? [];
    const streak =
      earlier && common.length > 0
        ? { calls: [...earlier.calls, call], breaches: common }
        : { calls: [call], breaches: broken };
    const isDeploy = !this.fitting.has(version);
    const runs = new Set(streak.calls.map(({ run }) => run)).size;
    if (runs < (isDeploy ? STREAK_AFTER_A_DEPLOY : STREAK)) {
      if (this.streaks.size < MAX_ACTIONS) this.streaks.set(key, streak);
      return;
    }
    const since = isDeploy && version ? ` with version ${version} of the agent` : "";
    const places = [...new Set(streak.breaches)].slice(0, 3).join(", ");
    this.change = `It changed${since}: ${plural(streak.calls.length, "call")} in a row wrote ${places} differently.`;
    if (this.isBackwards) {
      this.streaks.set(key, streak);
      return;
    }
    this.calls = streak.calls;
    this.vouched.length = this.dropped = this.draftedFrom = 0;
    this.contract = undefined;
    this.streaks.clear();
  }

  profile(): Profile {
    if (this.knownProfile) return this.knownProfile;
    const actions = [...this.writing].map(([action, { calls, wrote, share }]) => ({
      action,
      writes: wrote > calls * share,
    }));
    const sound = [...this.vouched, ...this.calls.filter((call) => this.isSound(call))];
    const tables = [...new Set(sound.flatMap(({ changes }) => changes.map(({ table }) => table)))].sort();
    const most = Math.max(1, ...sound.map(({ rows }) => rows));
    const mostRows = sound.length >= CALLS_FOR_A_PROFILE ? { mostRows: 2 ** Math.ceil(Math.log2(most)) } : {};
    this.knownProfile = { actions: actions.sort((a, b) => (a.action < b.action ? -1 : 1)), tables, ...mostRows };
    return this.knownProfile;
  }
}
