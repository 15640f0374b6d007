import { repackTraces } from "../evidence/repack.js";
import type { Sql } from "../store/db.js";
import { pksOf, tracesOfRuns } from "./sql/expiry.js";

/**
 * Packs the traces of the next runs, up to the last that was judged before a time. It starts with a store's first run,
 * so it also converts what an earlier release stored. True while there may be more.
 */
export async function repackRuns(tx: Sql, judgedBefore: Date, limit: number): Promise<boolean> {
  const pks = await pksOf(
    tx,
    `WITH next AS (SELECT pk, judged_at FROM runs WHERE pk > (TABLE repack_cursor) ORDER BY pk LIMIT $2)
     SELECT pk FROM next WHERE pk <= (SELECT max(pk) FROM next WHERE judged_at < $1) ORDER BY pk`,
    [judgedBefore, limit],
  );
  if (pks.length === 0) return false;
  await repackTraces(tx, await tracesOfRuns(tx, pks));
  await tx.query("UPDATE repack_cursor SET through_pk = $1", [pks.at(-1)]);
  return true;
}
