import { z } from "zod";

/** What it takes to compare a column's values as Postgres does. */
export const ColumnType = z.looseObject({ name: z.string() });
export type ColumnType = z.infer<typeof ColumnType>;

/** By table, then by column. */
export const ColumnTypes = z.record(z.string(), z.record(z.string(), ColumnType));
export type ColumnTypes = z.infer<typeof ColumnTypes>;
