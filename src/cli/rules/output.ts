// How the `rules` commands print, and the counts that they take.
import { printable } from "../../engine/judge/wording.js";
import { InputError } from "../../lib/errors.js";

export interface FormatFlag {
  format: "text" | "json" | "jsonl";
}

/** Prints one result. */
export function print({ format }: FormatFlag, value: object, lines: () => string[]): void {
  if (format === "text") console.log(lines().map(printable).join("\n"));
  else console.log(JSON.stringify(value, null, format === "json" ? 2 : undefined));
}

/** Prints results as they come. As `json` they are one list, which `end` prints. */
export function listPrinter(flags: FormatFlag): { add(value: object, lines: () => string[]): void; end(): void } {
  const items: object[] = [];
  return flags.format === "json"
    ? { add: (value) => void items.push(value), end: () => print(flags, items, () => []) }
    : { add: (value, lines) => print(flags, value, lines), end: () => {} };
}

export function countOf(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InputError(`${flag}: expected a whole number above 0`);
  return Number(text);
}

/** Counts how often each name is met. */
export class Counts extends Map<string, number> {
  add(name: string): void {
    this.set(name, (this.get(name) ?? 0) + 1);
  }

  lines(): string[] {
    return [...this].sort().map(([name, count]) => `  ${name}: ${count}`);
  }
}
