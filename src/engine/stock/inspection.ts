// One run as the stock checks see it, and what they have said of it.

import { hash } from "node:crypto";
import { isRow, type Json } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import type { Evaluation } from "../judge/evaluation.js";
import type { NetChange } from "../judge/net-changes.js";
import type { Breach } from "../judge/report.js";
import type { Profile } from "../learn/learned-set.js";
import { actionOf, intentOf, isBookkeeping, isIdentifier } from "./names.js";

/** A call that wrote more is left to the check on the number of rows. */
export const MAX_ROWS_PER_CALL = 200;
const MAX_LEAVES = 2000;
const MAX_DEPTH = 8;

/** One thing that a check looked at. */
export interface Sighting {
  rule: string;
  call: Call | undefined;
  /** What tells it from the call's other sightings by the rule, such as an argument's name. */
  sort: Json[];
  /** Absent where all was well. */
  breach?: Breach;
  /**
   * `tool`: how a tool works, which may turn out to be its habit. `conduct`: what the agent did, which never does.
   * `custom`: what is wrong only in an agent that is seen to do otherwise.
   */
  about: "tool" | "conduct" | "custom";
}

/** What is known of an agent's tools. */
export interface Experience {
  profileOf(tool: string): Profile | undefined;
  /** So many calls have been seen that a tool with no profile is a rare one. */
  isSeasoned: boolean;
}

export class Inspection {
  readonly sightings: Sighting[] = [];
  /** The calls that are not declared read-only. */
  readonly calls: Call[];
  private readonly writers: Set<string | null>;
  private readonly writingJobs: Set<string>;
  private readonly rows = new Map<Call, NetChange[]>();

  constructor(
    readonly evaluation: Evaluation,
    private readonly experience: Experience,
  ) {
    const { calls, changes, changeCounts = [] } = evaluation.evidence;
    this.calls = calls.filter((call) => !evaluation.isReadOnly(call));
    const counted = [...changes, ...changeCounts].filter(({ table }) => !evaluation.tables.ignoresTable(table));
    this.writers = new Set(counted.map(({ call }) => call));
    this.writingJobs = new Set(calls.filter((call) => this.wrote(call)).map(jobOf));
  }

  note(rule: string, call: Call | undefined, sort: Json[], breach?: Breach, about: Sighting["about"] = "tool"): void {
    this.sightings.push({ rule, call, sort, breach, about });
  }

  noteConduct(rule: string, call: Call | undefined, sort: Json[], breach: Breach): void {
    this.note(rule, call, sort, breach, "conduct");
  }

  noteCustom(rule: string, breach: Breach | undefined): void {
    this.note(rule, undefined, [], breach, "custom");
  }

  profileOf(tool: string): Profile | undefined {
    return this.experience.profileOf(tool);
  }

  /** A written contract says better which rows a call must and may write. */
  hasContract({ tool }: Pick<Call, "tool">): boolean {
    return this.evaluation.rules.contracts.get(tool)?.some(({ rule }) => !rule.shadow) === true;
  }

  /** An update that left its row as it was counts. */
  wrote(call: Call): boolean {
    return this.writers.has(call.id);
  }

  rowsOf(call: Call): NetChange[] {
    const { tables } = this.evaluation;
    const rows =
      this.rows.get(call) ?? this.evaluation.netOfCall(call).filter(({ table }) => !tables.ignoresTable(table));
    this.rows.set(call, rows);
    return rows;
  }

  /** The columns that an update changed, less those that move with every write. */
  changedColumns(row: NetChange): string[] {
    return this.evaluation.alteredColumns(row).filter((column) => !isBookkeeping(column));
  }

  /** By what such calls were seen to do, or else by its name. */
  isMeantToWrite(call: Call): boolean {
    const known = this.recordOf(call);
    if (known) return known.writes;
    const intent = intentOf(call);
    return intent === "writes" || (intent === undefined && this.writingJobs.has(jobOf(call)));
  }

  /** A name is taken on trust only at first: a rare tool that has never been seen to write may well keep its data elsewhere. */
  isKnownToWrite(call: Call): boolean {
    const hasWritten =
      this.writingJobs.has(jobOf(call)) || this.evaluation.evidence.coverage.markedTools.includes(call.tool);
    return this.isMeantToWrite(call) && (hasWritten || !this.experience.isSeasoned || !!this.profileOf(call.tool));
  }

  private recordOf(call: Call): Profile["actions"][number] | undefined {
    const own = actionOf(call);
    return this.profileOf(call.tool)?.actions.find(({ action }) => action === own);
  }

  /** Whether all of the run's calls are there, and no write to a watched table can have gone unseen. */
  showsEveryWrite(): boolean {
    const { coverage, evidence } = this.evaluation;
    if (!coverage.hasSource || coverage.callsMissing || evidence.coverage.unwatched?.length) return false;
    return coverage.blindCalls.every((call) => intentOf(call) === "reads");
  }

  /** Whether a write by this call would have been seen. */
  wouldShow(call: Call): boolean {
    const { coverage, evidence } = this.evaluation;
    if (!coverage.hasSource || coverage.doubtOfWrites(call) || evidence.coverage.unwatched?.length) return false;
    const { tables, markedTools, seenThroughMs } = evidence.coverage;
    if (seenThroughMs < call.endMs) return false;
    if (tables === "all") return true;
    const usual = this.profileOf(call.tool)?.tables ?? [];
    if (usual.length > 0) return usual.every((table) => !coverage.doubtOfCall(call, table));
    // It may keep its data elsewhere, unless it has been seen to write here.
    return markedTools.includes(call.tool) || this.writingJobs.has(jobOf(call)) || !!call.snapshots?.length;
  }
}

function jobOf(call: Call): string {
  return `${call.tool} ${actionOf(call)}`;
}

/** The same for all sightings of one sort, such as one argument of one tool against one column. */
export function likeOf({ rule, call, sort }: Sighting): string {
  return JSON.stringify([rule, call ? jobOf(call) : "", ...sort]);
}

/** A learned set holds digests, since a like may quote a run. */
export function digestOf(text: string): string {
  return hash("sha256", text).slice(0, 16);
}

export type Leaf = [name: string, value: string | number | boolean];

/** The plain values in some JSON, each with the name of the nearest field, up to a limit. */
export function leavesOf(value: Json | undefined, name = "", leaves: Leaf[] = [], depth = 0): Leaf[] {
  if (value === undefined || value === null || depth > MAX_DEPTH) return leaves;
  if (typeof value !== "object") leaves.push([name, value]);
  else {
    for (const [field, inner] of Object.entries(value)) {
      if (leaves.length >= MAX_LEAVES) break;
      leavesOf(inner, isRow(value) ? field : name, leaves, depth + 1);
    }
  }
  return leaves;
}

export function idsOf({ args }: Call): string[] {
  return leavesOf(args).flatMap(([name, value]) => (isIdentifier(name) ? [String(value)] : []));
}

export function isWhole(leaves: Leaf[]): boolean {
  return leaves.length < MAX_LEAVES;
}
