import { z } from "zod";

/** What it takes to compare a column's values as Postgres does. Domains are taken off, and defaults are left out. */
export const ColumnType = z.object({
  /** As `pg_type` names it, such as `int4` or `bpchar`; for an array, its element. A user's own type has its schema. */
  name: z.string(),
  array: z.boolean().optional(),
  /** The n of `char(n)`, `varchar(n)` and `bit(n)`. */
  length: z.int().optional(),
  /** The decimal places that are stored: of `numeric(p, s)`, of `money`, and of the seconds of `timestamp(s)`. */
  scale: z.int().optional(),
  /** The smallest unit that an interval keeps, where that is not the second: `day` for `interval day`. */
  unit: z.string().optional(),
  /** An enum's labels, in their order. */
  labels: z.array(z.string()).optional(),
  /** The type of the bounds of a range or a multirange. */
  get bounds() {
    return ColumnType.optional();
  },
  multirange: z.boolean().optional(),
  /** Named only where it does not sort by code point, as "C" does. */
  collation: z.string().optional(),
  /** The collation may call different texts equal. */
  nondeterministic: z.boolean().optional(),
  /** For `citext`, the locale whose lower case it compares, unless that is "C". */
  locale: z.string().optional(),
});
export type ColumnType = z.infer<typeof ColumnType>;

/** By table, then by column. */
export const ColumnTypes = z.record(z.string(), z.record(z.string(), ColumnType));
export type ColumnTypes = z.infer<typeof ColumnTypes>;

/** The literals that a column of an enum, or of a list of enums, can hold. Undefined for any other column. */
export function enumLabels(types: ColumnTypes | undefined, table: string, column: string): string[] | undefined {
  return types?.[table]?.[column]?.labels;
}
