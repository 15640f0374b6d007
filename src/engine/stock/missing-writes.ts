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

const RULE = "stock.nothing-written";

export function findMissingWrites(inspection: Inspection): void {
  const known = new KnownRows();
  const writable = new Set(
    inspection.calls.filter((call) => call.ok && !inspection.hasContract(call) && inspection.isKnownToWrite(call)),
  );
  if (writable.size === 0) return;
  const requestOf = ({ tool, args }: Call): string => tool + fingerprint(args ?? null);
  // Tries at one effect may overlap, so that the one that wrote comes second.
  const writers = inspection.calls.filter((call) => inspection.wrote(call));
  const retried = new Set(writers.flatMap((call) => (call.toolCallId ? [call.toolCallId + requestOf(call)] : [])));
  const done = new Set<string>();
  const isNeedless = (call: Call): boolean =>
    done.has(requestOf(call)) || retried.has(call.toolCallId + requestOf(call)) || known.satisfy(call);
  for (const call of inspection.evaluation.evidence.calls) {
    if (writable.has(call)) {
      const sort = [shapeOf(call.result)];
      if (inspection.wrote(call)) inspection.note(RULE, call, sort);
      else if (inspection.wouldShow(call) && saysDone(call) && !isNeedless(call))
        inspection.note(RULE, call, sort, {
          kind: "missing_effect",
          message: `${call.tool} said OK, but wrote nothing.`,
        });
    }
    if (inspection.wrote(call)) done.add(requestOf(call));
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

  private readonly unread: (Json | undefined)[] = [];

  add(value: Json | undefined): void {
    this.unread.push(value);
  }

  /** Most runs never ask, so rows are indexed only when one does. */
  private index(): void {
    for (const row of this.unread.splice(0).flatMap((value) => objectsIn(value))) {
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
    this.index();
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
        const stored = row.get(row.has(plainName(name)) ? plainName(name) : plainName(name).replace(/^new/, ""));
        const answer = agrees(value, stored);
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
