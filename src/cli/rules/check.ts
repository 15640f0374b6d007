import type { Catalog } from "../../authoring/catalog.js";
import { checkNames } from "../../authoring/check-names.js";
import { loadRules, seenFrom } from "../../authoring/rule-files.js";
import { Survey } from "../../authoring/survey.js";
import { plural } from "../../engine/judge/wording.js";
import { stopAt } from "../../engine/rules/rule-set.js";
import { formatProblem, type Problem, ProblemsError } from "../../lib/yaml.js";
import { foldersOf } from "./draft.js";
import { readNames } from "./names.js";
import { type FormatFlag, print } from "./output.js";
import { type RunSource, type SourceFlags, withRunSource } from "./run-source.js";

export type CheckFlags = SourceFlags & FormatFlag;

interface Checked {
  /** Of a set with no errors. */
  summary?: { path: string; rules: number; files: number; version: string; namesChecked: boolean };
  errors: Problem[];
  warnings: Problem[];
}

/** Gives the exit status. */
export async function checkRules(paths: string[], flags: CheckFlags): Promise<number> {
  const named = flags.pack ?? flags.runs ?? flags.url ?? flags.storeUrl ?? flags.dataDir;
  const check = (source?: RunSource): Promise<Checked[]> => checkAll(paths, source, flags);
  const checked = await (named === undefined ? check() : withRunSource(flags, check));
  const distinct = (problems: Problem[]): Problem[] => [
    ...new Map(problems.map((it) => [formatProblem(it), it])).values(),
  ];
  const sets = checked.flatMap(({ summary }) => summary ?? []);
  const errors = distinct(checked.flatMap((each) => each.errors));
  const warnings = distinct(checked.flatMap((each) => each.warnings));
  print(flags, { sets, errors, warnings }, () => [
    ...sets.map(({ path, rules, files, version, namesChecked }) => {
      const caveat = namesChecked
        ? ""
        : " Names of tables and columns were not checked: add --database-url, --url or --pack.";
      return `${path}: ${plural(rules, "rule")} in ${plural(files, "file")}, version ${version}.${caveat}`;
    }),
    ...errors.map(formatProblem),
    ...warnings.map((warning) => formatProblem({ ...warning, message: `warning: ${warning.message}` })),
  ]);
  return errors.length > 0 ? 1 : 0;
}

async function checkAll(paths: string[], source: RunSource | undefined, flags: CheckFlags): Promise<Checked[]> {
  const catalogs = new Map<string | undefined, Catalog>();
  const checked: Checked[] = [];
  for (const { folder, domain } of paths.flatMap((path) => foldersOf(path, source?.pack))) {
    const catalog = catalogs.get(domain) ?? (await catalogOf(source, flags, domain));
    catalogs.set(domain, catalog);
    checked.push(checkSet(folder, catalog));
  }
  return checked;
}

/** A pack's table with no schema may have columns that only its runs show. */
async function catalogOf(
  source: RunSource | undefined,
  flags: CheckFlags,
  domain: string | undefined,
): Promise<Catalog> {
  const catalog = await readNames(source, flags, domain);
  if (!source || !flags.runs) return catalog;
  const survey = new Survey();
  for await (const { evidence } of source.runs())
    if ((domain ?? evidence.run.agent) === evidence.run.agent) survey.add(evidence);
  return survey.widen(catalog);
}

function checkSet(path: string, catalog: Catalog): Checked {
  let warnings: Problem[] = [];
  try {
    const rules = loadRules(path);
    const { missing, mistyped, unseen } = checkNames(rules, catalog);
    warnings = seenFrom(path, unseen);
    stopAt(seenFrom(path, [...missing, ...mistyped]));
    const counts = { rules: rules.summaries.filter(({ file }) => file !== "").length, files: rules.files.length };
    const summary = { path, ...counts, version: rules.version, namesChecked: catalog.tables !== undefined };
    return { summary, errors: [], warnings };
  } catch (error) {
    if (error instanceof ProblemsError) return { errors: error.problems, warnings };
    throw error;
  }
}
