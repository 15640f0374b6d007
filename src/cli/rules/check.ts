import { basename, resolve } from "node:path";
import { type Catalog, connectAndReadTables } from "../../authoring/catalog.js";
import { checkNames } from "../../authoring/check-names.js";
import { packCatalog } from "../../authoring/pack-catalog.js";
import { foldersOfDomains, loadRules, seenFrom } from "../../authoring/rule-files.js";
import { SourceSettings } from "../../capture/settings.js";
import { plural } from "../../engine/judge/wording.js";
import { stopAt } from "../../engine/rules/rule-set.js";
import { formatProblem, type Problem, ProblemsError } from "../../lib/yaml.js";
import { readPack } from "../../packs/pack.js";

export interface CheckFlags {
  pack?: string;
  databaseUrl?: string;
}

/** Gives the exit status. */
export async function checkRules(paths: string[], flags: CheckFlags): Promise<number> {
  const pack = flags.pack ? await readPack(flags.pack) : undefined;
  const sources = flags.databaseUrl ? [SourceSettings.parse({ name: "main", url: flags.databaseUrl })] : [];
  const database = flags.databaseUrl ? { tables: await connectAndReadTables(sources), complete: true } : undefined;
  const sets = paths.flatMap((path): [string, Catalog | undefined][] => {
    if (!pack) return [[path, database]];
    const domains = [...pack.domains.keys()];
    const folders = foldersOfDomains(path, domains);
    if (folders.size > 0) return [...folders].map(([domain, folder]) => [folder, packCatalog(pack, [domain])]);
    const name = basename(resolve(path));
    return [[path, packCatalog(pack, domains.includes(name) ? [name] : domains)]];
  });
  const problems = sets.flatMap(([path, catalog]) => checkSet(path, catalog));
  for (const line of new Set(problems.map(formatProblem))) console.log(line);
  return problems.length > 0 ? 1 : 0;
}

function checkSet(path: string, catalog: Catalog | undefined): Problem[] {
  try {
    const rules = loadRules(path);
    const { missing, mistyped } = checkNames(rules, catalog ?? {});
    stopAt(seenFrom(path, [...missing, ...mistyped]));
    const count = plural(rules.summaries.filter(({ file }) => file !== "").length, "rule");
    const caveat = catalog ? "" : " Names of tables and columns were not checked: add --database-url or --pack.";
    console.log(`${path}: ${count} in ${plural(rules.files.length, "file")}, version ${rules.version}.${caveat}`);
    return [];
  } catch (error) {
    if (error instanceof ProblemsError) return error.problems;
    throw error;
  }
}
