// How rules name a column, a place inside a JSON column, or many of them by a wildcard.

/** A column, and the keys and list positions that lead into its value. */
export interface Place {
  column: string;
  steps: (string | number)[];
}

const STEP = /\.([^.[]+)|\[(\d+)\]/g;
const STEPS = new RegExp(`^(?:${STEP.source})+$`);

/** Reads `details.items[0].sku`. The longest start that is a column wins, so a column's name may hold a dot. */
export function placeOf(written: string, isColumn: (name: string) => boolean): Place {
  if (isColumn(written) || !/[.[]/.test(written)) return { column: written, steps: [] };
  const cuts = [...written.matchAll(/[.[]/g)].map(({ index }) => index).filter((at) => STEPS.test(written.slice(at)));
  const cut = cuts.findLast((at) => isColumn(written.slice(0, at)));
  if (cut === undefined) return { column: written, steps: [] };
  const steps = [...written.slice(cut).matchAll(STEP)].map(([, key, position]) => key ?? Number(position));
  return { column: written.slice(0, cut), steps };
}

export function spellPlace({ column, steps }: Place): string {
  return column + steps.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`)).join("");
}

/** Whether a name in a rule means this column, or a place inside it. */
export function namesColumn(written: string, column: string): boolean {
  if (written === column) return true;
  const starts = [...written.matchAll(/[.[]|$/g)].map(({ index }) => written.slice(0, index));
  return starts.some((start) => start === column || (start.includes("*") && wildcard(start, "[^.]*").test(column)));
}

/** `star` is what `*` stands for. */
export function wildcard(pattern: string, star = ".*"): RegExp {
  const pieces = pattern.split(/\*+/).map((piece) => piece.replace(/[^\w]/g, "\\$&"));
  return new RegExp(`^${pieces.join(star)}$`, "s");
}

/** Columns and places, as `ignore` and `mayChange` list them. A `*` stays within one step. */
export class PlaceSet {
  /** The entries that may lead into a column. */
  readonly paths: string[] = [];
  private readonly names = new Set<string>();
  private readonly patterns: RegExp[] = [];

  constructor(written: Iterable<string> = []) {
    for (const name of written) this.add(name);
  }

  add(written: string): void {
    this.names.add(written);
    if (/[.[]/.test(written)) this.paths.push(written);
    if (written.includes("*")) this.patterns.push(wildcard(written, "[^.]*"));
  }

  has(name: string): boolean {
    return this.names.has(name) || this.patterns.some((pattern) => pattern.test(name));
  }

  /** Whether it lists this place, or one around it. */
  covers({ column, steps }: Place): boolean {
    return this.has(column) || steps.some((_, at) => this.has(spellPlace({ column, steps: steps.slice(0, at + 1) })));
  }

  reachesInto(column: string): boolean {
    return this.paths.some((written) => written !== column && namesColumn(written, column));
  }

  [Symbol.iterator](): Iterator<string> {
    return this.names.values();
  }
}
