import type { Json } from "../../lib/json.js";

/** Stands for a structured attribute that has too many items. It is told by its identity. */
export const TOO_MANY_ITEMS: Json = Object.freeze({});

/** Arguments, a result and a history may each be as large as a value can be, and each be read twice. */
const VALUES_PER_SPAN = 6;
/** A history that is written as one attribute for each field of each message has thousands. */
const MAX_ENTRIES = 100_000;

/** The items that the values of one span may still take up in memory. */
export class Budget {
  spent = 0;
  private entries = 0;

  constructor(readonly settings: { maxDepth: number; maxItems: number; messages: boolean }) {}

  /** The most items that the next value may have. */
  get room(): number {
    const { maxItems } = this.settings;
    return Math.min(maxItems, maxItems * VALUES_PER_SPAN - this.spent);
  }

  /** Counts an attribute or an event. A span with too many of them cannot be read. */
  countEntry(): void {
    if (++this.entries > MAX_ENTRIES) throw new RangeError(`it has more than ${MAX_ENTRIES} attributes and events`);
  }
}
