// Keeps a source's survey in the store up to date. Any node may do so, since each must know before it judges.

import { coalesce } from "../lib/concurrency.js";
import { canonicalJson } from "../lib/json.js";
import type { ColumnTypes } from "../model/column-type.js";
import type { Db, Sql } from "../store/db.js";
import { type Catalog, type CatalogReader, withCatalogSettings } from "./catalog.js";
import { readColumnTypes } from "./column-types.js";
import { NOW_MS } from "./feed.js";
import type { Watch } from "./settings.js";
import { readSource, type SourceState } from "./sql/sources.js";
import { confirmSurvey, readSurvey, saveSurvey, saveTableGaps } from "./sql/surveys.js";
import { type SurveyedTable, survey } from "./survey.js";

/** After a crash, a gap may be taken to begin this much before it did. */
const CONFIRM_MS = 5000;

/** One look at a source. */
export interface Look {
  catalog: Catalog;
  tables: SurveyedTable[];
  columns: ColumnTypes;
  state: SourceState | undefined;
}

export function surveyor(watch: Watch, store: Db, database: Sql, readCatalog: CatalogReader): () => Promise<Look> {
  const { name } = watch;
  let last: (Look & { version: number; atMs: number }) | undefined;
  let confirmedAtMs = 0;

  /** The store is read before the catalog, so a survey never replaces one that was made of a later catalog. */
  async function look(): Promise<Look> {
    const state = await readSource(store, name);
    const version = state?.surveyVersion ?? 0;
    const catalog = await readCatalog();
    const atMs = catalog.checkedAtMs;
    // A canary's tables come and go, and before capture has begun no run can pass.
    const keeps = !watch.canary && state?.progress !== undefined;
    if (last?.catalog === catalog && last.version === version && (version > 0 || !keeps)) {
      last = { ...last, state, atMs };
      if (keeps && Math.abs(atMs - confirmedAtMs) > CONFIRM_MS) {
        await confirmSurvey(store, name, version, atMs);
        confirmedAtMs = atMs;
      }
      return last;
    }

    const stored = keeps ? await readSurvey(store, name) : undefined;
    if (keeps && (stored?.version ?? 0) !== version) return look();
    if (stored && last?.version === version) stored.atMs = Math.max(stored.atMs, last.atMs);
    const columns = last?.catalog === catalog ? last.columns : await columnsOf(database, catalog);
    const { tables, gaps } = survey(watch, stored, catalog, await clockOf(database));
    if (!keeps || (gaps.length === 0 && canonicalJson(tables) === canonicalJson(stored?.tables))) {
      last = { catalog, tables, columns, state, version, atMs };
      return last;
    }
    const saved = await store.transaction(async (tx) => {
      if (!(await saveSurvey(tx, name, version + 1, atMs, tables))) return false;
      await saveTableGaps(tx, name, gaps);
      return true;
    });
    if (!saved) return look();
    last = { catalog, tables, columns, state: await readSource(store, name), version: version + 1, atMs };
    return last;
  }
  return coalesce(look);
}

async function clockOf(database: Sql): Promise<number> {
  const [clock] = await database.query<{ ms: number }>(`SELECT ${NOW_MS} AS ms`);
  return clock?.ms as number;
}

async function columnsOf(database: Sql, catalog: Catalog): Promise<ColumnTypes> {
  const tables = [...catalog.tables.values()].filter(({ selected }) => selected);
  const oids = tables.map(({ root }) => root.oid);
  const types = await withCatalogSettings(database, catalog.encoding, (sql) => readColumnTypes(sql, oids));
  return Object.fromEntries(tables.map(({ name, root }) => [name, types.get(root.oid) ?? {}]));
}
