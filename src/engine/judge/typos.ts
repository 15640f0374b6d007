// Tells a field that a call may leave out from one that a rule has misspelt.

import { distance } from "fastest-levenshtein";
import { isRow, type Json, type Row } from "../../lib/json.js";
import { didYouMean } from "../../lib/yaml.js";
import type { Evidence } from "../../model/evidence.js";
import { FatalRuleError } from "../cel/halt.js";
import type { RunScope } from "../cel/run-names.js";

const SHORTEST_NEAR_MISS = 5;

type Part = "args" | "result";

/** Where an object stands in the calls of one tool. Lists are passed through. */
interface Place {
  tool: string;
  part: Part;
  /** Empty, or dotted and ending in a dot. */
  path: string;
  /** The fields that the run's calls have there. */
  fields: Set<string>;
  inner: Map<string, Place>;
}

/** Another case or separator, or one slip of the hand. `line1` and `line2` are two names, and so are `id` and `ids`. */
function isNearMiss(name: string, other: string): boolean {
  const [a, b] = [name, other].map((text) => text.toLowerCase().replace(/[_-]/g, "")) as [string, string];
  if (a === b) return true;
  const stem = (text: string): string => text.replace(/\d|s$/g, "");
  if (Math.min(a.length, b.length) < SHORTEST_NEAR_MISS || Math.abs(a.length - b.length) > 1) return false;
  if (stem(a) === stem(b)) return false;
  const at = [...a].findIndex((letter, place) => letter !== b[place]);
  const swapped = at >= 0 && a.slice(0, at) + a[at + 1] + a[at] + a.slice(at + 2) === b;
  // One letter for another makes too many real pairs, such as `price_a` and `price_b`.
  return swapped || (a.length !== b.length && distance(a, b) === 1);
}

export class Typos {
  private readonly places = new Map<Json, Place>();
  private readonly watched = new Set<string>();
  private readonly unplaced = new Set<string>();
  private readonly verdicts = new Map<Place, Map<string, string | undefined>>();

  constructor(
    private readonly evidence: Evidence,
    private readonly rules: () => RunScope,
  ) {}

  /** Notes a tool whose calls the rules can reach. They are read only once a field is missed. */
  watch(tool: string): void {
    if (!this.watched.has(tool)) this.unplaced.add(tool);
    this.watched.add(tool);
  }

  /** Throws where an object is part of a call's arguments or result, and the field that it lacks is misspelt. */
  check(object: Row, field: string): void {
    for (const tool of this.unplaced) this.placeCalls(tool);
    this.unplaced.clear();
    const place = this.places.get(object);
    if (!place || place.fields.has(field)) return;
    const verdicts = this.verdicts.get(place) ?? new Map<string, string | undefined>();
    this.verdicts.set(place, verdicts);
    if (!verdicts.has(field)) verdicts.set(field, this.faultOf(place, field));
    const fault = verdicts.get(field);
    if (fault) throw new FatalRuleError(fault);
  }

  private faultOf({ tool, part, path, fields }: Place, field: string): string | undefined {
    const allowance = this.rules().allowance(tool, field);
    if (allowance === "tested") return undefined;
    const lists = this.evidence.coverage.arguments;
    const listed = part === "args" && lists && Object.hasOwn(lists, tool) ? lists[tool] : undefined;
    if (listed?.includes(path + field)) return undefined;
    const beside = (listed ?? []).filter((name) => name.startsWith(path)).map((name) => name.slice(path.length));
    const known = [...fields, ...beside.filter((name) => !name.includes("."))];
    const near = known.find((name) => isNearMiss(field, name));
    if (!near && (!listed || allowance)) return undefined;
    const what = `${part === "args" ? "argument" : "result field"} "${path}${field}"`;
    const hint = near ? ` Did you mean "${near}"?` : didYouMean(field, known);
    const lack = listed ? `no call of ${tool} has had the ${what}` : `no call of ${tool} in this run has the ${what}`;
    return `${lack}.${hint} If it is optional, test it with has()`;
  }

  private placeCalls(tool: string): void {
    const placeAt = (part: Part, path: string): Place => ({ tool, part, path, fields: new Set(), inner: new Map() });
    const visit = (value: Json | undefined, place: Place): void => {
      if (Array.isArray(value)) for (const item of value) visit(item, place);
      if (!isRow(value)) return;
      this.places.set(value, place);
      for (const [name, field] of Object.entries(value)) {
        place.fields.add(name);
        if (typeof field !== "object" || field === null) continue;
        const inner = place.inner.get(name) ?? placeAt(place.part, `${place.path}${name}.`);
        place.inner.set(name, inner);
        visit(field, inner);
      }
    };
    const calls = this.evidence.calls.filter((call) => call.tool === tool);
    for (const part of ["args", "result"] as const) {
      const root = placeAt(part, "");
      for (const call of calls) visit(call[part], root);
    }
  }
}
