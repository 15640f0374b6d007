// The tables and tools that really exist, as a database, a monitor's traffic or a pack tells them.
import { z } from "zod";
import { type CatalogReader, catalogReader, withCatalogSettings } from "../capture/catalog.js";
import { readColumnTypes } from "../capture/column-types.js";
import type { SourceSettings } from "../capture/settings.js";
import { SNAPSHOTS } from "../model/change.js";
import type { ColumnType } from "../model/column-type.js";
import { connectPostgres, type Sql } from "../store/db.js";

const Field = z.object({
  name: z.string(),
  type: z.string().optional(),
  labels: z.array(z.string()).optional().describe("The values of an enum"),
  description: z.string().optional(),
});
export type Field = z.infer<typeof Field>;

const CatalogTable = z.object({
  name: z.string(),
  key: z.array(z.string()),
  watched: z.boolean(),
  description: z.string().optional(),
  columns: z.array(Field).describe("None where they are not known"),
});
export type CatalogTable = z.infer<typeof CatalogTable>;

const CatalogTool = z.object({
  name: z.string(),
  description: z.string().optional(),
  arguments: z.array(Field).describe("Dotted paths that pass through lists. None where they are not known"),
});
export type CatalogTool = z.infer<typeof CatalogTool>;

export const Catalog = z.object({
  tables: z.array(CatalogTable).optional().describe("Absent where no database is watched"),
  tools: z.array(CatalogTool).optional().describe("Absent where no call has been seen"),
  snapshotTables: z.array(z.string()).optional().describe("Tables that have come as posted snapshots"),
  capturedTables: z.array(z.string()).optional().describe("Tables that runs have changed in a watched database"),
  complete: z.boolean().optional().describe("No other table or tool can turn up, as in a pack"),
});
export type Catalog = z.infer<typeof Catalog>;

export interface WatchedDatabase {
  catalog: CatalogReader;
  database: Sql;
}

/** Types cost a query over every column, so a caller that asks often says which tables it needs them for. */
export async function readTables(
  databases: WatchedDatabase[],
  needsTypes: (table: string) => boolean = () => true,
): Promise<CatalogTable[] | undefined> {
  if (databases.length === 0) return undefined;
  const each = databases.map(async ({ catalog, database }) => {
    const { encoding, tables: byName } = await catalog();
    const tables = [...byName.values()];
    const oids = tables.filter(({ name }) => needsTypes(name)).map(({ root }) => root.oid);
    const types = await withCatalogSettings(database, encoding, (sql) => readColumnTypes(sql, oids));
    return tables.map(({ name, root, selected }) => ({
      name,
      key: root.key ?? [],
      watched: selected,
      columns: root.columns.map((column) => fieldOf(column.name, types.get(root.oid)?.[column.name])),
    }));
  });
  return (await Promise.all(each)).flat();
}

function fieldOf(name: string, type: ColumnType | undefined): Field {
  return type ? { name, type: type.name + (type.array ? "[]" : ""), labels: type.labels } : { name };
}

/** For a command, which has no connections yet. */
export async function connectAndReadTables(sources: SourceSettings[]): Promise<CatalogTable[] | undefined> {
  const databases = sources.map((source) => {
    const database = connectPostgres(source.url, 1);
    return { database, catalog: catalogReader(database, source) };
  });
  try {
    return await readTables(databases);
  } finally {
    await Promise.all(databases.map(({ database }) => database.close()));
  }
}

/** What a store has seen: the arguments by tool, and the source by table. */
export function trafficCatalog(tools: Map<string, string[]>, tables: Map<string, string>): Catalog {
  const posted = ([, source]: [string, string]): boolean => source === SNAPSHOTS;
  const described = [...tools].map(([name, paths]) => ({ name, arguments: paths.map((path) => ({ name: path })) }));
  return {
    tools: described.length > 0 ? described : undefined,
    snapshotTables: [...tables].filter(posted).map(([table]) => table),
    capturedTables: [...tables].filter((entry) => !posted(entry)).map(([table]) => table),
  };
}
