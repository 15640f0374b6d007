import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import type { RuleFile } from "../engine/rules/rule-set.js";
import { compileRules, type RuleSet } from "../engine/rules/rule-set.js";
import { InputError, messageOf } from "../lib/errors.js";
import { readText } from "../lib/files.js";
import { type Problem, ProblemsError, YamlFile } from "../lib/yaml.js";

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
  if (!/include["']?\s*:/.test(text)) return [];
  let yaml: YamlFile;
  try {
    yaml = new YamlFile(file, text);
  } catch (error) {
    if (error instanceof ProblemsError) return [];
    throw error;
  }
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

/** The sub-folders that are named after domains. */
export function foldersOfDomains(dir: string, domains: string[]): Map<string, string> {
  return new Map(domains.map((domain) => [domain, join(dir, domain)] as const).filter(([, path]) => existsSync(path)));
}

/**
 * The rules of each domain: those in the sub-folder of its name, or the whole folder where no domain has one.
 * A domain that lacks the sub-folder which others have gets the built-in rules alone.
 */
export function readDomainRules(dir: string, domains: Iterable<string>): Map<string, RuleSet> {
  const names = [...domains];
  const folders = foldersOfDomains(dir, names);
  const common = folders.size > 0 ? compileRules([]) : loadRules(dir);
  const rulesOf = (folder: string | undefined): RuleSet => (folder ? loadRules(folder) : common);
  return new Map(names.map((domain) => [domain, rulesOf(folders.get(domain))]));
}

/** Reads and compiles a folder, or one file. Problems name their files as seen from the working directory. */
export function loadRules(path: string): RuleSet {
  const files = readRuleFiles(path);
  try {
    return compileRules(files);
  } catch (error) {
    throw error instanceof ProblemsError ? new ProblemsError(seenFrom(path, error.problems)) : error;
  }
}
