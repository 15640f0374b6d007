// The work of `writewatch learned`.

import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readRuleFiles } from "../authoring/rule-files.js";
import { compileRules } from "../engine/rules/rule-set.js";
import type { Check, ChecksReply, LearnedCheck } from "../learning/schemas.js";
import { type ApiClient, apiClient } from "../lib/api-client.js";
import { InputError } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { loadSettings, monitorUrl } from "../node/load-settings.js";
import type { SettingFlags } from "../node/overrides.js";

export type LearnedFlags = SettingFlags & { url?: string; agent?: string; format?: string; reason?: string };

const monitorOf = (flags: LearnedFlags): ApiClient => apiClient(flags.url ?? monitorUrl(flags));

/** Names come from spans, and must not steer the terminal. */
const printable = (name: string): string => name.replace(/\p{Cc}/gu, "\uFFFD");

function readChecks(flags: LearnedFlags): Promise<ChecksReply> {
  const query = flags.agent === undefined ? "" : `?${new URLSearchParams({ agent: flags.agent })}`;
  return monitorOf(flags).get(`/api/v1/checks${query}`);
}

function progressOf({ state, callsSeen, callsNeeded, written, offered }: LearnedCheck): string {
  if (written) return "has a written contract";
  if (state === "learned") return offered ? "learned, and worth adopting" : "learned";
  return `${state === "changed" ? "changed, " : ""}${callsSeen} of ${callsNeeded} calls seen`;
}

function printTable(title: string, rows: [check: Check, state: string][]): void {
  const cells = [
    [title, "State", "Hits", "Confirmed", "False alarms"],
    ...rows.map(([{ id, off, hits, confirmed, falseAlarms }, state]) =>
      [id, off ? "off" : state, hits, confirmed, falseAlarms].map(String),
    ),
  ].map((row) => row.map(printable));
  const widthOf = (column: number): number => Math.max(...cells.map((row) => row[column]?.length ?? 0));
  for (const row of cells) {
    console.log(row.map((cell, at) => (at < 2 ? cell.padEnd(widthOf(at)) : cell.padStart(widthOf(at)))).join("  "));
  }
}

export async function listCommand(flags: LearnedFlags): Promise<void> {
  const checks = await readChecks(flags);
  if (flags.format === "json") return console.log(JSON.stringify(checks));
  if (!checks.enabled) return console.log("Stock and learned checks are turned off by checks.enabled in the settings.");
  printTable(
    "Stock check",
    checks.stock.map((check) => [check, "on"]),
  );
  for (const [agent, learned] of groupBy(checks.learned, ({ agent }) => agent)) {
    console.log();
    printTable(
      `Learned of ${agent}`,
      learned.map((check) => [check, progressOf(check)]),
    );
    for (const { tool, change, changedAt } of learned) {
      if (change) console.log(printable(`${tool}, noticed ${changedAt}: ${change}`));
    }
  }
  if (checks.learned.length === 0) console.log("\nNo tool has been seen yet in an ended run on a watched database.");
}

async function requireContract(tool: string, flags: LearnedFlags): Promise<LearnedCheck & { yaml: string }> {
  const { learned } = await readChecks(flags);
  const found = learned.filter((check) => check.tool === tool || check.id === tool);
  const [check] = found;
  if (!check)
    throw new InputError(`no tool named "${tool}" has been seen. "writewatch learned list" shows those that have`);
  if (found.length > 1) {
    const agents = printable(found.map(({ agent }) => agent).join(", "));
    throw new InputError(`several agents have that tool. Name one with --agent: ${agents}`);
  }
  if (!check.yaml) {
    throw new InputError(`${tool} is still being learned: ${check.callsSeen} of ${check.callsNeeded} calls seen`);
  }
  return { ...check, yaml: check.yaml };
}

export async function showCommand(tool: string, flags: LearnedFlags): Promise<void> {
  process.stdout.write((await requireContract(tool, flags)).yaml);
}

export async function adoptCommand(tool: string, flags: LearnedFlags): Promise<void> {
  const dir = loadSettings(flags).rules;
  if (dir === undefined) throw new InputError("no rules folder is set. Name one with --rules");
  if (existsSync(dir) && !statSync(dir).isDirectory())
    throw new InputError(`${dir} is no folder. Name one with --rules`);
  const { file, yaml, agent, tool: name } = await requireContract(tool, flags);
  const path = join(dir, file);
  if (existsSync(path)) throw new InputError(`${path} is there already, and was left as it is`);
  const files = existsSync(dir) ? readRuleFiles(dir) : [];
  const written = compileRules(files)
    .program.forAgent(agent)
    .contracts.get(name)
    ?.some(({ rule }) => !rule.shadow);
  if (written) throw new InputError(`${dir} already has a contract for ${tool}. "learned show" prints the learned one`);
  // A file that broke the folder would keep a running monitor from taking any edit.
  compileRules([...files, { path: file, text: yaml }]);
  mkdirSync(dir, { recursive: true });
  writeFileSync(path, yaml, { flag: "wx" });
  console.log(`Wrote ${path}. Read it: once the monitor has it among its rules, a run that breaks it fails and pages.`);
}

export async function switchCommand(check: string, off: boolean, flags: LearnedFlags): Promise<void> {
  await monitorOf(flags).post(`/api/v1/checks/${encodeURIComponent(check)}`, { off, reason: flags.reason });
  console.log(`${check} is ${off ? "off" : "on"}.`);
}
