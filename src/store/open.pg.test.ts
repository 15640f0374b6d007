import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { folderWith } from "../../test/support/cli.js";
import { freshDatabase, needPostgres, sqlOnce } from "../../test/support/postgres.js";
import { LONG, ROOT } from "../../test/support/tools.js";
import { label } from "./db.js";
import { openStore } from "./open.js";

describe.skipIf(!(await needPostgres("the store")))("a Postgres store", () => {
  test("is migrated once when nodes race to do it", async () => {
    const storeUrl = await freshDatabase();
    const stores = await Promise.all([1, 2, 3].map(() => openStore({ storeUrl, dataDir: "" })));
    await Promise.all(stores.map((store) => store.close()));
    expect(await sqlOnce(storeUrl, "SELECT name FROM writewatch_migrations ORDER BY 1 LIMIT 1")).toEqual([
      { name: "001-runs.sql" },
    ]);
  });

  test("opens after a newer release's migration, unless that is a breaking one", async () => {
    const location = { storeUrl: await freshDatabase(), dataDir: "" };
    await (await openStore(location)).close();
    await sqlOnce(location.storeUrl, "INSERT INTO writewatch_migrations VALUES ('998-index.sql', false)");
    await (await openStore(location)).close();
    await sqlOnce(location.storeUrl, "INSERT INTO writewatch_migrations VALUES ('999-rename.sql', true)");
    await expect(openStore(location)).rejects.toThrow("newer Writewatch (999-rename.sql)");
  });
});

test.runIf(LONG)("an embedded store admits one process, and keeps what was committed before a kill", async () => {
  const dataDir = folderWith();
  const program = `
    const db = await (await import("./dist/store/open.js")).openStore({ dataDir: process.argv[1] });
    await db.query("INSERT INTO marked_tools VALUES ('production', 'a', 'kept')");
    // Making a store blocks the process, so its lock is renewed only afterwards.
    setTimeout(() => console.log("open"), 2000);
    setInterval(() => {}, 1000);`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", program, dataDir], { cwd: ROOT });
  try {
    await once(child.stdout, "data");
    await expect(openStore({ dataDir })).rejects.toThrow("another writewatch process has it open");
  } finally {
    child.kill("SIGKILL");
  }

  const db = await openStore({ dataDir });
  // Transactions and single statements share one connection, and must not see into each other.
  const undone = db.transaction(async (tx) => {
    await tx.query("INSERT INTO marked_tools VALUES ('production', 'a', 'undone')");
    throw new Error("rolled back");
  });
  const beside = db.query("INSERT INTO marked_tools VALUES ('production', 'a', 'beside')");
  await expect(undone).rejects.toThrow("rolled back");
  await beside;
  expect(await db.query("SELECT tool FROM marked_tools ORDER BY 1")).toEqual([{ tool: "beside" }, { tool: "kept" }]);
  await db.close();
});

test("a label fits an index, and long names that differ stay different", () => {
  const [a, b] = ["a", "b"].map((last) => label("\0".repeat(5000) + last));
  expect(a).toHaveLength(200);
  expect(a).not.toContain("\0");
  expect(a).not.toBe(b);
  expect(label(a)).toBe(a);
});
