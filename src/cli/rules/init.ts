import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { loadRules } from "../../authoring/rule-files.js";
import { shownEvidence, shownRow } from "../../authoring/secrets.js";
import { Survey } from "../../authoring/survey.js";
import type { SourcedRun } from "../../authoring/try-rules.js";
import { skillName, workingFolder } from "../../authoring/working-folder.js";
import { plural } from "../../engine/judge/wording.js";
import { InputError, messageOf } from "../../lib/errors.js";
import { readText } from "../../lib/files.js";
import { groupBy } from "../../lib/group.js";
import { loadSettings } from "../../node/load-settings.js";
import type { Settings } from "../../node/settings.js";
import type { Domain } from "../../packs/format.js";
import type { Pack } from "../../packs/pack.js";
import { createRedactor, type Redactor } from "../../redaction/redact.js";
import { draftContracts } from "./first-contracts.js";
import { readNames } from "./names.js";
import { type FormatFlag, print } from "./output.js";
import { type RunSource, type SourceFlags, withRunSource } from "./run-source.js";

export interface InitFlags extends SourceFlags, FormatFlag {
  policy?: string[];
}

export async function initRules(dir: string, flags: InitFlags): Promise<void> {
  const settings = loadSettings(flags);
  const named = flags.pack ?? flags.runs ?? flags.url ?? flags.dataDir ?? flags.storeUrl;
  const hasStore = settings.storeUrl !== undefined || existsSync(settings.dataDir);
  const hasRuns = named !== undefined || (flags.databaseUrl === undefined && hasStore);
  if (!hasRuns && settings.sources.length === 0) {
    throw new InputError(
      "name a monitor with --url, a store with --store-url or --data-dir, a database with --database-url, or a pack with --pack and --runs",
    );
  }
  const gather = (source?: RunSource): Promise<Map<string, string>> => gatherFiles(dir, source, flags, settings);
  const files = await (hasRuns ? withRunSource(flags, gather) : gather());
  const outcomes = groupBy(files, ([path, text]) => saveNew(join(dir, path), text));
  const [written = [], kept = []] = [true, false].map((isNew) => outcomes.get(isNew)?.map(([path]) => path));
  const name = basename(resolve(dir));
  print(flags, { dir, written, kept }, () => [
    `Wrote ${plural(written.length, "file")} to ${dir}.`,
    ...(kept.length > 0 ? [`Kept as they were: ${kept.join(", ")}. Delete one to have it written afresh.`] : []),
    ...(skillName(name) === name ? [] : [`To install it as a skill, name the folder ${skillName(name)}.`]),
    `Next, have a coding agent follow ${join(dir, "SKILL.md")}. tables.md and tools/ hold data from real runs.`,
  ]);
}

async function gatherFiles(
  dir: string,
  source: RunSource | undefined,
  flags: InitFlags,
  settings: Settings,
): Promise<Map<string, string>> {
  const given = flags.policy?.map(readText).join("\n");
  const existing = existsSync(dir) ? loadRules(dir) : undefined;
  const runs: SourcedRun[] = [];
  if (source && (flags.runs || !source.pack)) for await (const run of source.runs()) runs.push(run);
  const redactor = createRedactor(settings.redact);
  const survey = new Survey();
  const redacted = runs.map((run) => ({ ...run, shown: shownEvidence(redactor, run.evidence) }));
  for (const { shown } of redacted) survey.add(shown);
  const name = source?.pack && onlyDomain(source.pack, flags.agent ? [flags.agent] : [...survey.agents]);
  const domain = name === undefined ? undefined : source?.pack?.domains.get(name);
  if (source?.pack && domain) surveyRows(survey, source.pack, domain, redactor);
  return workingFolder({
    name: basename(resolve(dir)),
    catalog: await readNames(source, flags, name),
    survey,
    sourceFlags: source && sourceFlagsOf(flags, settings),
    recorded: domain !== undefined,
    policy: given ?? (domain && policyOf(domain)),
    contracts: draftContracts(redacted, existing, domain?.tables),
  });
}

function onlyDomain(pack: Pack, ofRuns: string[]): string {
  const domains = ofRuns.length > 0 ? ofRuns : [...pack.domains.keys()];
  if (domains.length !== 1)
    throw new InputError(`a folder is for one domain. Name one with --agent: ${domains.join(", ")}`);
  return domains[0] as string;
}

/** Rules look up tables that no run writes, so an author needs to see those too. */
function surveyRows(survey: Survey, pack: Pack, domain: Domain, redactor: Redactor): void {
  const tasks = [...pack.tasks.values()].filter((task) => pack.domains.get(task.domain) === domain);
  for (const [table, { rows }] of Object.entries(domain.tables)) {
    const all = [...rows, ...tasks.flatMap((task) => task.rows[table] ?? [])];
    survey.addRows(
      table,
      all.map((row) => shownRow(redactor, table, row)),
    );
  }
}

function policyOf({ instructions, policies }: Domain): string {
  return [instructions, ...policies.map(({ name, text }) => `# ${name}\n\n${text}`)].filter(Boolean).join("\n\n");
}

/** An address may hold a password, so the shell is left to fill it in. */
function sourceFlagsOf(flags: InitFlags, { storeUrl, dataDir }: Settings): string {
  const quoted = (text: string): string =>
    /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const path = (flag: string, file: string): string => `${flag} ${quoted(resolve(file))}`;
  const store = storeUrl ? '--store-url "$WRITEWATCH_STORE_URL"' : path("--data-dir", dataDir);
  const where = flags.pack
    ? [path("--pack", flags.pack), ...(flags.runs ?? []).map((file) => path("--runs", file))]
    : [flags.url ? `--url ${quoted(flags.url)}` : store];
  const filters = (["agent", "since", "limit"] as const).flatMap((name) => {
    const value = flags[name];
    return value === undefined ? [] : `--${name} ${quoted(value)}`;
  });
  return [...where, ...filters].join(" ");
}

/** Gives false if the file is there already. */
function saveNew(path: string, text: string): boolean {
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text, { flag: "wx" });
    return true;
  } catch (cause) {
    const { code, syscall } = cause as NodeJS.ErrnoException;
    if (code === "EEXIST" && syscall === "open") return false;
    throw new InputError(`${path}: cannot be written: ${messageOf(cause)}`, { cause });
  }
}
