import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { InputError, messageOf } from "../lib/errors.js";
import { readAllJsonLines, readText } from "../lib/files.js";
import { canonicalJson, parseJson, type Row } from "../lib/json.js";
import { describeIssue } from "../lib/yaml.js";
import type { Expectation } from "../model/expectation.js";
import { Domain, type RecordedRun, Task } from "./format.js";

export interface Pack {
  dir: string;
  domains: Map<string, Domain>;
  tasks: Map<string, Task>;
}

export async function readPack(dir: string): Promise<Pack> {
  const domainsDir = join(dir, "domains");
  const tasksFile = findJsonLines(dir, "tasks");
  if (!existsSync(domainsDir) || !tasksFile) {
    throw new InputError(`${dir} is not a pack: it needs domains/<domain>.json and tasks.jsonl or tasks.jsonl.gz`);
  }
  const files = readdirSync(domainsDir).filter((file) => /^[^.].*\.json$/.test(file));
  const domains = new Map(files.sort().map((file) => [basename(file, ".json"), readDomain(join(domainsDir, file))]));
  const knownDomain = Task.refine((task) => domains.has(task.domain), {
    path: ["domain"],
    message: `not one of the pack's domains (${[...domains.keys()].join(", ")})`,
  });
  const tasks = await readAllJsonLines(tasksFile, knownDomain);
  return { dir, domains, tasks: new Map(tasks.map((task) => [task.id, task])) };
}

/** `<name>.jsonl.gz` or `<name>.jsonl` in a folder, whichever exists. */
export function findJsonLines(dir: string, name: string): string | undefined {
  return [`${name}.jsonl.gz`, `${name}.jsonl`].map((file) => join(dir, file)).find((path) => existsSync(path));
}

function readDomain(path: string): Domain {
  const text = readText(path);
  let parsed: ReturnType<typeof Domain.safeParse>;
  try {
    parsed = Domain.safeParse(parseJson(text));
  } catch (cause) {
    throw new InputError(`${path}: not JSON: ${messageOf(cause)}`, { cause });
  }
  if (!parsed.success)
    throw new InputError(`${path}: ${parsed.error.issues.slice(0, 3).map(describeIssue).join("; ")}`);
  return parsed.data;
}

export function taskOf(pack: Pack, run: Pick<RecordedRun, "id" | "task">): Task {
  const task = pack.tasks.get(run.task);
  if (!task) throw new InputError(`run "${run.id}" names task "${run.task}", which is not in ${pack.dir}`);
  return task;
}

export function domainOf(pack: Pack, task: Task): Domain {
  return pack.domains.get(task.domain) as Domain;
}

export function keyOf(columns: string[], row: Row): Row {
  return Object.fromEntries(columns.map((column) => [column, row[column] ?? null]));
}

/** One table's rows at a task's start. */
export function startingRows(domain: Domain, task: Task, table: string): Row[] {
  const { key, rows } = domain.tables[table] ?? { key: [], rows: [] };
  const all = [...rows, ...(task.rows[table] ?? [])];
  return [...new Map(all.map((row) => [canonicalJson(keyOf(key, row)), row])).values()];
}

/** A task's answer key, with the benchmark's meaning. */
export function answerKey(domain: Domain, task: Task): Expectation {
  if (!task.expected) throw new InputError(`task "${task.id}" has no "expected", which an answer key needs`);
  const ignored = Object.entries(domain.tables).filter(([, table]) => table.ignore.length > 0);
  return {
    changes: task.expected as Expectation["changes"],
    exact: true,
    ignore: Object.fromEntries(ignored.map(([name, table]) => [name, table.ignore])),
  };
}

/** The example shop's rules. */
export const DEMO_RULES: string = fileURLToPath(new URL("../../rules/demo", import.meta.url));

/** The example shop as a pack, which the canary replays when it is given no other. */
export const DEMO_PACK: string = fileURLToPath(new URL("./shop", import.meta.url));
