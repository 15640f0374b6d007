import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { folderWith } from "../../test/support/cli.js";
import { freshStore, needPostgres } from "../../test/support/postgres.js";
import type { Db } from "../store/db.js";
import { appendAudit } from "./entries.js";
import { findOrCreateKey } from "./keys.js";
import { sealAll, sealBatch } from "./seal.js";
import { latestCheckpoint } from "./sql/chain.js";
import { verifyTrail } from "./verify.js";

const newKey = () => findOrCreateKey({ dataDir: folderWith(), audit: {} });
const key = newKey();
const trusted = new Set([key.publicKey]);
const notes = (count, text = "é\0\ud800\n") =>
  Array.from({ length: count }, () => ({ kind: "review", scope: "production", actor: "ann", payload: { text } }));

describe.skipIf(!(await needPostgres("audit verify")))("the audit trail", () => {
  describe("of three batches of three, a verdict, and one entry not sealed", () => {
    let db: Db;
    let checkpoint: unknown;
    beforeAll(async () => {
      db = await freshStore();
      for (let batch = 0; batch < 3; batch++) {
        await appendAudit(db, notes(3));
        await sealAll(db, key);
      }
      await db.query(`INSERT INTO runs (scope, id, name, agent, started_at, ended_at, verdict, silent, entry_id)
        VALUES ('production', 'r', 'r', 'a', now(), now(), 'fail', true, 10)`);
      const payload = { verdict: { verdict: "fail", silent: true } };
      await appendAudit(db, [{ kind: "verdict", scope: "production", runPk: 1, actor: "writewatch", payload }]);
      await sealAll(db, key);
      await appendAudit(db, notes(1));
      checkpoint = await latestCheckpoint(db);
    });
    afterAll(() => db.close());

    const verifyAfter = (change, options = {}) =>
      db.transaction(async (tx) => {
        await tx.script(`SAVEPOINT test; ${change}`);
        return verifyTrail(tx, { trusted, ...options }).finally(() => tx.script("ROLLBACK TO test"));
      });
    const set = (what, id = 5) => `UPDATE audit_entries SET ${what} WHERE id = ${id}`;

    test("verifies, in any time zone, and counts what is not sealed", async () => {
      const report = await verifyAfter("SET LOCAL timezone = 'Asia/Tokyo'", { checkpoints: [checkpoint] });
      expect(report).toMatchObject({ ok: true, sealed: 10, unsealed: 1, checkpoints: 1 });
    });

    test.each([
      [set("payload = '{}'"), "payload_altered", 5],
      [set("payload = '{}'", 11), "payload_altered", 11],
      [set("salt = salt || '{', payload = substr(payload, 2)"), "payload_altered", 5],
      [set("payload = '{}', digest = encode(sha256((salt || '{}')::bytea), 'hex')"), "entry_altered", 5],
      [set("actor = 'bo'"), "entry_altered", 5],
      [set("at = at + interval '1 ms'"), "entry_altered", 5],
      [set("run_pk = 1"), "entry_altered", 5],
      [set("scope = 'canary:1'"), "entry_altered", 5],
      [set("kind = 'token'"), "entry_altered", 5],
      [set("payload = NULL, salt = NULL"), "payload_removed", 5],
      [set("payload = NULL, salt = NULL, removed_by = 9"), "payload_removed", 5],
      ["DELETE FROM audit_entries WHERE id IN (6, 8)", "entry_removed", 6],
      ["DELETE FROM audit_entries WHERE id = 11", "entry_removed", 11],
      [
        `UPDATE audit_entries e SET (at, digest, salt, payload) = (o.at, o.digest, o.salt, o.payload)
         FROM audit_entries o WHERE e.id IN (2, 8) AND o.id = 10 - e.id`,
        "entry_reordered",
        2,
      ],
      ["DELETE FROM audit_unsealed", "entry_inserted", 11],
      ["DELETE FROM audit_batches WHERE batch = 2", "chain_altered", 7],
      ["UPDATE audit_batches SET entry_ids = '{4,6}' WHERE batch = 2", "chain_altered", 4],
      ["UPDATE audit_batches SET at = now() WHERE batch = 2", "chain_altered", 4],
      ["UPDATE runs SET verdict = 'pass'", "run_altered", 10],
      ["UPDATE runs SET verdict = 'pass', entry_id = NULL", "run_altered", 10],
      ["DELETE FROM runs", "run_altered", 10],
    ])("names what is wrong after: %s", async (change, kind, entry) => {
      expect(await verifyAfter(change)).toMatchObject({ ok: false, flaw: { kind, entry } });
    });

    test("shows a cut tail only to a checkpoint", async () => {
      const cut =
        "DELETE FROM audit_batches WHERE batch = 4; DELETE FROM audit_entries WHERE id = 10; DELETE FROM runs";
      expect((await verifyAfter(cut)).ok).toBe(true);
      expect((await verifyAfter(cut, { checkpoints: [checkpoint] })).flaw.kind).toBe("tail_cut");
    });
  });

  async function store() {
    const db = await freshStore();
    onTestFinished(() => db.close());
    return db;
  }

  test("seals an entry that commits after a later one, and passes over ids that were rolled back", async () => {
    const db = await store();
    await db.transaction((tx) => appendAudit(tx, notes(1)).then(() => tx.query("SELECT 1/0"))).catch(() => {});
    await db.transaction(async (slow) => {
      await appendAudit(slow, notes(1));
      await appendAudit(db, notes(1));
      await sealAll(db, key);
    });
    await sealAll(db, key);
    expect(await verifyTrail(db, { trusted })).toMatchObject({ ok: true, sealed: 2, unsealed: 0 });
  });

  test("makes one chain under racing writers and sealers, and verifies meanwhile", async () => {
    const db = await store();
    const work = async () => {
      for (let round = 0; round < 4; round++) {
        await appendAudit(db, notes(150));
        await sealBatch(db, key, { wait: false });
        expect((await verifyTrail(db, { trusted })).flaw).toBeNull();
      }
    };
    await Promise.all([work(), work(), work()]);
    await sealAll(db, key);
    expect(await verifyTrail(db, { trusted })).toMatchObject({ ok: true, sealed: 1800, unsealed: 0 });
  });

  test("reads payloads that fill several pages", async () => {
    const db = await store();
    await appendAudit(db, notes(4, "x".repeat(3_000_000)));
    await sealAll(db, key);
    expect(await verifyTrail(db, { trusted })).toMatchObject({ ok: true, sealed: 4 });
  });

  test("needs every signer to be trusted, also one that a trusted key has built on", async () => {
    const db = await store();
    const earlier = newKey();
    for (const signer of [earlier, key]) {
      await appendAudit(db, notes(1));
      await sealAll(db, signer);
    }
    const { flaw } = await verifyTrail(db, { trusted });
    expect(flaw).toMatchObject({ kind: "key_untrusted", message: expect.stringContaining(earlier.publicKey) });
    expect((await verifyTrail(db, { trusted: new Set([earlier.publicKey, key.publicKey]) })).ok).toBe(true);
  });
});
