// Reads a checkout of microsoft/thinkingbox-data. Its tasks are YAML in the docstrings of Python test functions.
import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { LosslessNumber } from "lossless-json";
import { isPair, isScalar, parseDocument, visit } from "yaml";
import { z } from "zod";
import { InputError, messageOf } from "../../lib/errors.js";
import { readText } from "../../lib/files.js";
import { Row } from "../../lib/json.js";
import { describeIssue } from "../../lib/yaml.js";
import { TEST_LIST } from "../benchmark.js";

const ServerConfig = z.looseObject({
  golden_test_case: z.object({
    tool_interactions: z.array(z.object({ tool: z.string(), parameters: Row.default({}) })),
  }),
  rubrics_yesno: z.array(z.string()).nullish(),
});

const TaskText = z.object({
  query: z.string(),
  user_context: z.string().nullish(),
  init: z.record(z.string(), ServerConfig),
});

const Source = z.object({ name: z.string(), snippets: z.array(z.string()) });

const Scenario = z.object({
  world_state: z.record(z.string(), z.object({ sources: z.array(Source).default([]) })),
  tools: z.array(z.object({ name: z.string() })),
  bot_instructions: z.string(),
});
export type Scenario = z.infer<typeof Scenario>;

export interface DatasetTask {
  id: string;
  scenario: string;
  query: string;
  userContext: string;
  config: z.infer<typeof ServerConfig>;
}

/** The ids of the release's tasks: `file.py:function`. */
export function readTestList(dir: string): string[] {
  const path = join(dir, TEST_LIST);
  if (!existsSync(path)) {
    throw new InputError(`${dir} is not a checkout of microsoft/thinkingbox-data with the benchmark: no ${TEST_LIST}`);
  }
  return parseYaml(path, readText(path), z.array(z.string().regex(/^[^:]+\.py:\w+$/, "expected file.py:function")));
}

export function readTasks(dir: string, ids: string[]): DatasetTask[] {
  const root = join(dir, "dataset", "test_case");
  const paths = existsSync(root) ? readdirSync(root, { recursive: true, encoding: "utf8" }) : [];
  const files = new Map<string, Map<string, string>>();
  return ids.map((id) => {
    const [file, name] = id.split(":") as [string, string];
    const path = paths.find((candidate) => basename(candidate) === file);
    if (!path) throw new InputError(`task ${id}: there is no ${file} under ${root}`);
    if (!files.has(file)) files.set(file, docstringsOf(readText(join(root, path))));
    const docstring = files.get(file)?.get(name);
    if (docstring === undefined) throw new InputError(`task ${id}: ${file} has no such function with a """! docstring`);
    const { query, user_context, init } = parseYaml(`task ${id}`, docstring, TaskText);
    const [first, ...others] = Object.entries(init);
    if (!first || others.length > 0) throw new InputError(`task ${id}: init: expected exactly one server`);
    return { id, scenario: first[0], query, userContext: user_context ?? "", config: first[1] };
  });
}

export function readScenario(dir: string, name: string): Scenario {
  const path = join(dir, "dataset", "scenario", `${name}.yaml`);
  return parseYaml(path, readText(path), Scenario);
}

export async function commitOf(dir: string): Promise<{ commit: string; modified: boolean }> {
  const git = async (...args: string[]) => (await promisify(execFile)("git", ["-C", dir, ...args])).stdout.trim();
  try {
    return { commit: await git("rev-parse", "HEAD"), modified: (await git("status", "--porcelain", "-uno")) !== "" };
  } catch (cause) {
    throw new InputError(`cannot tell the commit of ${dir}: ${messageOf(cause).trim()}`, { cause });
  }
}

// An escaped line break stands in quoted text. PyYAML takes the next line at any depth, where YAML wants it indented.
const ESCAPES: Record<string, string> = { "\n": "", n: "\n".padEnd(40), t: "\t", "\\": "\\", '"': '"', "'": "'" };

/** By function name, as Python reads them. YAML does not mind that every line is indented. */
function docstringsOf(source: string): Map<string, string> {
  const found = source.replaceAll("\r\n", "\n").matchAll(/^def (\w+)\([^)]*\):\s*"""!(.*?)"""/gms);
  const unescaped = (text = "") => text.replace(/\\(.)/gs, (whole, letter: string) => ESCAPES[letter] ?? whole);
  return new Map([...found].map(([, name, text]) => [name as string, unescaped(text)]));
}

function parseYaml<T>(where: string, text: string, schema: z.ZodType<T>): T {
  let value: unknown;
  try {
    const document = parseDocument(text, { uniqueKeys: false, merge: true });
    if (document.errors[0]) throw document.errors[0];
    // Python tells 300.0 from 300, and a decimal column keeps the difference.
    visit(document, {
      Scalar(_, node, path) {
        const inRows = () => path.some((step) => isPair(step) && isScalar(step.key) && step.key.value === "data_patch");
        if (Number.isSafeInteger(node.value) && node.source?.includes(".") && inRows()) {
          node.value = new LosslessNumber(`${node.value}.0`);
        }
      },
    });
    value = document.toJS();
  } catch (cause) {
    throw new InputError(`${where}: ${messageOf(cause)}`, { cause });
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new InputError(`${where}: ${parsed.error.issues.slice(0, 3).map(describeIssue).join("; ")}`);
}
