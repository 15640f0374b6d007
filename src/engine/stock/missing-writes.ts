// A writing tool that said OK and wrote nothing.

import { isRow, type Json, type Row } from "../../lib/json.js";
import type { Call } from "../../model/call.js";
import { fingerprint } from "../cel/equality.js";
import { agrees } from "./comparison.js";
import type { Inspection } from "./inspection.js";
import { ACTION_ARGUMENTS, isIdentifier, plainName, wordsOf } from "./names.js";
import { saysDone } from "./outcomes.js";

const MAX_KNOWN_ROWS = 20;
const MAX_OBJECTS = 200;

export function findMissingWrites(inspection: Inspection): void {
  const known = new KnownRows();
  const { evidence, rules } = inspection.evaluation;
  const writable = new Set(inspection.calls);
  const done = new Set<string>();
  const request = (call: Call): string => call.tool + fingerprint(call.args ?? null);
  // Tries at one effect may overlap, so that the one that wrote comes second.
  const retried = new Set(inspection.calls.filter((call) => inspection.wrote(call)).map((call) => call.toolCallId));
  for (const call of evidence.calls) {
    const hasContract = rules.contracts.get(call.tool)?.some(({ rule }) => !rule.shadow);
    if (call.ok && writable.has(call) && !hasContract && inspection.isKnownToWrite(call)) {
      const sort = [shapeOf(call.result)];
      if (inspection.wrote(call)) inspection.note("stock.nothing-written", call, sort);
      else if (inspection.wouldShow(call) && saysDone(call) && !done.has(request(call)) && !known.satisfy(call)) {
        const message = `${call.tool} said OK, but wrote nothing.`;
        if (!call.toolCallId || !retried.has(call.toolCallId))
          inspection.note("stock.nothing-written", call, sort, { kind: "missing_effect", message });
      }
    }
    if (inspection.wrote(call)) done.add(request(call));
    if (call.ok && !inspection.isMeantToWrite(call)) known.add(call.result);
    for (const { after } of inspection.rowsOf(call)) known.add(after);
  }
}

/** A tool that has nothing to do often answers in another form. */
function shapeOf(result: Json | undefined): Json {
  if (!isRow(result)) return typeof result;
  return Object.keys(result)
    .sort()
    .slice(0, 30)
    .map((name) => (typeof result[name] === "boolean" ? `${name}=${result[name]}` : name));
}

/** The rows that the run has read or written so far, by their ids. */
class KnownRows {
  private readonly byId = new Map<string, Map<string, Json>[]>();

  add(value: Json | undefined): void {
    for (const row of objectsIn(value)) {
      const cells = new Map(Object.entries(row).map(([name, field]) => [plainName(name), field]));
      for (const [name, field] of Object.entries(row)) {
        if (!isIdentifier(name) || field === null || typeof field === "object") continue;
        this.byId.set(`${field}`, [cells, ...(this.byId.get(`${field}`) ?? []).slice(0, MAX_KNOWN_ROWS)]);
      }
    }
  }

  /** Whether the row that a call names was, when last seen, already as the call asks. */
  satisfy({ args, tool, result }: Call): boolean {
    if (wordsOf(tool).some((word) => /^(create|add|insert)$/.test(word))) return false;
    const fields = objectsIn(args).flatMap((row) => Object.entries(row));
    const asked = fields.filter(([name, value]) => value !== null && !isRow(value) && !ACTION_ARGUMENTS.includes(name));
    // A call that only names its row, such as one that closes it, says in its answer what it wanted.
    const wanted = asked.some(([name]) => !isIdentifier(name)) || !isRow(result) ? asked : Object.entries(result);
    return asked.some(([idName, id]) => {
      if (!isIdentifier(idName) || typeof id === "object") return false;
      const isIt = (cells: Map<string, Json>): boolean =>
        [plainName(idName), "id"].some((name) => `${cells.get(name)}` === `${id}`);
      const row = this.byId.get(`${id}`)?.find(isIt);
      if (!row) return false;
      const answers = wanted.map(([name, value]) => {
        const stored = row.get(plainName(name)) ?? row.get(plainName(name).replace(/^new/, ""));
        const answer = agrees(value, stored === undefined && row.has(plainName(name)) ? null : stored);
        return answer && isIdentifier(name) ? undefined : answer;
      });
      return answers.includes(true) && !answers.includes(false);
    });
  }
}

function objectsIn(value: Json | undefined, found: Row[] = [], depth = 0): Row[] {
  if (typeof value !== "object" || value === null || depth > 3 || found.length >= MAX_OBJECTS) return found;
  if (isRow(value)) found.push(value);
  for (const inner of Object.values(value)) objectsIn(inner, found, depth + 1);
  return found;
}
