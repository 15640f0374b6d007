// Measures JSON text before it is parsed: three bytes, `{},`, take about sixty in memory.
import { endOfString, isRow, type Json } from "../../lib/json.js";

const [QUOTE, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('",:[]{}');

export interface Extent {
  /** Where the value ends: at the comma, colon or bracket after it, or at the end of the text. */
  end: number;
  /** Its list items and fields at every level. An empty list or object counts as having one. */
  items: number;
  depth: number;
}

/** Measures the value that starts at `start`. It does not check that the text is JSON. */
export function measureJson(text: string, start = 0): Extent {
  let [items, level, depth] = [0, 0, 0];
  for (let at = start; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === OPEN_LIST || code === OPEN_OBJECT) {
      items++;
      if (++level > depth) depth = level;
    } else if (code === COMMA || code === COLON || code === CLOSE_LIST || code === CLOSE_OBJECT) {
      if (level === 0) return { end: at, items, depth };
      if (code === COMMA) items++;
      else if (code !== COLON) level--;
    }
  }
  return { end: text.length, items, depth };
}

/** Parsed JSON, or a list or object with too many items to parse at once. */
export type Piece = Json | LargeJson;

interface Member {
  text: string;
  items: number;
}

/** A list or object that stays text. Its members are parsed one at a time, as they are asked for. */
export class LargeJson {
  readonly isList: boolean;
  private fields: Map<string, Member> | undefined;

  constructor(
    private readonly text: string,
    private readonly maxItems: number,
    private readonly parse: (text: string) => Json,
  ) {
    this.isList = text.startsWith("[");
  }

  /** Parses trimmed text that has at most `maxItems` items, and else leaves it for later. */
  static or(text: string, items: number, maxItems: number, parse: (text: string) => Json): Piece {
    if (items <= maxItems) return parse(text);
    if (!/^[[{]/.test(text)) throw new SyntaxError("expected a list or an object");
    return new LargeJson(text, maxItems, parse);
  }

  *items(): Generator<Piece> {
    for (const { text, items } of this.members()) yield LargeJson.or(text, items, this.maxItems, this.parse);
  }

  keys(): string[] {
    return [...this.index().keys()];
  }

  field(name: string): Piece | undefined {
    const member = this.index().get(name);
    return member && LargeJson.or(member.text, member.items, this.maxItems, this.parse);
  }

  private index(): Map<string, Member> {
    if (this.fields) return this.fields;
    this.fields = new Map();
    let name: string | undefined;
    for (const { text, items } of this.isList ? [] : this.members()) {
      if (name !== undefined) this.fields.set(name, { text, items });
      else if (!text.startsWith('"')) throw new SyntaxError("expected a field's name");
      name = name === undefined ? String(this.parse(text)) : undefined;
    }
    return this.fields;
  }

  /** A list's items, or an object's names and values in turn. */
  private *members(): Generator<Member> {
    const { text, maxItems } = this;
    for (let at = 1, count = 1; at < text.length; count++) {
      if (count > maxItems) throw new RangeError(`a list or object has more than ${maxItems} members`);
      const { end, items } = measureJson(text, at);
      const goesOn = text[end] === (this.isList || count % 2 === 0 ? "," : ":");
      const closes = end === text.length - 1 && text[end] === (this.isList ? "]" : "}");
      if (goesOn ? end === text.length - 1 : !closes) throw new SyntaxError("a list or object breaks off");
      yield { text: text.slice(at, end).trim(), items };
      at = end + 1;
    }
  }
}

export function fieldOf(piece: Piece | undefined, name: string): Piece | undefined {
  if (piece instanceof LargeJson) return piece.field(name);
  return isRow(piece) ? piece[name] : undefined;
}

/** The items of a list. Anything else gives undefined. */
export function itemsOf(piece: Piece | undefined): Iterable<Piece> | undefined {
  if (piece instanceof LargeJson) return piece.isList ? piece.items() : undefined;
  return Array.isArray(piece) ? piece : undefined;
}

export function isObject(piece: Piece | undefined): boolean {
  return piece instanceof LargeJson ? !piece.isList : isRow(piece);
}

/** Why text is not JSON. A parser's own message may quote the text, which must not reach a log. */
export function syntaxProblem(error: SyntaxError): string {
  const position = /at position \d+/.exec(error.message)?.[0];
  if (/end of (?:JSON )?input|breaks off/i.test(error.message)) return "it breaks off";
  return position ? `unexpected text ${position}` : "unexpected text";
}
