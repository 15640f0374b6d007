import { isNode, isScalar } from "yaml";
import type { Json } from "../../lib/json.js";
import { MAX_PROBLEMS, type Problem, ProblemsError, type YamlFile, type YamlPath } from "../../lib/yaml.js";
import { runScope } from "../cel/run-names.js";
import { constant, type Definition, type Expression } from "../cel/scope.js";
import type { RuleSummary } from "./rule-set.js";
import { Tables } from "./tables.js";

/**
 * A name that only a database or a pack can confirm. A column is as it is written, so `namesColumn` is the way to
 * look for it. `free` marks one that is only allowed to change.
 */
export type Mention = { table: string; column?: string; free?: boolean } | { tool: string; argument?: string };

/** A literal that a rule compares a column with. */
export interface Comparand {
  table: string;
  column: string;
  value: Json;
  site: Site;
}

/** What the files of one rule set share while they are compiled. */
export class Unit {
  readonly problems: Problem[] = [];
  readonly mentions: { mention: Mention; site: Site }[] = [];
  readonly comparands: Comparand[] = [];
  readonly summaries = new Map<string, RuleSummary>();
  readonly lookupTables = new Set<string>();
  /** The lookups that correct runs make, each with the columns of its `where`. */
  readonly lookups: { table: string; columns: string[]; site: Site }[] = [];
  readonly tables = new Tables();
  readonly functions = new Map<string, Definition>();
  readonly scope = runScope();
  /** How many values are being compiled, each for the one before it. */
  depth = 0;

  /** Gives a function that lists what has been mentioned since this call. */
  mentionsFromHere(): () => Mention[] {
    const start = this.mentions.length;
    return () => this.mentions.slice(start).map(({ mention }) => mention);
  }
}

/** A place in a rule file: a value or its key, or a character of an expression. */
export class Site {
  constructor(
    readonly unit: Unit,
    private readonly yaml: YamlFile,
    private readonly text: string,
    private readonly path: YamlPath = [],
    private readonly place?: number | "key",
  ) {}

  at(...path: PropertyKey[]): Site {
    return new Site(this.unit, this.yaml, this.text, [...this.path, ...path]);
  }

  key(name: string): Site {
    return new Site(this.unit, this.yaml, this.text, [...this.path, name], "key");
  }

  shifted(offset: number): Site {
    return new Site(
      this.unit,
      this.yaml,
      this.text,
      this.path,
      (typeof this.place === "number" ? this.place : 0) + offset,
    );
  }

  /** Records a problem, and gives a stand-in so that compiling can go on and find the rest. */
  fail(message: string, offset?: number): Expression {
    const { problems } = this.unit;
    if (problems.length > MAX_PROBLEMS) throw new ProblemsError(problems);
    problems.push((offset === undefined ? this : this.shifted(offset)).problem(message));
    return constant(null);
  }

  mention(mention: Mention): void {
    this.unit.mentions.push({ mention, site: this });
  }

  /** Notes the literals, if any, that a column is compared with here. A list stands for each of its items. */
  compared(column: { table: string; column: string }, { literal = null }: Expression): void {
    for (const value of Array.isArray(literal) ? literal : [literal])
      if (value !== null) this.unit.comparands.push({ ...column, value, site: this });
  }

  /** The real name of a table that is named here. */
  table(name: string): string {
    const table = this.unit.tables.resolve(name);
    if (!this.unit.tables.aliases.has(name)) this.mention({ table });
    return table;
  }

  problem(message: string): Problem {
    if (this.place === "key") return this.yaml.problem(this.path, message, "key");
    const node = this.yaml.nodeAt(this.path);
    if (this.place === undefined || !isScalar(node) || !node.range) return this.yaml.problem(this.path, message);
    // YAML folds and indents white space, so the place is found by counting what is not white space.
    const [start, end] = node.range;
    const opening =
      node.type === "PLAIN" ? 0 : node.type?.startsWith("BLOCK") ? this.text.indexOf("\n", start) - start : 1;
    const skipped = String(node.value).slice(0, this.place).replace(/\s/g, "").length;
    const mark = [...this.text.slice(start + opening, end).matchAll(/\S/g)][skipped];
    return this.yaml.problemAt(mark ? start + opening + mark.index : start, message);
  }

  /** The YAML that stands here, with its indentation taken off. */
  source(): string {
    const node = this.yaml.nodeAt(this.path);
    if (!isNode(node) || !node.range) return "";
    const indent = new RegExp(`\\r?\\n {0,${this.problem("").column - 1}}`, "g");
    return this.text.slice(node.range[0], node.range[1]).replace(indent, "\n").trimEnd();
  }
}
