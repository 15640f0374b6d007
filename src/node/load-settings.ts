import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { visit } from "yaml";
import { localUrl } from "../lib/address.js";
import { InputError } from "../lib/errors.js";
import { readText } from "../lib/files.js";
import { formatProblem, type Problem, ProblemsError, YamlFile } from "../lib/yaml.js";
import { flagOf, OVERRIDES, type Override, type SettingFlags, variableOf } from "./overrides.js";
import { Settings } from "./settings.js";

const DEFAULT_FILE = "writewatch.yaml";

type Tree = Record<PropertyKey, unknown>;

/** Reads the settings file, then the environment, then the flags. An error names where the bad value came from. */
export function loadSettings(flags: SettingFlags, env: NodeJS.ProcessEnv = process.env): Settings {
  const path = flags.config || env.WRITEWATCH_CONFIG || (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined);
  return settingsOf(new YamlFile(path ?? DEFAULT_FILE, path ? readText(path) : ""), flags, env);
}

/** Settings from flags alone, for a command that must not pick up a file or a variable. */
export function checkSettings(flags: SettingFlags): Settings {
  return settingsOf(new YamlFile(DEFAULT_FILE, ""), flags, {});
}

function settingsOf(file: YamlFile, flags: SettingFlags, env: NodeJS.ProcessEnv): Settings {
  const tree = treeOf(file, env);

  const origins: { path: PropertyKey[]; origin: string }[] = [];
  for (const override of OVERRIDES) {
    const flag = flags[override.name];
    const text = flag ?? (env[variableOf(override.name)] || undefined);
    if (text === undefined) continue;
    const origin = flag === undefined ? variableOf(override.name) : flagOf(override.name);
    origins.push({ path: place(tree, override, text), origin });
  }

  const parsed = Settings.safeParse(tree);
  if (parsed.success) return parsed.data;
  const lines = parsed.error.issues.flatMap((issue) => {
    const given = origins.find(({ path }) => path.every((step, index) => issue.path[index] === step));
    return given ? [`${given.origin}: ${issue.message}`] : file.problemsOf(issue).map(formatProblem);
  });
  throw new InputError(`bad settings\n${lines.join("\n")}`);
}

/** The file's values, with variables filled in and folders taken from the file's own folder. */
function treeOf(file: YamlFile, env: NodeJS.ProcessEnv): Tree {
  const problems: Problem[] = [];
  visit(file.document, {
    Pair(_, pair) {
      // A key with nothing after it, such as a section whose lines are all commented out, sets nothing.
      return pair.value === null || (pair.value as { value?: unknown }).value === null ? visit.REMOVE : undefined;
    },
    Scalar(_, node) {
      if (typeof node.value !== "string") return;
      node.value = node.value.replace(/\$\{(\w+)\}/g, (_, name: string) => {
        const value = env[name];
        if (value === undefined) problems.push(file.problemAt(node.range?.[0] ?? 0, `variable ${name} is not set`));
        return value ?? "";
      });
    },
  });
  if (problems.length > 0) throw new ProblemsError(problems);
  const tree = file.document.toJS() ?? {};
  if (typeof tree !== "object" || Array.isArray(tree)) {
    throw new ProblemsError([file.problemAt(0, "expected settings, as `name: value` lines")]);
  }
  for (const [parent, name] of [
    [tree, "dataDir"],
    [tree, "rules"],
    [tree.audit, "checkpointFile"],
    [tree.canary, "pack"],
    [tree.canary, "rules"],
  ]) {
    if (typeof parent?.[name] === "string") parent[name] = resolve(dirname(file.file), parent[name]);
  }
  return tree;
}

/** Sets an override's value, and gives the path at which it stands. It amends a list entry of the same name. */
function place(tree: Tree, { path, toValue }: Override, text: string): PropertyKey[] {
  const value = toValue?.(text) ?? text;
  const parents = path.slice(0, -1);
  let parent = tree;
  for (const [index, step] of parents.entries()) {
    parent[step] ??= path[index + 1] === -1 ? [] : {};
    // The schema will name a section of the wrong type.
    if (typeof parent[step] !== "object") return [Symbol()];
    parent = parent[step] as Tree;
  }
  if (!Array.isArray(parent)) {
    parent[path.at(-1) as string] = value;
    return path;
  }
  const found = parent.findIndex((entry) => entry?.name === (value as Tree).name);
  const index = found === -1 ? parent.length : found;
  parent[index] = { ...parent[index], ...(value as Tree) };
  return [...parents, index, "url"];
}

/** Where a command finds the monitor that runs with the same settings. */
export function monitorUrl(flags: SettingFlags): string {
  const { host, port } = loadSettings(flags);
  return localUrl(host, port);
}
