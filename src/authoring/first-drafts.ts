// Rule files to start from, each made of one call or one row of a run.
import { Document, isMap, visit } from "yaml";
import { holdsRedacted } from "../engine/cel/equality.js";
import { microsOf } from "../engine/cel/time.js";
import { cell, foldChanges, hasEffect, type NetChange } from "../engine/judge/net-changes.js";
import { nameRow } from "../engine/judge/wording.js";
import { fieldPath, observe } from "../engine/learn/traffic.js";
import type { Check, Policy, RuleDocument, Write } from "../engine/rules/format.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { isBookkeeping, isIdentifier, plainName, wordsOf } from "../engine/stock/names.js";
import { groupBy } from "../lib/group.js";
import { isRow, type Json, type Row } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { Finding, Judgement } from "../model/verdict.js";

const MAX_DRAFTS = 40;
const MAX_LITERAL_LENGTH = 60;
const NARROW = "Narrow it to what is wrong, and add a `message`.";
const ON_TRIAL = "To put it on trial first, add `shadow: true`.";

export interface FirstDraft {
  title: string;
  yaml: string;
}

interface Sketch {
  title: string;
  advice: string;
  document: RuleDocument;
  /** How likely it is about what went wrong. */
  weight: number;
}

/** Those about the run's findings come first. Their ids are free in `rules`. */
export function firstDrafts({ evidence, verdict }: Judgement, rules: RuleSet): FirstDraft[] {
  const sketcher = new Sketcher(rules, evidence.run.agent, verdict.findings);
  const changesOf = groupBy(evidence.changes, ({ call }) => call);
  const isFlagged = new Set(verdict.findings.map(({ call }) => call));
  const calls = evidence.calls.filter(({ ok }) => ok);
  const ofEachTool = [...groupBy(calls, ({ tool }) => tool).values()].slice(0, MAX_DRAFTS).map((same) => {
    const writing = same.find(({ id }) => changesOf.has(id));
    return same.find(({ id }) => isFlagged.has(id)) ?? writing ?? (same[0] as Call);
  });
  const sketches = [
    ...sketcher.ofRows(foldChanges(evidence.changes, evidence.columns)),
    ...ofEachTool.flatMap((call) => sketcher.ofCall(call, foldChanges(changesOf.get(call.id) ?? [], evidence.columns))),
    sketcher.ofRun(),
  ];
  return sketches
    .sort((a, b) => b.weight - a.weight)
    .slice(0, MAX_DRAFTS)
    .map((sketch) => ({ title: sketch.title, yaml: yamlOf(sketch) }));
}

class Sketcher {
  constructor(
    private readonly rules: RuleSet,
    private readonly agent: string,
    private readonly findings: Finding[],
  ) {}

  /** For each table and operation, a check that flags the likes of one of its rows. */
  ofRows(changes: NetChange[]): Sketch[] {
    const groups = groupBy(this.mattering(changes), ({ table, op }) => `${op} ${table}`);
    return [...groups.values()].slice(0, MAX_DRAFTS).map((rows) => {
      const flagged = rows.find((row) => this.findingsOf(row).length > 0);
      const change = flagged ?? (rows[0] as NetChange);
      const { op, key, before, after } = change;
      const table = this.rules.program.tables.shortName(change.table);
      const named = this.findingsOf(change).flatMap(({ column }) => column ?? []);
      const image = op === "delete" ? "before" : "after";
      const test = likeness(image, after ?? before ?? {}, [...named, ...this.columnsOf(change)], named);
      const was = op === "update" && test?.isChoice ? likeness("before", before ?? {}, [test.field], []) : undefined;
      const check = {
        id: this.freeId(table, test?.field ?? op),
        when: was?.text,
        forbid: test?.text ?? true,
        column: op === "delete" ? undefined : test?.field,
      };
      return {
        title: `Rows like the ${op} of ${nameRow(table, key)}`,
        advice: `It flags each row that is like this run's.\n ${NARROW}`,
        document: policyOf({ for: table, on: op }, check),
        weight: flagged ? 6 : 3,
      };
    });
  }

  ofCall(call: Call, changes: NetChange[]): Sketch[] {
    const { tool } = call;
    const writes = this.mattering(changes);
    const flagged = this.findings.some((finding) => finding.call === call.id) ? 3 : 0;
    const args = isRow(call.args) ? call.args : {};
    const test = likeness("args", args, Object.keys(args), []);
    const ofArguments = test && {
      title: `Calls of ${tool} with ${test.field} like this one's`,
      advice: `It flags each call that is like this run's.\n ${NARROW}`,
      document: policyOf({ forCalls: tool }, { id: this.freeId(tool, test.field), forbid: test.text }),
      weight: writes.length > 0 ? 2 : 0,
    };
    const { values, intent } = observe(call, writes, { run: "", rows: writes.length, likes: [], vouched: false });
    const ofWrites =
      writes.length > 0
        ? this.contractOf(tool, writes, values)
        : intent !== "reads" && !call.readOnly && this.mustWrite(tool, intent === "writes");
    return [ofWrites, ofArguments].flatMap((sketch) => (sketch ? { ...sketch, weight: sketch.weight + flagged } : []));
  }

  ofRun(): Sketch {
    const check = { id: this.freeId("run", "writes"), require: "size(changes) > 0", message: "The run wrote nothing" };
    return {
      title: "The run as a whole",
      advice: 'Say what each run must leave behind, as with\n written("table").exists(row, ...).',
      document: { agents: [this.agent], ...policyOf({}, check) },
      weight: 0.5,
    };
  }

  private mustWrite(tool: string, isLikely: boolean): Sketch {
    const check: Check = { id: this.freeId(tool, "writes"), require: "size(call.changes) > 0", kind: "missing_effect" };
    return {
      title: `${tool} must write something`,
      advice: "This call said OK and wrote nothing. For a contract,\n start from a run in which it wrote.",
      document: policyOf({ forCalls: tool }, { ...check, message: "It said OK, and wrote nothing" }),
      weight: isLikely ? 4 : 1,
    };
  }

  private contractOf(tool: string, changes: NetChange[], values: Map<string, Json>): Sketch {
    const hasOne = this.rules.program.forAgent(this.agent).contracts.has(tool);
    const isTaken = !/^\w[\w.:-]*$/.test(tool) || this.isTaken(`contract.${tool}`);
    const groups = [...groupBy(changes, ({ table, op }) => `${op} ${table}`).values()];
    const writes = groups.map((rows) => this.writeOf(rows, values));
    return {
      title: `A contract for ${tool}${hasOne ? ", beside the one in force" : ""}`,
      advice: "It is drafted from one call, which may be wrong.\n Check which column must follow which argument.",
      document: { contracts: { [tool]: { id: isTaken ? this.freeId(tool, "contract") : undefined, writes } } },
      weight: hasOne ? 1 : 4,
    };
  }

  private writeOf(rows: NetChange[], values: Map<string, Json>): Write {
    const change = rows[0] as NetChange;
    const { op, key, after } = change;
    const many = rows.length > 1;
    const linked = (columns: string[], row: Row | null, byName: boolean): Record<string, string> | undefined => {
      const links = columns.flatMap((column) => {
        const path = sourceOf(column, many ? undefined : cell(row, column), values, byName);
        return path ? [[column, path]] : [];
      });
      return links.length > 0 ? Object.fromEntries(links) : undefined;
    };
    const expect = op === "delete" ? undefined : linked(this.columnsOf(change), after, true);
    const altered = new Set(rows.flatMap(({ changed }) => changed));
    const others = [...altered].filter((column) => !Object.hasOwn(expect ?? {}, column));
    return {
      [op]: this.rules.program.tables.shortName(change.table),
      many: many || undefined,
      where: linked(Object.keys(key), key, op !== "insert"),
      expect,
      mayChange: others.length > 0 ? others : undefined,
    };
  }

  private mattering(changes: NetChange[]): NetChange[] {
    return changes.filter((change) => hasEffect(change) && !this.rules.program.tables.ignoresTable(change.table));
  }

  /** Those that the write gave a value, less its key and those that every write moves. */
  private columnsOf({ table, op, key, before, after, changed }: NetChange): string[] {
    return (op === "update" ? changed : Object.keys(after ?? before ?? {})).filter(
      (column) =>
        !Object.hasOwn(key, column) && !isBookkeeping(column) && !this.rules.program.tables.ignores(table, column),
    );
  }

  private findingsOf({ table, key }: NetChange): Finding[] {
    const isOfRow = (finding: Finding): boolean => JSON.stringify(finding.key) === JSON.stringify(key);
    return this.findings.filter((finding) => finding.table === table && isOfRow(finding));
  }

  private isTaken(id: string): boolean {
    return this.rules.summaries.some((summary) => summary.id === id);
  }

  private freeId(...names: string[]): string {
    const words = names.flatMap((name) => wordsOf(name.slice(0, MAX_LITERAL_LENGTH)));
    const base = words.filter((word) => /^\w+$/.test(word)).join("-") || "check";
    let id = base;
    for (let suffix = 2; this.isTaken(id); suffix++) id = `${base}-${suffix}`;
    return id;
  }
}

const policyOf = (subject: Omit<Policy, "checks">, check: Check): RuleDocument => ({
  policies: [{ ...subject, checks: [check] }],
});

/** A condition that holds of this row's most telling field: a flagged one, else a choice or an amount, else any. */
function likeness(
  name: string,
  row: Row,
  fields: string[],
  flagged: string[],
): { field: string; text: string; isChoice: boolean } | undefined {
  const tests = fields.flatMap((field) => {
    const value = cell(row, field);
    if (value === undefined || !isLiteral(value)) return [];
    const isAmount = !isIdentifier(field) && /^-?(0|[1-9]\d*)(\.\d+)?$/.test(String(value));
    const comparison = isAmount ? `${Number(value) > 0 ? ">=" : "<="} ${value}` : `== ${JSON.stringify(value)}`;
    const isTelling = !isIdentifier(field) && value !== null && !/\s/.test(String(value));
    const rank = flagged.includes(field) ? 2 : Number(isTelling);
    return [{ field, text: `${fieldPath(name, field)} ${comparison}`, isChoice: !isAmount, rank }];
  });
  return tests.sort((a, b) => b.rank - a.rank)[0];
}

/** Short, plain, and likely to come again, which a time is not. */
function isLiteral(value: Json): boolean {
  if (typeof value !== "string") return value === null || typeof value !== "object";
  const isPlain = value.length <= MAX_LITERAL_LENGTH && !/[\p{Cc}\p{Cs}]/u.test(value);
  return isPlain && !holdsRedacted(value) && microsOf(value) === undefined;
}

/**
 * The argument or result that a column seems to follow. With `byName`, an argument of the column's name counts even
 * where the value differs, as that may be the very fault.
 */
function sourceOf(
  column: string,
  value: Json | undefined,
  values: Map<string, Json>,
  byName: boolean,
): string | undefined {
  const fields = [...values].filter(([path]) => path !== "args" && path !== "result");
  const isNamesake = (path: string): boolean => plainName(path.split(/[.[]/).at(-1) ?? "") === plainName(column);
  const isSame = (other: Json): boolean =>
    value !== undefined && value !== null && typeof value !== "object" && String(other) === String(value);
  const same = fields.filter(([, other]) => isSame(other)).map(([path]) => path);
  const asked = fields.find(([path]) => byName && path.startsWith("args") && isNamesake(path))?.[0];
  // That a flag or a small number is the same may be chance, unless both are ids.
  const isRare = (path: string): boolean =>
    typeof value !== "boolean" && (String(value).length > 1 || (isIdentifier(column) && isIdentifier(path)));
  const sameArgument = same.find((path) => path.startsWith("args") && isNamesake(path));
  return sameArgument ?? asked ?? same.find(isNamesake) ?? same.find(isRare);
}

function yamlOf({ advice, document: rules }: Sketch): string {
  const document = new Document(rules, { aliasDuplicateObjects: false });
  document.commentBefore = ` ${advice}\n ${ON_TRIAL}`;
  visit(document, {
    Seq(_, list) {
      list.flow = !list.items.some(isMap);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
