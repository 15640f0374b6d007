// Finds the lookups that would read a whole table of the watched database, for want of an index.
import { readCatalog, sqlName, type Table } from "../capture/catalog.js";
import { quoteName, withoutSchema } from "../capture/names.js";
import type { SourceSettings } from "../capture/settings.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import { messageOf } from "../lib/errors.js";
import { type Check, ok, warn } from "../model/check.js";
import { connectPostgres, type Sql } from "../store/db.js";

const MAX_LISTED = 10;

/** The first column of each index that can find any row by equality. */
const LEADING_COLUMNS = `
  SELECT indrelid::int8 AS oid, array_agg(attname::text) AS columns
  FROM pg_index JOIN pg_class i ON i.oid = indexrelid JOIN pg_am a ON a.oid = relam
    JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
  WHERE indisvalid AND amname IN ('btree', 'hash') AND indcollation[0] = attcollation
    AND (indpred IS NULL OR pg_get_expr(indpred, indrelid) = format('(%I IS NOT NULL)', attname))
  GROUP BY indrelid`;

/** It passes over a table or column that the source lacks, which `rules check` reports. */
export async function* checkLookups(source: SourceSettings, rules: RuleSet): AsyncGenerator<Check> {
  const hop = `source ${source.name}: lookups`;
  if (source.canary || rules.program.lookups.length === 0) return;
  const database = connectPostgres(source.url, 1);
  try {
    const { checked, unindexed } = await findUnindexed(database, source, rules);
    for (const problem of unindexed.slice(0, MAX_LISTED)) yield warn(hop, problem);
    if (unindexed.length > MAX_LISTED) yield warn(hop, `${unindexed.length - MAX_LISTED} more have no index`);
    if (checked > 0 && unindexed.length === 0) yield ok(hop, "each has an index");
  } catch (error) {
    yield warn(hop, `not checked: ${messageOf(error)}`);
  } finally {
    await database.close();
  }
}

async function findUnindexed(
  database: Sql,
  source: SourceSettings,
  rules: RuleSet,
): Promise<{ checked: number; unindexed: string[] }> {
  const tables = [...(await readCatalog(database, source)).tables.values()].filter(({ selected }) => selected);
  const indexes = await database.query<{ oid: number; columns: string[] }>(LEADING_COLUMNS);
  const leading = new Map(indexes.map(({ oid, columns }) => [oid, columns]));
  const seen = new Set<string>();
  const unindexed: string[] = [];
  for (const { table: name, columns, site } of rules.program.lookups) {
    // A run may name the schema that its tables live in.
    for (const table of tables.filter((one) => one.name === name || withoutSchema(one.name) === name)) {
      const known = columns.every((column) => table.root.columns.some((own) => own.name === column));
      const identity = JSON.stringify([table.name, columns.toSorted()]);
      if (columns.length === 0 || !known || seen.has(identity)) continue;
      seen.add(identity);
      const isIndexed = table.relations.every(
        ({ oid, kind }) => kind !== "r" || leading.get(oid)?.some((column) => columns.includes(column)),
      );
      if (isIndexed) continue;
      const { file, line } = site.problem("");
      unindexed.push(
        `${file}:${line} looks up ${table.name} by ${columns.join(" and ")}, which has no index, so it reads the whole table. ` +
          `Run ${createIndexSql(table, columns)}`,
      );
    }
  }
  return { checked: seen.size, unindexed };
}

function createIndexSql({ root }: Table, columns: string[]): string {
  const target = `ON ${sqlName(root)} (${columns.map(quoteName).join(", ")})`;
  return root.kind === "p"
    ? `\`CREATE INDEX ${target}\`, which holds up writes to a partitioned table while it runs`
    : `\`CREATE INDEX CONCURRENTLY ${target}\``;
}
