// Compares what is watched with what was at the last look, to find the times in which a table was not.

import { type Catalog, missingTables, obstacleOf, type Table } from "./catalog.js";
import type { TableGap } from "./feed.js";
import type { Watch } from "./settings.js";

/** A time in which a table is not watched, and that is not over. */
interface Lapse {
  fromMs: number;
  cause: string;
  fix: string;
  lost: boolean;
}

export interface SurveyedTable {
  name: string;
  /** Absent where no table has this name any more. */
  oid?: number;
  /** Of the relations that are set up, by oid. */
  seals: Record<string, string>;
  columns: string[];
  lostColumns: string[];
  lapse?: Lapse;
}

/** The last look at which all was as in `tables`. */
export interface Survey {
  atMs: number;
  tables: SurveyedTable[];
}

const SET_UP = "Run `writewatch setup --apply`.";

export const reasonOf = (table: string, { cause }: Lapse): string => `${table} is not watched: ${cause}.`;

/** `nowMs` is a time after the catalog was read. Whatever differs happened between the last survey and then. */
export function survey(
  watch: Watch,
  last: Survey | undefined,
  catalog: Catalog,
  nowMs: number,
): { tables: SurveyedTable[]; gaps: TableGap[] } {
  const fromMs = Math.min(last?.atMs ?? 0, nowMs);
  const known = new Map(last?.tables.map((table) => [table.name, table]));
  const knownByOid = new Map(last?.tables.map((table) => [table.oid, table]));
  const sealOf = new Map(last?.tables.flatMap(({ seals }) => Object.entries(seals)));
  const tables: SurveyedTable[] = [];
  const gaps: TableGap[] = [];

  /** Since when a table has been watched without a break. Set-up's own time holds while its seals do. */
  function steadySince({ relations, sinceMs }: Table): number {
    const intact = relations.every(({ oid, seal, noted }) => seal === noted?.seal || seal === sealOf.get(String(oid)));
    return intact ? sinceMs : nowMs;
  }

  function close(name: string, { fromMs: sinceMs, cause, lost }: Lapse, toMs: number): void {
    const reason = `${name} was not watched for a time: ${cause}.`;
    gaps.push({ table: name, fromMs: sinceMs, toMs: toMs >= fromMs ? toMs : nowMs, reason, lost });
  }

  for (const table of catalog.tables.values()) {
    if (!table.selected) continue;
    const { name, root, relations, fault } = table;
    const was = known.get(name);
    known.delete(name);
    const rebuilt = was?.oid !== undefined && was.oid !== root.oid;
    const touched = relations.some(({ oid, seal }) => seal !== (sealOf.get(String(oid)) ?? seal));
    const undone = fault !== undefined && was?.oid === root.oid && relations.every(({ noted }) => noted);
    const lost = was?.lapse ? was.lapse.lost : rebuilt || touched || undone;
    let lapse: Lapse | undefined;
    if (fault) {
      const fix = relations.some(obstacleOf) ? "Leave it out of the source's `tables` and `schemas`." : SET_UP;
      lapse = { fromMs: was?.lapse?.fromMs ?? fromMs, cause: fault, fix, lost };
    } else if (was?.lapse) close(name, was.lapse, steadySince(table));
    else if (lost) {
      const cause = rebuilt ? "it was rebuilt" : "its place in the publication or its triggers were changed";
      close(name, { fromMs, cause, fix: "", lost }, steadySince(table));
    } else if (last && relations.some(({ oid }) => !sealOf.has(String(oid))) && steadySince(table) >= fromMs) {
      close(name, { fromMs, cause: "it, or a partition, was not yet set up", fix: "", lost }, steadySince(table));
    }
    const columns = root.columns.map((column) => column.name);
    const before = was ?? knownByOid.get(root.oid);
    const had = new Set([...(before?.lostColumns ?? []), ...(before?.columns ?? [])]);
    tables.push({
      name,
      oid: root.oid,
      seals: Object.fromEntries(relations.filter(({ noted }) => noted).map(({ oid, seal }) => [oid, seal])),
      columns,
      lostColumns: [...had].filter((column) => !columns.includes(column)),
      lapse,
    });
  }

  // What is left are names that rules may use, and that no selected table has.
  const asked = missingTables(catalog, watch);
  const unseen = { seals: {}, columns: [], lostColumns: [] };
  for (const { name, oid } of [...notedNames(catalog), ...asked.map((name) => ({ name, oid: undefined }))]) {
    if (!known.has(name) && !catalog.tables.has(name)) known.set(name, { ...unseen, name, oid });
  }
  for (const was of known.values()) {
    const { name, oid, lapse } = was;
    const heir = catalog.byOid.get(oid ?? 0);
    const note = heir?.relations.find((relation) => relation.oid === oid)?.noted;
    const open = (cause: string, fix: string): Lapse => ({ fromMs: lapse?.fromMs ?? fromMs, cause, fix, lost: false });
    if (catalog.tables.has(name)) {
      if (lapse) close(name, lapse, nowMs);
    } else if (heir && note && (note.name ?? name) === name) {
      // Rules that use the old name would see no change, and find nothing wrong. Set-up says that they have been seen to.
      const fix = `Change the rules and settings that name it. ${SET_UP}`;
      tables.push({ ...was, lapse: open(`it was renamed to ${heir.name}`, fix) });
    } else if (asked.includes(name)) {
      const fix = "Make it, or take it out of the source's `tables`.";
      tables.push({ ...was, oid: undefined, seals: {}, lapse: open("the database has no such table", fix) });
    } else {
      const watched = Object.keys(was.seals).length > 0;
      const gone = { ...open(heir ? `it was renamed to ${heir.name}` : "it was dropped", ""), lost: watched && !heir };
      if (lapse || oid !== undefined) close(name, lapse ?? gone, heir?.sinceMs ?? nowMs);
      // It is remembered for the rules that still name it, and for a table that may be built in its place.
      if (watched || heir || oid === undefined) tables.push({ ...was, oid: undefined, seals: {}, lapse: undefined });
    }
  }
  return { tables, gaps };
}

/** The names that tables had when they were set up. */
function notedNames({ tables }: Catalog): { name: string; oid: number }[] {
  return [...tables.values()].flatMap(({ root: { oid, noted } }) => (noted?.name ? [{ name: noted.name, oid }] : []));
}
