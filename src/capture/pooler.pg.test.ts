import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test } from "vitest";
import { findPgBouncer, startPgBouncer } from "../../test/recipes/pgbouncer.js";
import { captureNode, dropSlots, newCall, storedChanges } from "../../test/support/capture.js";
import { freshDatabase, freshStore, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { need } from "../../test/support/tools.js";
import { checkSource } from "./check-source.js";
import { SourceSettings } from "./settings.js";
import { setUpSource } from "./setup.js";

const pgbouncer =
  (await needPostgres("capture behind a pooler")) && (await need("capture behind a pooler", findPgBouncer));

describe.skipIf(!pgbouncer)("behind PgBouncer in transaction mode", () => {
  async function pooled(mode) {
    const [url, store] = await Promise.all([freshDatabase(), freshStore()]);
    onTestFinished(() => store.close().then(() => dropSlots(url)));
    await sqlOnce(url, "CREATE TABLE t (id int PRIMARY KEY)");
    const source = SourceSettings.parse({ name: "main", url: await startPgBouncer(pgbouncer, url), mode });
    await setUpSource(source);
    return { url, store, source, sources: await captureNode(store, [{ name: "main", url: source.url, mode }]) };
  }

  test("triggers capture", async () => {
    const { url, store, sources } = await pooled("triggers");
    await sqlOnce(url, `${newCall().mark} INSERT INTO t SELECT generate_series(1, 2500)`);
    expect(await sources.fence("main", 60_000)).toBe(true);
    expect(await storedChanges(store)).toHaveLength(2500);
  });

  test("health and doctor ask for a direct connection for WAL", async ({ skip }) => {
    const { stdout } = await promisify(execFile)(pgbouncer.program, ["--version"], { env: pgbouncer.env });
    skip(Number(/ 1\.(\d+)/.exec(stdout)[1]) >= 23, "PgBouncer passes replication on from 1.23");
    const { source, sources } = await pooled("wal");
    await expect.poll(async () => (await sources.health())[0].problem).toContain("direct connection");
    const checks = [];
    for await (const check of checkSource(source, false)) checks.push(check);
    expect(checks.at(-1)).toMatchObject({ status: "fail", message: expect.stringContaining("direct connection") });
  });
});
