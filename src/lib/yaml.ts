import { closest, distance } from "fastest-levenshtein";
import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Pair,
  parseDocument,
  type YAMLMap,
} from "yaml";
import type { z } from "zod";
import { InputError, messageOf } from "./errors.js";
import { type Flaw, inspectYaml, lookalikesIn, runawayNestingIn } from "./yaml-flaws.js";

export type YamlPath = readonly PropertyKey[];

export interface Problem {
  file: string;
  line: number;
  column: number;
  message: string;
}

const FENCED = "the YAML is inside a Markdown code fence: take out the lines that start with ```";
const QUOTE_IN_FLOW = "Inside { } or [ ], put quotes around a value that holds a comma, a colon or brackets.";

/** More would help nobody, and each takes time to word. */
export const MAX_PROBLEMS = 200;

/** Everything that is wrong with some files, a line each. */
export class ProblemsError extends InputError {
  constructor(readonly problems: Problem[]) {
    const more = problems.length > MAX_PROBLEMS ? [`Only the first ${MAX_PROBLEMS} problems are listed.`] : [];
    super([...problems.slice(0, MAX_PROBLEMS).map(formatProblem), ...more].join("\n"));
  }
}

export function formatProblem({ file, line, column, message }: Problem): string {
  return `${file}:${line}:${column}: ${message}`;
}

/** ` Did you mean "x"?` where a known name is close, else nothing. */
export function didYouMean(name: string, known: readonly string[]): string {
  const best = known.length > 0 ? closest(name, known) : undefined;
  return best && distance(name, best) <= Math.max(2, name.length / 3) ? ` Did you mean "${best}"?` : "";
}

/** A parsed YAML file that can say where a value stands. */
export class YamlFile {
  readonly value: unknown;
  /** Each alias in it has been replaced by a copy of the node that it names. */
  readonly document: Document;
  private readonly lines = new LineCounter();
  /** By line, what most likely caused a problem there. */
  private readonly hints = new Map<number, string>();
  private readonly pairs = new Map<YAMLMap, Map<string, Pair>>();

  constructor(
    readonly file: string,
    text: string,
  ) {
    if (/^\s*```/.test(text)) throw new ProblemsError([{ file, line: 1, column: 1, message: FENCED }]);
    this.document = this.read(text);
    const { flaws, hints } = inspectYaml(this.document);
    const inFlow = this.document.errors
      .filter(({ message }) => /flow.(map|seq)/i.test(message) && !message.includes("in YAML stream"))
      .map(({ pos }): Flaw => ({ offset: pos[0], message: QUOTE_IN_FLOW }));
    for (const { offset, message } of [...hints, ...inFlow, ...lookalikesIn(text)])
      this.hints.set(this.lines.linePos(offset).line, message);
    const errors = this.document.errors.map(({ pos, message }): Flaw => ({ offset: pos[0], message }));
    const all = errors.length > 0 ? errors : flaws;
    if (all.length > 0) throw new ProblemsError(all.map(({ offset, message }) => this.problemAt(offset, message)));
    try {
      this.value = this.document.toJS() ?? {};
    } catch (error) {
      throw new ProblemsError([this.problemAt(0, messageOf(error))]);
    }
  }

  private read(text: string): Document {
    const runaway = runawayNestingIn(text);
    // Reading what comes before it counts the lines.
    const readable = text.slice(0, runaway?.offset);
    // The library's own test for repeated keys takes quadratic time.
    const options = { lineCounter: this.lines, prettyErrors: false, merge: true, uniqueKeys: false };
    const document = parseDocument(readable, options);
    if (runaway) throw new ProblemsError([this.problemAt(runaway.offset, runaway.message)]);
    return document;
  }

  problemAt(offset: number, message: string): Problem {
    const { line, col } = this.lines.linePos(offset);
    const hint = this.hints.get(line);
    const whole = hint ? `${message}${/[.?]$/.test(message) ? "" : "."} ${hint}` : message;
    return { file: this.file, line: Math.max(line, 1), column: col, message: whole };
  }

  /** The node of a value or of its key, if there is one. */
  nodeAt(path: YamlPath, at: "value" | "key" = "value"): unknown {
    let node: unknown = this.document.contents;
    for (const [depth, step] of path.entries()) {
      if (isMap(node)) node = this.pairOf(node, String(step))?.[depth === path.length - 1 ? at : "value"];
      else node = isSeq(node) ? node.items[Number(step)] : undefined;
    }
    return node;
  }

  private pairOf(map: YAMLMap, name: string): Pair | undefined {
    const pairs =
      this.pairs.get(map) ?? new Map(map.items.map((pair) => [isScalar(pair.key) ? String(pair.key.value) : "", pair]));
    this.pairs.set(map, pairs);
    return pairs.get(name);
  }

  /** Places a problem at a value or its key, or else at the nearest parent that exists. */
  problem(path: YamlPath, message: string, at: "value" | "key" = "value"): Problem {
    const node = this.nodeAt(path, at);
    if (isNode(node) && node.range) return this.problemAt(node.range[0], message);
    return path.length > 0 ? this.problem(path.slice(0, -1), message) : this.problemAt(0, message);
  }

  /** The file's value, checked against a schema. */
  parse<T>(schema: z.ZodType<T>): T {
    const parsed = schema.safeParse(this.value);
    if (parsed.success) return parsed.data;
    throw new ProblemsError(parsed.error.issues.flatMap((issue) => this.problemsOf(issue)));
  }

  problemsOf(issue: z.core.$ZodIssue): Problem[] {
    if (issue.code !== "unrecognized_keys") return [this.problem(issue.path, describeIssue(issue))];
    return issue.keys.map((key) => {
      const path = [...issue.path, key];
      return this.problem(path, `unknown key "${path.join(".")}"`, "key");
    });
  }
}

export function describeIssue(issue: z.core.$ZodIssue): string {
  return issue.path.length > 0 ? `${issue.path.join(".")}: ${issue.message}` : issue.message;
}
