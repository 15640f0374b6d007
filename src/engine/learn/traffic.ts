import { isRow, type Json } from "../../lib/json.js";
import type { Evidence } from "../../model/evidence.js";
import { RunCoverage } from "../judge/coverage.js";
import { foldChanges, type NetChange } from "../judge/net-changes.js";

const MAX_DEPTH = 3;
const MAX_CALLS_PER_TOOL = 2000;

/** One successful call whose writes were all seen. */
export interface Observation {
  /** Everything in its arguments and result, by the expression that gives it. */
  values: Map<string, Json>;
  changes: NetChange[];
}

/** What tools were seen to do. */
export class Traffic {
  readonly byTool = new Map<string, Observation[]>();
  readonly ignored = new Map<string, string[]>();

  ignore(table: string, columns: string[]): void {
    if (columns.length > 0) this.ignored.set(table, columns);
  }

  add(evidence: Evidence): void {
    const coverage = new RunCoverage(evidence, (call) => call.readOnly === true);
    for (const call of evidence.calls) {
      if (!call.ok || !coverage.hasSource || coverage.doubtOfWrites(call)) continue;
      const seen = this.byTool.get(call.tool) ?? [];
      this.byTool.set(call.tool, seen);
      if (seen.length >= MAX_CALLS_PER_TOOL) continue;
      const values = new Map([...paths("args", call.args), ...paths("result", call.result)]);
      seen.push({ values, changes: foldChanges(evidence.changes.filter((change) => change.call === call.id)) });
    }
  }
}

export function fieldPath(path: string, name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) && !/^(in|true|false|null)$/.test(name)
    ? `${path}.${name}`
    : `${path}[${JSON.stringify(name)}]`;
}

function paths(path: string, value: Json | undefined, depth = 0): [string, Json][] {
  if (value === undefined) return [];
  const fields = isRow(value) && depth < MAX_DEPTH ? Object.entries(value) : [];
  return [[path, value], ...fields.flatMap(([name, field]) => paths(fieldPath(path, name), field, depth + 1))];
}
