// Tables and columns that rules name, and that a migration has renamed or dropped.
import type { Evidence } from "../../model/evidence.js";
import { namesColumn } from "../rules/column-path.js";
import type { RuleSet } from "../rules/rule-set.js";
import type { Mention } from "../rules/site.js";
import { type ColumnUse, columnUse } from "../rules/usage.js";

/** Each answer is what is wrong with a rule, or undefined. What the run's own rows show to exist is never lost. */
export class Drift {
  /** Evidence with no word on the schema shows no drift. */
  readonly isVisible: boolean;
  private readonly lostTables: Set<string>;
  private readonly answers = new Map<Mention[], string | undefined>();
  private seenColumns: Map<string, Set<string>> | undefined;
  private use: Map<string, ColumnUse> | undefined;

  constructor(
    private readonly evidence: Evidence,
    private readonly rules: RuleSet,
  ) {
    this.isVisible = evidence.columns !== undefined || evidence.lost !== undefined;
    this.lostTables = new Set(evidence.lost?.tables.filter((table) => !this.seen.has(table)));
  }

  /** The columns of the run's rows, by table. */
  private get seen(): Map<string, Set<string>> {
    if (this.seenColumns) return this.seenColumns;
    this.seenColumns = new Map();
    for (const { table, before, after } of this.evidence.changes) {
      const columns = this.seenColumns.get(table) ?? new Set<string>();
      this.seenColumns.set(table, columns);
      for (const column in after ?? before) columns.add(column);
    }
    return this.seenColumns;
  }

  /** The columns that a table once had. */
  lostColumns(table: string): string[] {
    return ownEntry(this.evidence.lost?.columns, table)?.filter((column) => !this.seen.get(table)?.has(column)) ?? [];
  }

  /** Whether the catalog lists a column, which a row's image may still lack. */
  isListed(table: string, column: string): boolean {
    return ownEntry(ownEntry(this.evidence.columns, table), column) !== undefined;
  }

  ofTable(table: string): string | undefined {
    return this.lostTables.has(table) ? `the table ${table} was renamed or dropped` : undefined;
  }

  ofColumn(table: string, written: string): string | undefined {
    if (!this.isVisible || this.isListed(table, written) || this.seen.get(table)?.has(written)) return undefined;
    const listed = ownEntry(this.evidence.columns, table);
    const isMeant = (column: string): boolean => namesColumn(written, column);
    if ([...(this.seen.get(table) ?? []), ...Object.keys(listed ?? {})].some(isMeant)) return undefined;
    const lost = this.lostColumns(table).find(isMeant);
    return lost ? lostColumn(table, lost) : listed && `${table} has no column "${written}"`;
  }

  /** Of the first name that is gone. A column that was only free to change is not missed. */
  of(mentions: Mention[]): string | undefined {
    if (!this.isVisible || this.answers.has(mentions)) return this.answers.get(mentions);
    let first: string | undefined;
    for (const mention of mentions) {
      if (!("table" in mention) || mention.free) continue;
      const { table, column } = mention;
      first ??= column === undefined ? this.ofTable(table) : this.ofColumn(table, column);
    }
    this.answers.set(mentions, first);
    return first;
  }

  /** A table that no rule names may be one that is ignored, or is among `meant`, under a new name. */
  ofStrayTable(table: string, meant: Mention[] = []): string | undefined {
    const isMissed = (lost: string): boolean =>
      this.rules.program.tables.ignoresTable(lost) || meant.some((named) => "table" in named && named.table === lost);
    const lost = [...this.lostTables].find(isMissed);
    return lost !== undefined && !this.namedIn(table) ? this.ofTable(lost) : undefined;
  }

  /** Columns that no rule names may be ones that are ignored, or that `isMeant` picks, under new names. */
  ofStrayColumns(table: string, columns: string[], isMeant?: (lost: string) => boolean): string | undefined {
    const lost = this.lostColumns(table).find((column) => {
      const { ignore, unordered } = this.rules.program.tables.factsOf(table);
      return ignore.has(column) || ignore.reachesInto(column) || unordered.has(column) || isMeant?.(column);
    });
    if (lost === undefined || columns.length === 0) return undefined;
    const { read = [], free = [] } = this.namedIn(table) ?? {};
    const isNamed = (column: string): boolean => [...read, ...free].some((written) => namesColumn(written, column));
    return columns.some(isNamed) ? undefined : lostColumn(table, lost);
  }

  private namedIn(table: string): ColumnUse | undefined {
    this.use ??= columnUse(this.rules);
    return this.use.get(table);
  }
}

export function lostColumn(table: string, column: string): string {
  return `the column "${column}" of ${table} was renamed or dropped`;
}

function ownEntry<T>(record: Record<string, T> | undefined, name: string): T | undefined {
  return record && Object.hasOwn(record, name) ? record[name] : undefined;
}
