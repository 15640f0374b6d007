import type { Db } from "../../dist/store/db.js";
import { meanOf, spell, sum } from "../support/estimate.js";
import { type Figure, scaled } from "../support/figure.js";
import { startHelpDesk } from "../support/help-desk.js";
import { Rig } from "../support/rig.js";

const RUNS = 2500;
const ROUNDS = 4;
/** Tables that take less of a run are listed together. */
const SMALL_KB = 0.02;

/** Every table, with its partitions, indexes and TOAST. */
async function kbByTable(db: Db): Promise<Map<string, number>> {
  const tables = await db.query<{ name: string; kb: number }>(
    `SELECT coalesce(pg_partition_root(oid), oid)::regclass::text AS name,
       sum(pg_total_relation_size(oid))::float8 / 1000 AS kb
     FROM pg_class WHERE relkind IN ('r', 'm') GROUP BY 1`,
  );
  return new Map(tables.map(({ name, kb }) => [name, kb]));
}

export const storedKbPerRun: Figure = {
  name: "stored-kb-per-run",
  target: { atMost: 7 },
  async measure(scale) {
    const runs = scaled(RUNS, scale);
    const rig = await Rig.start(startHelpDesk());
    const empty = await kbByTable(rig.store.db);
    let latest = empty;
    const growth: number[] = [];
    while (growth.length < ROUNDS) {
      const before = sum([...latest.values()]);
      await rig.drain(runs);
      await rig.untilSealed();
      latest = await kbByTable(rig.store.db);
      growth.push((sum([...latest.values()]) - before) / runs);
    }
    const tables = [...latest].map(([name, kb]) => ({ name, kb: (kb - (empty.get(name) ?? 0)) / (ROUNDS * runs) }));
    tables.sort((a, b) => b.kb - a.kb);
    const rest = sum(tables.filter(({ kb }) => kb < SMALL_KB).map(({ kb }) => kb));
    const listed = [...tables.filter(({ kb }) => kb >= SMALL_KB), { name: "all others", kb: rest }];
    const kept = sum(tables.filter(({ name }) => name !== "journal").map(({ kb }) => kb));
    return {
      ...meanOf(growth),
      details: [
        `kB by table: ${listed.map(({ name, kb }) => `${name} ${spell(kb)}`).join(", ")}`,
        `without the journal, which keeps only its last hour: ${spell(kept)} kB`,
      ],
    };
  },
};
