import type { Sql } from "../store/db.js";
import { type Catalog, obstacleOf, unpublishable } from "./catalog.js";
import { ownName } from "./names.js";
import type { Watch } from "./settings.js";

/** What a DBA should know of a source's set-up, each with its remedy. */
export async function warningsOf(database: Sql, catalog: Catalog, watch: Watch): Promise<string[]> {
  const warnings: string[] = [];
  const tables = [...catalog.tables.values()].filter((table) => table.selected);
  if (tables.length === 0 && !watch.canary) warnings.push("no table is selected. Name them in `tables` or `schemas`");
  for (const { name, root, relations } of tables) {
    const obstacle = relations.map(obstacleOf).find(Boolean);
    const cause = watch.mode === "wal" && relations.map(unpublishable).find(Boolean);
    if (obstacle) warnings.push(`${name} cannot be watched: it, or a partition, ${obstacle}. Leave it out`);
    else if (cause)
      warnings.push(`${name} is watched by triggers, which cost its writes more: it, or a partition, ${cause}`);
    if (!obstacle && !root.key) warnings.push(`${name} has no key, so rules cannot follow its rows. Add a primary key`);
  }
  const empty = watch.schemas?.filter((schema) => !tables.some(({ root }) => root.schema === schema)) ?? [];
  if (empty.length > 0) warnings.push(`\`schemas\` names ${empty.join(", ")}, where the database has no table`);
  if (catalog.has.schema && !catalog.has.grants) {
    warnings.push("an older Writewatch set this database up. `writewatch setup --apply` brings that up to date");
  }

  const everything = await database.query<{ name: string }>(
    "SELECT pubname::text AS name FROM pg_publication WHERE puballtables AND pubname <> $1",
    [ownName(watch)],
  );
  for (const { name } of everything) {
    warnings.push(
      `publication ${name} is for all tables, so it also sends those of schema ${ownName(watch)}. ` +
        "A Postgres subscriber stops at a table that it lacks: make them there too, or list the publication's tables",
    );
  }
  if (watch.mode === "wal") {
    const [limit] = await database.query<{ size: string }>("SELECT current_setting('max_slot_wal_keep_size') AS size");
    if (limit?.size === "-1") {
      warnings.push(
        "max_slot_wal_keep_size has no limit, so the slot can fill the disk while the monitor is down. " +
          "Run ALTER SYSTEM SET max_slot_wal_keep_size = '10GB', or what the disk can spare, and reload",
      );
    }
  }
  const wide = await database.query<{ oid: number }>(
    `SELECT oid::int8 FROM pg_class WHERE oid = ANY ($1::int8[]::oid[]) AND reltoastrelid <> 0
       AND pg_relation_size(reltoastrelid) > greatest(4 * pg_relation_size(oid), 64 * 1024)`,
    [tables.flatMap(({ relations }) => relations.map(({ oid }) => oid))],
  );
  for (const name of new Set(wide.map(({ oid }) => catalog.byOid.get(oid)?.name))) {
    warnings.push(
      `${name} has wide (TOAST) values, which every update will now write out in full. Leave it out if it is updated often`,
    );
  }
  return warnings;
}
