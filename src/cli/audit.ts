// The work of `writewatch audit`.

import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import type { z } from "zod";
import { startExport } from "../audit/export.js";
import { requireKey, trustedKeys } from "../audit/keys.js";
import {
  type Checkpoint,
  type EraseReport,
  EraseRequest,
  ExportRequest,
  PublicKey,
  type VerifyReport,
} from "../audit/schemas.js";
import { keptCheckpoints, readCheckpoints, sealAll } from "../audit/seal.js";
import { latestCheckpoint } from "../audit/sql/chain.js";
import { hasTrail } from "../audit/sql/reads.js";
import { verifyTrail } from "../audit/verify.js";
import { type ExportReport, verifyExport } from "../audit/verify-export.js";
import { apiClient } from "../lib/api-client.js";
import { InputError, messageOf } from "../lib/errors.js";
import type { Row } from "../lib/json.js";
import { describeIssue } from "../lib/yaml.js";
import { loadSettings } from "../node/load-settings.js";
import type { SettingFlags } from "../node/overrides.js";
import { erase } from "../retention/erase.js";
import { connectStore, type Db } from "../store/db.js";
import type { StoreLocation } from "../store/open.js";

type StoreFlags = SettingFlags & { url?: string };
type VerifyFlags = StoreFlags & { checkpoint?: string[]; trust?: string[]; export?: string; format: string };
type EraseFlags = StoreFlags & Omit<EraseRequest, "row"> & { table?: string; key?: string[] };

const API = "/api/v1/audit";

export async function verifyCommand(flags: VerifyFlags): Promise<void> {
  const report = await verify(flags);
  console.log(flags.format === "json" ? JSON.stringify(report) : describeReport(report));
  if (!report.ok) process.exitCode = 1;
}

async function verify(flags: VerifyFlags): Promise<VerifyReport | ExportReport> {
  const given = readCheckpoints(flags.checkpoint ?? []);
  if (flags.url) {
    const checkpoints: Checkpoint[] = [];
    for await (const checkpoint of given) checkpoints.push(checkpoint);
    return apiClient(flags.url).post(`${API}/verify`, { checkpoints });
  }
  const settings = loadSettings(flags);
  const trusted = new Set([...trustedKeys(settings), ...(flags.trust ?? []).map((key) => parsed(PublicKey, key))]);
  if (flags.export) return verifyExport(flags.export, trusted);
  return withTrail(settings, (db) => verifyTrail(db, { trusted, checkpoints: keptCheckpoints(settings, given) }));
}

function describeReport(report: VerifyReport | ExportReport): string {
  if ("flawsInStore" in report && report.flaw === report.flawsInStore[0]) {
    const flaws = report.flawsInStore.map(({ message }) => `\n  ${message}`).join("");
    return `BROKEN: the store was not sound when this was exported. Its other ${report.sealed} entries verify.${flaws}`;
  }
  if (report.flaw) return `BROKEN: ${report.flaw.message}`;
  const lines = [
    "OK: the audit trail verifies",
    `  entries: ${report.sealed} sealed, ${report.unsealed} not sealed yet`,
    `  payloads removed on record: ${report.expired} expired, ${report.erased} erased`,
  ];
  if ("reproduced" in report) {
    lines.push(`  verdicts reached again: ${report.reproduced}`, `  capture gaps: ${report.gaps}`);
    const why = "by another version of the judge, with a rule that ran too long, or with a learned set that was erased";
    if (report.notReproduced > 0) lines.push(`  verdicts that differ, ${why}: ${report.notReproduced}`);
  } else {
    lines.push(`  outside checkpoints: ${report.checkpoints || "none given, so a cut tail would not show"}`);
  }
  return lines.join("\n");
}

export async function checkpointCommand(flags: StoreFlags): Promise<void> {
  const checkpoint = await (flags.url
    ? apiClient(flags.url).get(`${API}/checkpoint`)
    : withTrail(loadSettings(flags), latestCheckpoint));
  if (!checkpoint) throw new InputError("nothing is sealed yet");
  console.log(JSON.stringify(checkpoint));
}

export function keyCommand(flags: SettingFlags): void {
  console.log(requireKey(loadSettings(flags)).publicKey);
}

export async function exportCommand(flags: StoreFlags & ExportRequest): Promise<void> {
  const request = parsed(ExportRequest, { run: flags.run, from: flags.from, to: flags.to, format: flags.format });
  if (flags.url) {
    const query = new URLSearchParams(Object.entries(request).filter(([, value]) => value !== undefined));
    const { body } = await apiClient(flags.url).request("GET", `${API}/export?${query}`);
    return pipeline(body ?? [], process.stdout);
  }
  const settings = loadSettings(flags);
  await withTrail(settings, async (db) => {
    const key = requireKey(settings);
    const text = await startExport(db, key, localActor(), request, {
      trusted: trustedKeys(settings),
      checkpoints: keptCheckpoints(settings, []),
    });
    await sealAll(db, key);
    await pipeline(text, process.stdout);
  });
}

export async function eraseCommand(flags: EraseFlags): Promise<void> {
  const { run, value, reason, dryRun } = flags;
  const request = parsed(EraseRequest, { run, value, reason, dryRun, row: rowOf(flags) });
  const report = await (flags.url
    ? apiClient(flags.url).post<EraseReport>(`${API}/erase`, request)
    : eraseInStore(flags, request));
  console.log(report.dryRun ? "Dry run. This would be erased:" : `Erased, as entry ${report.entry} records:`);
  console.log(`  runs: ${report.runs}${report.runs > 0 ? ` ${JSON.stringify(report.runIds)}` : ""}`);
  for (const [name, count] of Object.entries(report.removed)) console.log(`  ${name}: ${count}`);
}

function eraseInStore(flags: SettingFlags, request: EraseRequest): Promise<EraseReport> {
  const settings = loadSettings(flags);
  return withTrail(settings, async (db) => {
    const key = request.dryRun ? undefined : requireKey(settings);
    const report = await erase(db, settings.redact, localActor(), request);
    if (key) await sealAll(db, key);
    return report;
  });
}

function rowOf({ table, key }: EraseFlags): { table: string; key: Row } | undefined {
  if (!table && !key) return undefined;
  if (!table || !key?.every((pair) => pair.includes("="))) {
    throw new InputError("a row needs --table, and --key column=value");
  }
  return { table, key: Object.fromEntries(key.map((pair) => pair.split(/=(.*)/s, 2))) };
}

function localActor(): string {
  try {
    return `cli:${userInfo().username}`;
  } catch {
    // A container may run under a user id that has no name.
    return `cli:${process.getuid?.()}`;
  }
}

function parsed<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (!result.success) throw new InputError(result.error.issues.map(describeIssue).join("; "));
  return result.data;
}

/** Lends a store that exists. It is never created or migrated: an empty trail made by mistake would verify. */
export async function withTrail<T>({ storeUrl, dataDir }: StoreLocation, work: (db: Db) => Promise<T>): Promise<T> {
  if (!storeUrl && !existsSync(join(dataDir, "store", "PG_VERSION"))) {
    throw new InputError(`there is no store in ${dataDir}. Give the monitor's --data-dir, --store-url or --url`);
  }
  const db = storeUrl ? connectStore(storeUrl) : await (await import("../store/embedded.js")).openEmbedded(dataDir);
  try {
    const found = await hasTrail(db).catch((cause) => {
      throw new InputError(`cannot open the store: ${messageOf(cause)}`, { cause });
    });
    if (!found) throw new InputError("that database is not a Writewatch store");
    return await work(db);
  } finally {
    await db.close();
  }
}
