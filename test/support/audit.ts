import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { trustedKeys } from "../../src/audit/keys.js";
import { verifyTrail } from "../../src/audit/verify.js";
import { insertChanges } from "../../src/evidence/changes.js";
import { folderWith } from "./cli.js";

/** A run that should give a customer the gold tier, and gives another. Resolves once it has its verdict. */
export async function wrongTierRun(node, { id, customer = 1, email = "", scope = "production", tier = "tin" }) {
  const [traceId, rootId, spanId] = [16, 8, 8].map((bytes) => randomBytes(bytes).toString("hex"));
  const times = { startMs: Date.now() - 100, endMs: Date.now() - 50 };
  const key = { id: customer };
  const image = (tier: string) => node.redactor.row("customers", { ...key, email, tier });
  const change = { table: "customers", op: "update", key, before: image("basic"), after: image(tier) };
  const marker = { traceId, spanId, via: "tool" };
  await insertChanges(
    node.db,
    [{ ...change, source: "main", position: "1", committedAtMs: times.startMs, marker }],
    scope === "production" ? "production" : "canary",
  );
  const call = { tool: "set_tier", args: { email }, result: `done for\n${email}`, ok: true, marked: true };
  const expectation = { changes: [{ table: "customers", op: "update", key, after: { tier: "gold" } }] };
  await node.intake.ingest(scope, [
    { traceId, spanId, parentId: rootId, ...times, call },
    {
      traceId,
      spanId: rootId,
      ...times,
      runId: id,
      agent: "desk",
      isAgent: true,
      end: { calls: [spanId] },
      expectation,
    },
  ]);
  const verdicts = () =>
    node.db.query("SELECT verdict FROM runs WHERE id = $1 AND NOT EXISTS (SELECT FROM run_queue WHERE run_pk = pk)", [
      id,
    ]);
  await vi.waitFor(async () => expect(await verdicts()).toEqual([{ verdict: "fail" }]), 30_000);
  return { traceId, spanId, times };
}

export function verifyNode(node) {
  return verifyTrail(node.db, { trusted: trustedKeys(node.settings) });
}

export function postJson({ url }, path: string, body: unknown) {
  const headers = { "content-type": "application/json" };
  return fetch(url + path, { method: "POST", headers, body: JSON.stringify(body) });
}

export function fileOf(text: string) {
  const path = join(folderWith(), "file.jsonl");
  writeFileSync(path, text);
  return path;
}

/** Searches every table of the store, so a table added later is covered too. */
export async function tablesHolding(db, text: string) {
  const found = [];
  for (const { name } of await db.query(
    "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public' ORDER BY 1",
  )) {
    const rows = await db.query(`SELECT FROM ${name} t WHERE strpos(lower(t::text), lower($1)) > 0 LIMIT 1`, [text]);
    if (rows.length > 0) found.push(name);
  }
  return found;
}
