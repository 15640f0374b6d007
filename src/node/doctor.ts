// Checks each hop on the way from an agent to an alert. It never opens the embedded store, which `serve` may hold.

import { accessSync, constants, existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { checkReceiver } from "../alerts/check.js";
import { takesIncidents } from "../alerts/routing.js";
import { readRuleFiles } from "../authoring/rule-files.js";
import { checkSource } from "../capture/check-source.js";
import { NO_SOURCE } from "../capture/settings.js";
import { compileRules, type RuleSet } from "../engine/rules/rule-set.js";
import { localUrl } from "../lib/address.js";
import { apiClient } from "../lib/api-client.js";
import { messageOf } from "../lib/errors.js";
import { type Check, fail, ok, warn } from "../model/check.js";
import type { RunSummary } from "../runs/replies.js";
import { type PipelineStatus, stallOf } from "../runs/status.js";
import { connectPostgres } from "../store/db.js";
import { checkLookups } from "./check-lookups.js";
import { loadSettings } from "./load-settings.js";
import type { SettingFlags } from "./overrides.js";
import type { Settings } from "./settings.js";

const TIMEOUT_MS = 10_000;
const MAX_DELAY_MS = 60_000;

export async function* diagnose(flags: SettingFlags & { url?: string }): AsyncGenerator<Check> {
  let settings: Settings;
  try {
    settings = loadSettings(flags);
  } catch (error) {
    return yield fail("settings", messageOf(error));
  }
  yield ok("settings", "they are valid");
  const { check, rules } = checkRules(settings.rules);
  yield check;
  yield settings.storeUrl ? await checkStore(settings.storeUrl) : checkDataDir(settings.dataDir);

  const url = flags.url?.replace(/\/+$/, "") ?? localUrl(settings.host, settings.port);
  const monitor = await checkMonitor(url);
  yield monitor.check;
  if (monitor.answers) {
    yield* checkRuns(url, settings);
    yield await checkJudging(url);
  }

  if (settings.sources.length === 0) yield warn("sources", NO_SOURCE);
  for (const source of settings.sources) {
    yield* checkSource(source, monitor.answers);
    if (rules) yield* checkLookups(source, rules);
  }

  if (!settings.alerts.receivers.some(takesIncidents)) {
    yield warn("receivers", "alerts go only to the log. Give --webhook-url, or list `alerts.receivers`");
  }
  for (const receiver of settings.alerts.receivers) {
    const hop = `receiver ${receiver.name}`;
    const problem = await checkReceiver(receiver);
    const test = `\`writewatch alerts test ${receiver.name}\``;
    yield problem
      ? fail(hop, `${problem}. Check its URL, then run ${test}`)
      : ok(hop, `it can be reached. ${test} sends a sample`);
  }
  if (settings.kafka) {
    const { checkKafka } = await import("../kafka/check.js");
    for (const check of await checkKafka(settings.kafka)) yield { hop: "kafka", ...check };
  }
}

function checkRules(dir: string | undefined): { check: Check; rules?: RuleSet } {
  if (!dir) {
    const advice = "Give --rules a folder, or try `writewatch rules suggest`";
    return { check: warn("rules", `only the built-in rules apply. ${advice}`) };
  }
  try {
    const files = readRuleFiles(dir);
    const check = files.length > 0 ? ok("rules", `${dir} compiles`) : warn("rules", `${dir} has no rule file. Add one`);
    return { check, rules: compileRules(files) };
  } catch (error) {
    return { check: fail("rules", `${messageOf(error)}\nMend that, and run \`writewatch rules check\``) };
  }
}

async function checkStore(url: string): Promise<Check> {
  const db = connectPostgres(url, 1);
  try {
    const [store] = await db.query<{ usable: boolean }>(
      `SELECT NOT pg_is_in_recovery() AND (to_regclass('writewatch_migrations') IS NOT NULL
         OR has_schema_privilege(current_schema(), 'CREATE')) AS usable`,
    );
    if (store?.usable) return ok("store", "Postgres answers");
    return fail("store", "the role cannot make tables there. Use a primary, and a role that owns the database");
  } catch (error) {
    return fail("store", `${messageOf(error)}. Check storeUrl, its password and the network`);
  } finally {
    await db.close();
  }
}

function checkDataDir(dataDir: string): Check {
  let dir = resolve(dataDir);
  while (!existsSync(dir)) dir = dirname(dir);
  try {
    accessSync(`${dir}/`, constants.W_OK);
    return ok("store", `embedded, in ${dataDir}`);
  } catch (error) {
    return fail("store", `${messageOf(error)}. Give --data-dir a folder that can be written`);
  }
}

async function checkMonitor(url: string): Promise<{ check: Check; answers: boolean }> {
  let reply: { ready?: boolean; reasons?: string[] } | undefined;
  try {
    const response = await fetch(`${url}/readyz`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    reply = (await response.json().catch(() => undefined)) as typeof reply;
  } catch (error) {
    const why = messageOf((error as Error).cause ?? error);
    return {
      check: fail("monitor", `nothing answers at ${url}: ${why}. Run \`writewatch serve\`, or give --url`),
      answers: false,
    };
  }
  if (!Array.isArray(reply?.reasons)) {
    return {
      check: fail("monitor", `something else listens at ${url}. Give the monitor another port, or give --url`),
      answers: false,
    };
  }
  const check = reply.ready
    ? ok("monitor", `ready at ${url}`)
    : fail("monitor", `not ready: ${reply.reasons.join("; ")}. Read its log`);
  return { check, answers: true };
}

async function* checkRuns(url: string, { sources }: Settings): AsyncGenerator<Check> {
  let runs: RunSummary[];
  try {
    runs = (await apiClient(url).get<{ items: RunSummary[] }>("/api/v1/runs?limit=50")).items;
  } catch (error) {
    return yield warn("spans", `not checked: ${messageOf(error)}`);
  }
  if (!runs[0]) return yield warn("spans", `no run has arrived. Have the agent send OTLP to ${url}/v1/traces`);
  yield ok("spans", `the latest run began at ${runs[0].startedAt}`);
  if (sources.length === 0) return;
  yield runs.some((run) => run.changeCount > 0)
    ? ok("markers", "recent runs have changes")
    : warn(
        "markers",
        "no recent run has a change. If their tools write, wrap their pool with the SDK, or set the marker",
      );
}

async function checkJudging(url: string): Promise<Check> {
  try {
    const stall = stallOf(await apiClient(url).get<PipelineStatus>("/api/v1/pipeline"), MAX_DELAY_MS);
    return stall ? fail("judging", stall) : ok("judging", "nothing is stuck or late");
  } catch (error) {
    return warn("judging", `not checked: ${messageOf(error)}`);
  }
}
