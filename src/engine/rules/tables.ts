import { PlaceSet, wildcard } from "./column-path.js";

interface Facts {
  ignoreAll: boolean;
  ignore: PlaceSet;
  unordered: PlaceSet;
}

interface Description {
  ignore?: true | string[];
  unordered?: string[];
}

/** What rule files say of tables. Every method but `resolve` takes a table's real name. */
export class Tables {
  readonly aliases = new Map<string, string>();
  private readonly shortNames = new Map<string, string>();
  private readonly named = new Map<string, Description[]>();
  private readonly patterns: { pattern: RegExp; description: Description }[] = [];
  private readonly facts = new Map<string, Facts>();

  /** Gives false if the alias stands for another table. */
  alias(alias: string, table: string): boolean {
    if ((this.aliases.get(alias) ?? table) !== table) return false;
    this.aliases.set(alias, table);
    if (alias !== table && !this.shortNames.has(table)) this.shortNames.set(table, alias);
    return true;
  }

  /** Here the name may hold `*`. */
  describe(table: string, description: Description): void {
    if (table.includes("*")) this.patterns.push({ pattern: wildcard(table), description });
    else this.named.set(table, [...(this.named.get(table) ?? []), description]);
  }

  declared(): string[] {
    return [...this.named.keys()];
  }

  resolve(name: string): string {
    return this.aliases.get(name) ?? name;
  }

  shortName(table: string): string {
    return this.shortNames.get(table) ?? table;
  }

  ignoresTable(table: string): boolean {
    return this.factsOf(table).ignoreAll;
  }

  ignores(table: string, column: string): boolean {
    return this.factsOf(table).ignore.has(column);
  }

  isUnordered(table: string, column: string): boolean {
    return this.factsOf(table).unordered.has(column);
  }

  factsOf(table: string): Facts {
    const known = this.facts.get(table);
    if (known) return known;
    const matching = this.patterns.filter(({ pattern }) => pattern.test(table)).map(({ description }) => description);
    const all = [...(this.named.get(table) ?? []), ...matching];
    const facts = {
      ignoreAll: all.some(({ ignore }) => ignore === true),
      ignore: new PlaceSet(all.flatMap(({ ignore = [] }) => (ignore === true ? [] : ignore))),
      unordered: new PlaceSet(all.flatMap(({ unordered = [] }) => unordered)),
    };
    this.facts.set(table, facts);
    return facts;
  }
}
