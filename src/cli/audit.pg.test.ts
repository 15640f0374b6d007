import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileOf, wrongTierRun } from "../../test/support/audit.js";
import { folderWith, writewatch } from "../../test/support/cli.js";
import { startNode } from "../../test/support/service.js";
import { LONG } from "../../test/support/tools.js";
import { expireSome } from "../retention/expire.js";
import { openStore } from "../store/open.js";

const audit = (...args) => writewatch(["audit", ...args], { cwd: folderWith() });

test("verify refuses a folder with no store, and leaves it empty", async () => {
  const dir = folderWith();
  expect(await audit("verify", "--data-dir", dir)).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("there is no store"),
  });
  expect(readdirSync(dir)).toEqual([]);
});

test.runIf(LONG)("an embedded trail is exported, erased from, expired and verified", { timeout: 240_000 }, async () => {
  const dataDir = folderWith();
  const checkpointFile = join(folderWith(), "checkpoints.jsonl");
  const node = await startNode({ storeUrl: undefined, dataDir, audit: { checkpointFile } });
  try {
    await wrongTierRun(node, { id: "one", email: "ann@example.com" });
    await wrongTierRun(node, { id: "two", customer: 2 });
    const exported = fileOf((await audit("export", "--url", node.url, "--run", "one")).stdout);
    const { key } = await node.get("/api/v1/audit/status");
    const offline = await audit("verify", "--export", exported, "--trust", key);
    expect(offline.stdout).toContain("verdicts reached again: 1");
    const erased = await audit("erase", "--url", node.url, "--value", "ann@example.com", "--reason", "request 12");
    expect(erased.stdout).toContain('runs: 1 ["one"]');
    while (await expireSome(node.db, { spans: 0, runs: 0, canary: 0 }, Date.now()));
  } finally {
    await node.stop();
  }
  expect(statSync(join(dataDir, "audit-key.pem")).mode & 0o777).toBe(0o600);
  expect(readFileSync(checkpointFile, "utf8")).toContain("signature");

  const verify = () => audit("verify", "--data-dir", dataDir, "--checkpoint", checkpointFile, "--format", "json");
  const intact = await verify();
  expect(intact.status).toBe(0);
  expect(JSON.parse(intact.stdout)).toMatchObject({ ok: true, unsealed: 0, expired: 1, erased: 2 });

  const db = await openStore({ dataDir });
  await db.query("UPDATE audit_entries SET actor = 'someone' WHERE id = 2").finally(() => db.close());
  const altered = await verify();
  expect(altered.status).toBe(1);
  expect(JSON.parse(altered.stdout).flaw).toMatchObject({ kind: "entry_altered", entry: 2 });
});
