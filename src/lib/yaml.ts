import { closest, distance } from "fastest-levenshtein";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { InputError, messageOf } from "./errors.js";

export type YamlPath = readonly PropertyKey[];

export interface Problem {
  file: string;
  line: number;
  column: number;
  message: string;
}

/** Everything that is wrong with some files, a line each. */
export class ProblemsError extends InputError {
  constructor(readonly problems: Problem[]) {
    super(problems.map(formatProblem).join("\n"));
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
  readonly document: Document;
  private readonly lines = new LineCounter();

  constructor(
    readonly file: string,
    text: string,
  ) {
    this.document = parseDocument(text, { lineCounter: this.lines, prettyErrors: false, merge: true });
    const { errors } = this.document;
    if (errors.length > 0) throw new ProblemsError(errors.map((error) => this.problemAt(error.pos[0], error.message)));
    try {
      this.value = this.document.toJS() ?? {};
    } catch (error) {
      throw new ProblemsError([this.problemAt(0, messageOf(error))]);
    }
  }

  problemAt(offset: number, message: string): Problem {
    const { line, col } = this.lines.linePos(offset);
    return { file: this.file, line: Math.max(line, 1), column: col, message };
  }

  /** Places a problem at a value or its key, or else at the nearest parent that exists. */
  problem(path: YamlPath, message: string, at: "value" | "key" = "value"): Problem {
    const parent = this.document.getIn(path.slice(0, -1), true);
    const node =
      at === "key" && isMap(parent)
        ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
        : this.document.getIn(path, true);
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
