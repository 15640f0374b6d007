// The files that `rules init` writes: an Agent Skill, with what it needs to know of one agent's traffic.
import { readdirSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { plural } from "../engine/judge/wording.js";
import { readText } from "../lib/files.js";
import type { Catalog } from "./catalog.js";
import { CASE_FILE } from "./rule-files.js";
import type { Survey } from "./survey.js";
import { block, cell, table, tablesPage, toolPage } from "./traffic-pages.js";

const ofPackage = (path: string): string => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const SKILL = fileURLToPath(new URL("./skill/SKILL.md", import.meta.url));
const REFERENCES = ["rules-reference.md", "expressions.md", "rules.md", "verdicts.md"];
const MAX_NAME_LENGTH = 64;

const POLICIES = `# The policy, a check for each sentence. SKILL.md has the method, and references/examples.md has rules to copy.
policies: []
`;

const GIT_IGNORE = `# These hold data from real runs.
/tables.md
/tools/
`;

export interface FolderContents {
  /** The folder's own name. */
  name: string;
  catalog: Catalog;
  survey: Survey;
  /** The flags that name the runs, as a shell reads them. Undefined where there is only a database. */
  sourceFlags: string | undefined;
  recorded: boolean;
  policy: string | undefined;
  contracts: string | undefined;
}

/** The specification allows small letters, digits and single hyphens, and wants the folder to have the same name. */
export function skillName(folder: string): string {
  const words = folder
    .toLowerCase()
    .slice(0, MAX_NAME_LENGTH)
    .match(/[a-z0-9]+/g);
  return words?.join("-") ?? "writewatch-rules";
}

/** The text of each file, by its path in the folder. */
export function workingFolder(contents: FolderContents): Map<string, string> {
  const { catalog, survey, policy, contracts } = contents;
  const declared = new Map(catalog.tools?.map((tool) => [tool.name, tool]));
  const pages = pagesOfTools([...new Set([...survey.tools.keys(), ...declared.keys()])].sort());
  const files = new Map([
    ["SKILL.md", readText(SKILL).replace(/^name: .*$/m, `name: "${skillName(contents.name)}"`)],
    ["traffic.md", trafficPage(contents, pages)],
    ["tables.md", tablesPage(catalog.tables ?? [], survey.tables)],
    ...[...pages].map(([tool, path]) => [path, toolPage(tool, declared.get(tool), survey.tools.get(tool))] as const),
    ...REFERENCES.map((page) => [`references/${page}`, referencePage(page)] as const),
    ["references/examples.md", examplesPage()],
    ["policies.yaml", POLICIES],
    [".gitignore", GIT_IGNORE],
  ]);
  if (policy) files.set("policy.md", policy);
  if (contracts) files.set("contracts.yaml", contracts);
  return files;
}

/** A tool's name may hold anything, and some file systems do not tell upper case from lower. */
function pagesOfTools(tools: string[]): Map<string, string> {
  const taken = new Set<string>();
  const pathOf = (tool: string): string => {
    const base = tool.replace(/[^\w-]+/g, "_").slice(0, 80) || "_";
    let name = base;
    for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${base}-${copy}`;
    taken.add(name.toLowerCase());
    return `tools/${name}.md`;
  };
  return new Map(tools.map((tool) => [tool, pathOf(tool)]));
}

/** A link to a page that is not shipped is left as its words. */
function referencePage(page: string): string {
  return readText(ofPackage(`docs/${page}`)).replace(
    /\[([^\][]+)\]\(([\w./-]+)(#[\w-]*)?\)/g,
    (link, words, target) => {
      if (target.includes("rules/examples")) return `[${words}](examples.md)`;
      return REFERENCES.includes(target) || !target.includes(".") ? link : words;
    },
  );
}

/** As YAML files they would be read as the folder's own rules. */
function examplesPage(): string {
  const dir = ofPackage("rules/examples");
  const rules = readdirSync(dir).filter((file) => file.endsWith(".yaml") && !CASE_FILE.test(file));
  const shown = rules.sort().flatMap((file) => [file, file.replace(/\.yaml$/, ".test.yaml")]);
  const sections = shown.map((file) => `## ${file}\n\n\`\`\`yaml\n${readText(`${dir}/${file}`)}\`\`\`\n`);
  return ["# Examples\n\nEach rule file is followed by its test cases. Their tables are made up.\n", ...sections].join(
    "\n",
  );
}

function trafficPage({ survey, sourceFlags, recorded, policy }: FolderContents, pages: Map<string, string>): string {
  const { runs, agents, withConversation, withoutWrites } = survey;
  const tools = [...pages]
    .map(([tool, page]) => ({ tool, page, calls: 0, wrote: 0, failed: 0, ...survey.tools.get(tool) }))
    .sort((a, b) => b.wrote - a.wrote)
    .map(({ tool, page, calls, wrote, failed }) => [tool, `${calls}`, `${wrote}`, `${failed}`, page]);
  const facts = [
    runs > 0
      ? `${plural(runs, "run")} of ${cell([...agents].join(", "))}. ${withConversation} have a conversation, and ${withoutWrites} wrote nothing.`
      : "No runs were read, so there are no examples and no drafted contracts. Test cases are the way to try a rule, and `rules check . --database-url URL` checks its names.",
    policy ? "The policy is in policy.md." : "No policy document was given: ask for it.",
    recorded &&
      "These runs are recorded, and have no clock. If a rule uses `now` or `today`, pin `now:` to the policy's present.",
  ];
  const naming =
    sourceFlags === undefined ? [] : ["Where SKILL.md says RUNS, write these flags:\n", ...block([sourceFlags])];
  return [
    "# Traffic\n",
    ...facts.filter(Boolean).map((fact) => `${fact}\n`),
    ...naming,
    ...(tools.length > 0 ? table(["Tool", "Calls", "Wrote", "Failed", "Examples"], tools) : []),
  ].join("\n");
}
