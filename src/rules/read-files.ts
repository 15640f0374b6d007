import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { parseDocument } from "yaml";
import { readText } from "../files/text.js";
import { type Problem, ProblemsError, YamlFile } from "../files/yaml.js";
import { InputError, messageOf } from "../model/errors.js";
import type { RuleFile } from "./rule-set.js";

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const YAML_FILE = /\.ya?ml$/i;
export const CASE_FILE = /\.test\.ya?ml$/i;

/** Every YAML file under a path, by name. Dot files and dot folders are passed over, and links are followed. */
export function findYamlFiles(path: string, seen = new Set<string>()): string[] {
  try {
    const real = realpathSync(path);
    if (seen.has(real)) return [];
    seen.add(real);
    if (!statSync(real).isDirectory()) return [path];
    const entries = readdirSync(path).filter((name) => !name.startsWith("."));
    const wanted = (entry: string) =>
      YAML_FILE.test(entry) || statSync(entry, { throwIfNoEntry: false })?.isDirectory();
    return entries
      .sort()
      .map((name) => join(path, name))
      .filter(wanted)
      .flatMap((entry) => findYamlFiles(entry, seen));
  } catch (cause) {
    throw cause instanceof InputError
      ? cause
      : new InputError(`${path}: cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** The rule files of a folder, or one file, with all that they include. */
export function readRuleFiles(path: string): RuleFile[] {
  const seen = new Set<string>();
  const queue = findYamlFiles(path, seen);
  const files: RuleFile[] = [];
  for (const file of queue) {
    if (CASE_FILE.test(file)) continue;
    if (statSync(file).size > MAX_FILE_BYTES) throw new InputError(`${file}: a rule file may have 4 MiB at most`);
    const text = readText(file);
    files.push({ path: relative(folderOf(path), file).replaceAll(sep, "/"), text });
    for (const included of includesOf(file, text)) queue.push(...findYamlFiles(included, seen));
  }
  return files;
}

/** A file that is not sound includes nothing. Compiling it will say what is wrong. */
function includesOf(file: string, text: string): string[] {
  if (!/include["']?\s*:/.test(text) || parseDocument(text).errors.length > 0) return [];
  const yaml = new YamlFile(file, text);
  const names = [(yaml.value as { include?: unknown }).include].flat().filter((name) => typeof name === "string");
  return names.map((name) => {
    const path = join(dirname(file), name);
    if (!existsSync(path)) throw new ProblemsError([yaml.problem(["include"], `there is no file or folder ${path}`)]);
    return path;
  });
}

function folderOf(path: string): string {
  return statSync(path).isDirectory() ? path : dirname(path);
}

/** Puts the folder back in front of each problem's file. */
export function seenFrom(path: string, problems: Problem[]): Problem[] {
  return problems.map((problem) => ({ ...problem, file: join(folderOf(path), problem.file) }));
}
