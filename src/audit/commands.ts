// The work of `writewatch audit`.

import { userInfo } from "node:os";
import { pipeline } from "node:stream/promises";
import type { z } from "zod";
import { apiClient } from "../cli/api-client.js";
import { describeIssue } from "../files/yaml.js";
import { InputError } from "../model/errors.js";
import type { Row } from "../model/json.js";
import { loadSettings } from "../settings/load.js";
import type { SettingFlags } from "../settings/overrides.js";
import { latestCheckpoint } from "../store/audit-chain.js";
import { keptCheckpoints, readCheckpoints } from "./checkpoints.js";
import { erase } from "./erase.js";
import { startExport } from "./export.js";
import { requireKey, trustedKeys } from "./keys.js";
import { withTrail } from "./open-trail.js";
import {
  type Checkpoint,
  type EraseReport,
  EraseRequest,
  ExportRequest,
  PublicKey,
  type VerifyReport,
} from "./schemas.js";
import { sealAll } from "./seal.js";
import { verifyTrail } from "./verify.js";
import { type ExportReport, verifyExport } from "./verify-export.js";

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
  if (report.flaw) return `BROKEN: ${report.flaw.message}`;
  const lines = [
    "OK: the audit trail verifies",
    `  entries: ${report.sealed} sealed, ${report.unsealed} not sealed yet`,
    `  payloads removed on record: ${report.expired} expired, ${report.erased} erased`,
  ];
  if ("reproduced" in report) {
    lines.push(`  verdicts reached again: ${report.reproduced}`, `  capture gaps: ${report.gaps}`);
    const why = "by another version of the judge, or with a rule that ran too long";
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
    const text = await startExport(db, key, localActor(), request);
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
    const report = await erase(db, settings, localActor(), request);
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
