// YAML that parses, and still cannot be what its author meant, or would take too long to read.
import {
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  Lexer,
  type Node,
  Parser,
  type YAMLMap,
} from "yaml";

const MAX_DEPTH = 100;
const MAX_ALIASED_VALUES = 500_000;

const TOO_DEEP = `lists and maps nest more than ${MAX_DEPTH} deep`;
const COMMA = "Inside { }, a comma ends a value: put quotes around one that holds a comma.";

const ODD_SPACE = "[\\u00a0\\u2000-\\u200b\\u202f\\u2060\\u3000]";
const LOOKALIKE = new RegExp(`${ODD_SPACE}|[‘’“”]`, "g");
/** Next to a bare word or its colon, such a space silently becomes part of a name. */
const SPACED_NAME = new RegExp(`^${ODD_SPACE}+[\\w.-]*$|^[\\w.-]+(?::${ODD_SPACE}|${ODD_SPACE}+$)`);

export interface Flaw {
  offset: number;
  message: string;
}

/** Of a node, with its aliases written out. */
interface Extent {
  values: number;
  depth: number;
}

/** Characters that web pages and word processors put in place of spaces and quotes. */
export function lookalikesIn(text: string): Flaw[] {
  return [...text.matchAll(LOOKALIKE)].map(({ 0: char, index }) => {
    const code = char.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    const message = /[‘’“”]/.test(char)
      ? `This line has a curly quote (${char}): type a straight one.`
      : `This line has a non-breaking or invisible space (U+${code}): type a plain one.`;
    return { offset: index, message };
  });
}

/**
 * Also puts each alias's node in its place, as the library would search the document for every one.
 * A hint is worth giving only if its line turns out to have a problem.
 */
export function inspectYaml(document: Document): { flaws: Flaw[]; hints: Flaw[] } {
  const flaws: Flaw[] = [];
  const hints: Flaw[] = [];
  /** An anchor has no extent while the walk is inside it. */
  const anchors = new Map<string, { node: Node; extent?: Extent }>();
  let aliased = 0;
  const refuse = (node: Node, message: string): [null, Extent] => {
    flaws.push({ offset: offsetOf(node), message });
    return [null, { values: 1, depth: 0 }];
  };

  function walk(node: unknown, level: number): [unknown, Extent] {
    if (isAlias(node)) {
      const { node: target, extent } = anchors.get(node.source) ?? {};
      if (!target) return refuse(node, `no anchor &${node.source} stands before this alias`);
      if (!extent) return refuse(node, `the alias *${node.source} is inside its own anchor, so it has no end`);
      if (level + extent.depth > MAX_DEPTH) return refuse(node, TOO_DEEP);
      aliased += extent.values;
      if (aliased > MAX_ALIASED_VALUES) return refuse(node, `aliases repeat more than ${MAX_ALIASED_VALUES} values`);
      return [target, extent];
    }
    const extent = { values: 1, depth: 0 };
    if (!isNode(node)) return [node, extent];
    const anchor: { node: Node; extent?: Extent } = { node };
    if (node.anchor) anchors.set(node.anchor, anchor);
    if (isCollection(node)) {
      if (level >= MAX_DEPTH) return refuse(node, TOO_DEEP);
      if (isMap(node)) inspectKeys(node, flaws, hints);
      const enter = (child: unknown): unknown => {
        const [resolved, inner] = walk(child, level + 1);
        extent.values += inner.values;
        extent.depth = Math.max(extent.depth, inner.depth + 1);
        return resolved;
      };
      for (const [place, item] of node.items.entries()) {
        if (isPair(item)) Object.assign(item, { key: enter(item.key), value: enter(item.value) });
        else node.items[place] = enter(item);
      }
    } else if (isPlain(node) && SPACED_NAME.test(String(node.source))) refuse(node, "a name has a stray character");
    anchor.extent = extent;
    return [node, extent];
  }

  walk(document.contents, 0);
  // Readers change nodes in place, and would change a shared one twice.
  if (aliased > 0 && flaws.length === 0 && document.contents) document.contents = document.contents.clone() as Node;
  return { flaws, hints };
}

function inspectKeys(map: YAMLMap, flaws: Flaw[], hints: Flaw[]): void {
  const seen = new Set<unknown>();
  let afterPlain = false;
  for (const { key, value } of map.items) {
    if (!isScalar(key)) continue;
    const offset = offsetOf(key);
    if (seen.has(key.value))
      flaws.push({ offset, message: `Map keys must be unique, and "${key.source}" is repeated` });
    seen.add(key.value);
    if (value !== null) afterPlain = isPlain(value);
    // A key with no colon. A bare name may be meant as null, so it is only suspect.
    else if (map.flow && afterPlain) {
      hints.push({ offset, message: COMMA });
      if (!/^[A-Za-z_]\w*$/.test(String(key.source))) flaws.push({ offset, message: `"${key.source}" has no value` });
    }
  }
}

function isPlain(node: unknown): boolean {
  return isScalar(node) && node.type === "PLAIN";
}

function offsetOf(node: Node): number {
  return node.range?.[0] ?? 0;
}

/** Finds nesting that could exhaust the stack, before anything recurses into it. Less of it is left to `inspectYaml`. */
export function runawayNestingIn(text: string): Flaw | undefined {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    Array.from(parser.next(lexeme));
    if (parser.stack.length > 2 * MAX_DEPTH) return { offset: parser.stack[MAX_DEPTH]?.offset ?? 0, message: TOO_DEEP };
  }
  return undefined;
}
