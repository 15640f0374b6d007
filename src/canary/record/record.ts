// Makes a pack by playing each task's reference calls in the benchmark's own sandbox.
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { InputError, messageOf } from "../../lib/errors.js";
import type { Domain, RecordedRun, Task } from "../../packs/format.js";
import { DOMAIN_OF_SCENARIO, tableFacts } from "../benchmark.js";
import type { OnProgress } from "../pool.js";
import { mapPool } from "../pool.js";
import type { SandboxAddress } from "../sandbox/proxy.js";
import { Session, type SessionPlan } from "../sandbox/session.js";
import type { State } from "../sandbox/state.js";
import { commitOf, type DatasetTask, readScenario, readTasks, readTestList } from "./dataset.js";

export interface RecordOptions {
  dataset: string;
  sandbox: SandboxAddress;
  out: string;
  taskCount: number;
  concurrency: number;
  onProgress?: OnProgress;
}

interface Recorded {
  name: string;
  domain: Domain;
  base: State;
  plan: SessionPlan;
}

export async function recordPack(options: RecordOptions): Promise<{ commit: string; modified: boolean }> {
  const { dataset, sandbox, out, taskCount } = options;
  const ids = [...new Set(readTestList(dataset))];
  if (ids.length !== taskCount) {
    throw new InputError(`${dataset} lists ${ids.length} tasks, not ${taskCount}. Check out thinkingbox-bench-v1.0`);
  }
  const version = await commitOf(dataset);
  prepareFolder(out);

  const sources = readTasks(dataset, ids);
  const domains = new Map<string, Recorded>();
  for (const scenario of new Set(sources.map((source) => source.scenario))) {
    domains.set(scenario, await recordDomain(dataset, sandbox, scenario));
  }
  let done = 0;
  const tasks = await mapPool(sources, options.concurrency, async (source, index) => {
    const runId = `golden-${String(index + 1).padStart(3, "0")}`;
    const recorded = await recordTask(sandbox, domains.get(source.scenario) as Recorded, source, runId).catch(
      (cause) => {
        throw new Error(`task ${source.id}: ${messageOf(cause)}`, { cause });
      },
    );
    options.onProgress?.(++done, sources.length);
    return recorded;
  });

  const writeLines = (path: string, values: object[]) =>
    writeFileSync(join(out, path), gzipSync(values.map((value) => `${JSON.stringify(value)}\n`).join("")));
  for (const folder of ["domains", "runs"]) mkdirSync(join(out, folder));
  for (const { name, domain } of domains.values())
    writeFileSync(join(out, "domains", `${name}.json`), JSON.stringify(domain));
  writeLines(
    "runs/golden.jsonl.gz",
    tasks.map(({ run }) => run),
  );
  writeLines(
    "tasks.jsonl.gz",
    tasks.map(({ task }) => task),
  );
  const source = { repository: "microsoft/thinkingbox-data", ...version, tasks: tasks.length, recordedAt: new Date() };
  writeFileSync(join(out, "source.json"), `${JSON.stringify(source, null, 2)}\n`);
  return version;
}

function prepareFolder(out: string): void {
  try {
    if (existsSync(out) && readdirSync(out).length > 0) throw new Error("it is not empty");
    mkdirSync(out, { recursive: true });
  } catch (cause) {
    throw new InputError(`cannot write a pack to ${out}: ${messageOf(cause)}`, { cause });
  }
}

/** A session with no task shows the base rows. No `sources` are sent, so the sandbox needs no Typesense. */
async function recordDomain(dataset: string, sandbox: SandboxAddress, scenario: string): Promise<Recorded> {
  const name = DOMAIN_OF_SCENARIO[scenario];
  if (!name) throw new InputError(`scenario "${scenario}" is not one of ThinkingBox-Bench v1.0`);
  const text = readScenario(dataset, scenario);
  const keyColumns = (table: string) => tableFacts(name, table).key;
  const plan = { scenario, config: {}, tools: text.tools.map((tool) => tool.name), keyColumns };
  return Session.with(sandbox, plan, async (session) => {
    const tools = await session.tools();
    const base = (await session.effects()).initial_db_state;
    const tables = Object.entries(base).map(([table, rows]) => [table, { ...tableFacts(name, table), rows }]);
    const sources = text.world_state[scenario]?.sources ?? [];
    const domain = {
      domain: name,
      scenario,
      instructions: text.bot_instructions,
      policies: sources.map((source) => ({ name: source.name, text: source.snippets.join("\n\n") })),
      tools,
      tables: Object.fromEntries(tables),
    };
    return { name, domain, base, plan };
  });
}

function recordTask(
  sandbox: SandboxAddress,
  { name: domain, base, plan }: Recorded,
  { id, query, userContext, config }: DatasetTask,
  runId: string,
): Promise<{ task: Task; run: RecordedRun }> {
  return Session.with(sandbox, { ...plan, config }, async (session) => {
    for (const { tool, parameters } of config.golden_test_case.tool_interactions) await session.call(tool, parameters);
    const effects = await session.effects();
    if (effects.result_db_hash !== effects.golden_db_hash) {
      throw new Error(
        `its reference calls do not give its reference state: ${JSON.stringify(effects.diff).slice(0, 300)}`,
      );
    }
    const rows: State = {};
    for (const { table, after } of session.changesBetween(base, effects.initial_db_state)) {
      if (after) rows[table] = [...(rows[table] ?? []), after];
    }
    const expected = session.changesBetween(effects.initial_db_state, effects.golden_db_state);
    const rubrics = config.rubrics_yesno ?? [];
    return {
      task: { id, domain, query, userContext, rubrics, rows, expected, goldenHash: effects.golden_db_hash },
      run: { id: runId, task: id, domain, kind: "golden", calls: session.calls, official: { pass: true, diff: [] } },
    };
  });
}
