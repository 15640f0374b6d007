// Learns what an agent's tools do from its runs, wrong ones included.

import { parse } from "yaml";
import { groupBy } from "../../lib/group.js";
import { canonicalJson } from "../../lib/json.js";
import type { Evidence } from "../../model/evidence.js";
import type { Finding } from "../../model/verdict.js";
import type { RuleSet } from "../rules/rule-set.js";
import { inspect } from "../stock/checks.js";
import { digestOf, likeOf, type Sighting } from "../stock/inspection.js";
import { rowCounts } from "../stock/row-counts.js";
import { breachesOf, compileContract, evaluationOf } from "./breaches.js";
import { draftRules } from "./draft.js";
import type { LearnedSet, LearnedTool } from "./learned-set.js";
import { CALLS_NEEDED, ToolHistory } from "./tool-history.js";
import { type Observation, observe } from "./traffic.js";

const MAX_TOOLS = 300;
const MAX_LIKES = 20_000;
/** A check that fires on this share of its chances has met the way that a tool works. Any less may be a bug. */
const HABIT_SHARE = 0.95;
const RUNS_FOR_A_HABIT = 3;
/** What held this often, and more often than not, is how the tool is meant to work, whatever it does later. */
const TIMES_TO_PROVE = 5;
const RUNS_TO_BE_SEASONED = 25;
const RUNS_FOR_A_CUSTOM = 10;
const CUSTOM_SHARE = 0.7;

interface Tally {
  held: number;
  fired: number;
  proven: boolean;
  falseAlarm: boolean;
}

/** Takes one agent's ended runs, oldest first. Its memory is bounded. */
export class Learner {
  private readonly tools = new Map<string, ToolHistory>();
  /** By the digest of a like, in how many runs its check held and fired. */
  private readonly likes = new Map<string, Tally>();
  /** By rule, the one like of each check that holds only for an agent that keeps to it. */
  private readonly customs = new Map<string, string>();
  private runs = 0;
  private agent: string | undefined;

  /** With the written rules, what they ignore is not learned. Runs that come newest first are read back to a tool's last change. */
  constructor(
    private readonly rules?: RuleSet,
    private readonly order: "oldest-first" | "newest-first" = "oldest-first",
  ) {}

  add(evidence: Evidence, { falseAlarm = false }: { falseAlarm?: boolean } = {}): void {
    const evaluation = evaluationOf(evidence, this.rules);
    if (!evaluation) return;
    const { run, calls, changeCounts } = evidence;
    this.agent = run.agent;
    this.runs++;
    const inspection = inspect(evaluation, { profileOf: (tool) => this.tools.get(tool)?.profile(), isSeasoned: false });
    this.tally(inspection.sightings, falseAlarm);
    if (!evaluation.coverage.hasSource || changeCounts) return;

    const fired = groupBy(
      inspection.sightings.filter(({ breach }) => breach),
      ({ call }) => call,
    );
    const counts = rowCounts(inspection);
    const seen = calls.filter((call) => call.ok && !evaluation.coverage.doubtOfWrites(call));
    for (const [tool, ofTool] of groupBy(seen, (call) => call.tool)) {
      const history = this.historyOf(tool);
      let judged: Map<string | null, Finding[]> | undefined;
      for (const call of history ? ofTool : []) {
        const likes = (fired.get(call) ?? [])
          .filter(({ about }) => about === "tool")
          .map((sighting) => digestOf(likeOf(sighting)));
        const facts = { run: run.id, rows: counts.get(call.id) ?? 0, likes, vouched: falseAlarm };
        history?.add(observe(call, inspection.rowsOf(call), facts), run.agentVersion, (contract) => {
          judged ??= groupBy(breachesOf(evaluation, tool, contract), (finding) => finding.call);
          return judged.get(call.id) ?? [];
        });
      }
    }
  }

  /** By tool, the calls that a contract can be drafted from, however few. */
  soundCalls(): Map<string, Observation[]> {
    const entries = [...this.tools].map(([tool, history]) => [tool, history.soundCalls()] as const);
    return new Map(entries.filter(([, calls]) => calls.length > 0));
  }

  learned(): LearnedSet {
    const tools = [...this.tools.values()]
      .sort((a, b) => (a.tool < b.tool ? -1 : 1))
      .map((history) => this.entryOf(history));
    const accepted = [...this.likes.keys()].filter((like) => this.isAccepted(like)).sort();
    const customs = [...this.customs]
      .filter(([, like]) => this.isCustom(like))
      .map(([rule]) => rule)
      .sort();
    // Parsing drops the comments, which hold the counts.
    const judging = tools.map(({ tool, profile, yaml }) => [tool, profile, yaml && parse(yaml)]);
    const known = { accepted, customs, isSeasoned: this.runs >= RUNS_TO_BE_SEASONED };
    return { version: digestOf(canonicalJson([judging, known])), tools, ...known };
  }

  private entryOf(history: ToolHistory): LearnedTool {
    const { tool, change, callsSeen } = history;
    const entry = {
      tool,
      callsSeen,
      callsNeeded: CALLS_NEEDED,
      ...(change ? { change } : {}),
      profile: history.profile(),
    };
    const calls = history.soundCalls();
    if (calls.length < CALLS_NEEDED)
      return { ...entry, callsSeen: calls.length, state: change ? "changed" : "learning" };
    const yaml = draftRules(new Map([[tool, calls]]), { learned: true, agent: this.agent });
    return { ...entry, state: "learned", ...(compileContract(yaml) && { rule: `learned.${tool}`, yaml }) };
  }

  private historyOf(tool: string): ToolHistory | undefined {
    if (!this.tools.has(tool) && this.tools.size < MAX_TOOLS)
      this.tools.set(tool, new ToolHistory(tool, (like) => this.isAccepted(like), this.order === "newest-first"));
    return this.tools.get(tool);
  }

  private tally(sightings: Sighting[], falseAlarm: boolean): void {
    for (const [text, alike] of groupBy(sightings, likeOf)) {
      const like = digestOf(text);
      const fired = alike.some(({ breach }) => breach);
      if (alike[0]?.about === "custom") this.customs.set(alike[0].rule, like);
      const isTold = fired && falseAlarm;
      if (!isTold && (alike[0]?.about === "conduct" || (!this.likes.has(like) && this.likes.size >= MAX_LIKES)))
        continue;
      const tally = this.likes.get(like) ?? { held: 0, fired: 0, proven: false, falseAlarm: false };
      this.likes.set(like, tally);
      tally[fired ? "fired" : "held"]++;
      tally.proven ||= tally.held >= TIMES_TO_PROVE && tally.held > tally.fired;
      tally.falseAlarm ||= isTold;
    }
  }

  private isCustom(like: string): boolean {
    const { held = 0, fired = 0 } = this.likes.get(like) ?? {};
    return held >= RUNS_FOR_A_CUSTOM && held >= (held + fired) * CUSTOM_SHARE;
  }

  private isAccepted(like: string): boolean {
    const { held = 0, fired = 0, proven, falseAlarm } = this.likes.get(like) ?? {};
    return falseAlarm || (!proven && fired >= RUNS_FOR_A_HABIT && fired >= (held + fired) * HABIT_SHARE);
  }
}
