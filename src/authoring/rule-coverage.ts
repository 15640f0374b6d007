// What runs wrote that no rule looks at, and the rules that look at nothing.
import type { Explained } from "../engine/judge/explain.js";
import { namesColumn } from "../engine/rules/column-path.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { columnUse } from "../engine/rules/usage.js";
import type { Evidence } from "../model/evidence.js";
import { changedColumns } from "./run-text.js";

export interface ToolCoverage {
  tool: string;
  /** Its calls that wrote. */
  calls: number;
  contract: boolean;
  /** The checks that applied to its calls, or to rows that it wrote last. */
  checks: string[];
}

export interface CoverageReport {
  runs: number;
  tools: ToolCoverage[];
  /** `free` is a column that rules allow to change, and never read. */
  unreadColumns: { table: string; column: string; rows: number; tools: string[]; free: boolean }[];
  neverApplied: { id: string; file: string; line: number; why: string }[];
  neverFired: { id: string; file: string; line: number; applied: number }[];
}

interface Column {
  rows: number;
  tools: Set<string>;
  compared: boolean;
}

export class RuleCoverage {
  private runs = 0;
  private readonly tools = new Map<string, { calls: number; contract: boolean; checks: Set<string> }>();
  private readonly columns = new Map<string, Map<string, Column>>();
  private readonly outcomes = new Map<string, { applied: number; fired: boolean; why?: string }>();

  constructor(private readonly rules: RuleSet) {}

  add({ calls, changes }: Evidence, explained: Explained): void {
    this.runs++;
    const toolOf = new Map(calls.map(({ id, tool }) => [id, tool]));
    for (const call of new Set(changes.map((change) => change.call))) {
      const tool = toolOf.get(call ?? "");
      if (tool === undefined) continue;
      const seen = this.tools.get(tool) ?? { calls: 0, contract: false, checks: new Set<string>() };
      this.tools.set(tool, { ...seen, calls: seen.calls + 1 });
    }
    for (const change of changes) {
      if (change.op !== "insert" && change.op !== "update") continue;
      const columns = this.columns.get(change.table) ?? new Map<string, Column>();
      this.columns.set(change.table, columns);
      for (const name of changedColumns(change)) {
        if (change.op === "insert" && (change.after?.[name] === null || name in change.key)) continue;
        const column = columns.get(name) ?? { rows: 0, tools: new Set<string>(), compared: false };
        columns.set(name, column);
        column.rows++;
        column.tools.add(toolOf.get(change.call ?? "") ?? "no known call");
      }
    }
    this.addOutcomes(explained, toolOf);
  }

  private addOutcomes({ rules, applied }: Explained, toolOf: Map<string, string>): void {
    for (const { id, type, outcome, why, subjects } of rules) {
      const seen = this.outcomes.get(id) ?? { applied: 0, fired: false };
      this.outcomes.set(id, seen);
      if (applied.includes(id)) seen.applied++;
      seen.fired ||= outcome === "failed";
      // A `when` that did not hold says more than a run that had no such row.
      if (subjects.length > 0 || seen.why === undefined) seen.why = why;
      for (const { call, comparisons } of subjects.filter((subject) => subject.outcome !== "skipped")) {
        const tool = this.tools.get(toolOf.get(call ?? "") ?? "");
        if (type === "check") tool?.checks.add(id);
        else if (tool) tool.contract = true;
        for (const { table, column } of comparisons) {
          for (const [name, written] of this.columns.get(table ?? "") ?? [])
            written.compared ||= namesColumn(column, name);
        }
      }
    }
  }

  report(): CoverageReport {
    const written = this.rules.summaries.flatMap(({ id, type, file, line }) => {
      const {
        applied = 0,
        fired = false,
        why = "no run was by an agent that it holds for",
      } = this.outcomes.get(id) ?? {};
      return type === "builtin" || type === "approval" ? [] : [{ id, file, line, applied, fired, why }];
    });
    return {
      runs: this.runs,
      tools: [...this.tools].map(([tool, seen]) => ({ tool, ...seen, checks: [...seen.checks] })),
      unreadColumns: this.unreadColumns(),
      neverApplied: written
        .filter(({ applied }) => applied === 0)
        .map(({ id, file, line, why }) => ({ id, file, line, why })),
      neverFired: written
        .filter(({ applied, fired }) => applied > 0 && !fired)
        .map(({ id, file, line, applied }) => ({ id, file, line, applied })),
    };
  }

  private unreadColumns(): CoverageReport["unreadColumns"] {
    const { tables } = this.rules.program;
    const uses = columnUse(this.rules);
    return [...this.columns].flatMap(([table, columns]) => {
      const { read = [], free = [] } = uses.get(table) ?? {};
      const names = (some: Iterable<string>, column: string): boolean =>
        [...some].some((name) => namesColumn(name, column));
      return [...columns]
        .filter(([column]) => !tables.ignoresTable(table) && !tables.ignores(table, column))
        .filter(([column, { compared }]) => !compared && !names(read, column))
        .map(([column, { rows, tools }]) => ({ table, column, rows, tools: [...tools], free: names(free, column) }));
    });
  }
}
