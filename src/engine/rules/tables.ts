/** What rule files say of tables. Every method but `resolve` takes a table's real name. */
export class Tables {
  readonly aliases = new Map<string, string>();
  private readonly shortNames = new Map<string, string>();
  private readonly facts = new Map<string, { ignoreAll: boolean; ignore: Set<string>; unordered: Set<string> }>();

  /** Gives false if the alias stands for another table. */
  alias(alias: string, table: string): boolean {
    if ((this.aliases.get(alias) ?? table) !== table) return false;
    this.aliases.set(alias, table);
    if (alias !== table && !this.shortNames.has(table)) this.shortNames.set(table, alias);
    return true;
  }

  describe(table: string, ignore: true | string[] = [], unordered: string[] = []): void {
    const facts = this.facts.get(table) ?? { ignoreAll: false, ignore: new Set(), unordered: new Set() };
    this.facts.set(table, facts);
    if (ignore === true) facts.ignoreAll = true;
    else for (const column of ignore) facts.ignore.add(column);
    for (const column of unordered) facts.unordered.add(column);
  }

  declared(): string[] {
    return [...this.facts.keys()];
  }

  resolve(name: string): string {
    return this.aliases.get(name) ?? name;
  }

  shortName(table: string): string {
    return this.shortNames.get(table) ?? table;
  }

  ignoresTable(table: string): boolean {
    return this.facts.get(table)?.ignoreAll === true;
  }

  ignores(table: string, column: string): boolean {
    return this.facts.get(table)?.ignore.has(column) === true;
  }

  isUnordered(table: string, column: string): boolean {
    return this.facts.get(table)?.unordered.has(column) === true;
  }
}
