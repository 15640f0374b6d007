import { isRow, type Json } from "../lib/json.js";

/** A shorter value, such as 7, turns up by chance. It counts as an echo only in a field of the same name. */
const MIN_ECHO_LENGTH = 4;
/** Longer values are looked for one by one, since a pattern's size is limited. */
const MAX_PATTERN_LENGTH = 500;

export function escapePattern(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Remembers the values that were hidden, to hide them wherever else they are repeated. */
export class Echoes {
  /** By each way of writing a value, in lower case. */
  private readonly values = new Map<string, Json>();
  /** Each value that is long enough to be looked for in text. */
  readonly texts = new Set<string>();
  private readonly shortValues = new Set<string>();
  private readonly longTexts: string[] = [];
  private pattern: RegExp | undefined;

  constructor(private readonly hash: (value: Json) => Json) {}

  hide(value: Json, field: string): Json {
    this.remember(value, field);
    return this.hash(value);
  }

  inValue(value: Json, field = ""): Json {
    if (value === null || this.values.size + this.shortValues.size + this.longTexts.length === 0) return value;
    if (Array.isArray(value)) return value.map((item) => this.inValue(item, field));
    if (isRow(value)) {
      return Object.fromEntries(
        Object.entries(value).map(([name, item]) => [this.inText(name), this.inValue(item, name)]),
      );
    }
    const text = String(value);
    if (this.values.has(text.toLowerCase()) || this.shortValues.has(`${field}=${text}`)) return this.hash(value);
    return typeof value === "string" ? this.inText(value) : value;
  }

  inText(given: string): string {
    const text = this.longTexts.reduce((rest, long) => rest.replaceAll(long, String(this.hash(long))), given);
    if (this.values.size === 0) return text;
    if (!this.pattern) {
      // Longest first, and never inside a longer word or number, nor inside a hash.
      const forms = [...this.values.keys()].sort((one, other) => other.length - one.length);
      this.pattern = new RegExp(`(?<![a-z0-9])(?:${forms.map(escapePattern).join("|")})(?![a-z0-9])`, "gi");
    }
    return text.replace(this.pattern, (found) => String(this.hash(this.values.get(found.toLowerCase()) ?? found)));
  }

  remember(value: Json, field: string): void {
    if (value === null) return;
    if (typeof value === "object") {
      for (const [name, item] of Object.entries(value)) this.remember(item, Array.isArray(value) ? field : name);
      return;
    }
    const text = String(value);
    if (typeof value === "boolean" || text.length < MIN_ECHO_LENGTH) {
      this.shortValues.add(`${field}=${text}`);
      return;
    }
    if (this.texts.has(text)) return;
    this.texts.add(text);
    this.pattern = undefined;
    if (text.length > MAX_PATTERN_LENGTH) this.longTexts.push(text);
    else {
      // An error often quotes the request: as JSON, or in a URL.
      const forms = [text, JSON.stringify(text).slice(1, -1), encodeURIComponent(Buffer.from(text).toString())];
      for (const form of forms) this.values.set(form.toLowerCase(), value);
    }
  }
}
