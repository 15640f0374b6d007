import { describe, expect, onTestFinished, test } from "vitest";
import { freshStore, needPostgres } from "../../../test/support/postgres.js";
import { insertRuns } from "./membership.js";
import { claimRuns, enqueueRuns, releaseRuns } from "./queue.js";

describe.skipIf(!(await needPostgres("the run queue")))("the run queue", () => {
  test("runs whose evidence arrives while they are being released stay due, and are not left leased", async () => {
    const db = await freshStore();
    onTestFinished(() => db.close());
    const at = new Date();
    const run = {
      scope: "production",
      agent: "a",
      agent_version: null,
      started_at: at,
      ended_at: at,
      tools: [],
      call_count: 0,
    };
    const pks = await insertRuns(
      db,
      ["a", "b", "c", "d"].map((id) => ({ ...run, id, name: id })),
    );
    const enqueue = (sql, some) =>
      enqueueRuns(
        sql,
        some.map((pk) => ({ pk, afterMs: 0 })),
      );
    await enqueue(db, pks);
    const claimed = await claimRuns(db, 10);

    let released = Promise.resolve();
    await db.transaction(async (tx) => {
      await enqueue(tx, pks.slice(1));
      released = releaseRuns(
        db,
        claimed.map((run) => ({ run })),
      );
      await expect
        .poll(() =>
          db.query("SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"),
        )
        .toHaveLength(1);
    });
    await released;
    expect((await claimRuns(db, 10)).map(({ pk }) => pk).sort()).toEqual(pks.slice(1));
  });
});
