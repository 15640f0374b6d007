import { createHash } from "node:crypto";
import { groupBy } from "../../lib/group.js";
import { formatProblem, type Problem, ProblemsError, YamlFile } from "../../lib/yaml.js";
import type { Severity } from "../../model/verdict.js";
import { type CompiledApproval, compileApproval } from "./compile-approvals.js";
import { type CompiledContract, compileContract } from "./compile-contracts.js";
import { type CompiledError, compileError } from "./compile-errors.js";
import { compileNames, pinnedNow, type Source } from "./compile-names.js";
import { type CompiledPolicy, compilePolicy } from "./compile-policies.js";
import { type BuiltIns, listOf, RuleDocument } from "./format.js";
import { BUILT_INS, ERROR_RULES, EXPECTATION, type RuleLabel, type RuleType } from "./labels.js";
import { parseYaml } from "./parse-yaml.js";
import { Site, Unit } from "./site.js";

export interface RuleFile {
  /** Relative to the rules folder. */
  path: string;
  text: string;
}

/** One rule that a finding can name. A built-in one has no file, and line 0. */
export interface RuleSummary {
  id: string;
  type: RuleType;
  file: string;
  line: number;
  severity: Severity;
  shadow: boolean;
  /** Whether the gate stops a call that breaks it, or only says that it would. */
  block: boolean | "shadow";
  /** The rule as it is written. */
  text: string;
}

/** The rules that hold for one agent. */
export interface AgentRules {
  /** By tool. */
  contracts: Map<string, CompiledContract[]>;
  policies: CompiledPolicy[];
  readOnly: Set<string>;
  approvals: CompiledApproval[];
  errors: CompiledError[];
  builtins: BuiltIns;
}

export interface RuleSet {
  /** A digest of the files' text. */
  version: string;
  files: RuleFile[];
  summaries: RuleSummary[];
  /** Every table that a lookup may read. */
  lookupTables: string[];
  /** For the judge. */
  program: Pick<Unit, "scope" | "tables" | "mentions" | "comparands" | "lookups"> & {
    now?: string;
    /** The names of the values that all rules share. */
    lets: string[];
    forAgent(agent: string): AgentRules;
  };
}

/** Throws a ProblemsError. No files give the built-in rules alone. */
export function compileRules(files: RuleFile[]): RuleSet {
  const unit = new Unit();
  const builtIns: (RuleLabel & { text: string })[] = [...BUILT_INS, EXPECTATION];
  for (const { id, severity, block = false, text } of builtIns) {
    unit.summaries.set(id, { id, type: "builtin", file: "", line: 0, severity, shadow: false, block, text });
  }
  const sources = files.flatMap((file) => parseFile(file, unit));
  // A file that cannot be read may hold names that the others use, so their errors would mislead.
  stopAt(unit.problems);
  compileNames(sources);
  const now = pinnedNow(sources);
  const forAgent = compileAgents(sources);
  stopAt(unit.problems);
  const { scope, tables, mentions, comparands, lookups } = unit;
  const lets = sources.flatMap(({ document }) => Object.keys(document.let ?? {}));
  const texts = files.map(({ path, text }) => [path, text]);
  return {
    version:
      files.length === 0 ? "none" : createHash("sha256").update(JSON.stringify(texts)).digest("hex").slice(0, 16),
    files,
    summaries: [...unit.summaries.values()],
    lookupTables: [...unit.lookupTables].sort(),
    program: { scope, tables, mentions, comparands, lookups, now, lets, forAgent },
  };
}

function parseFile({ path, text }: RuleFile, unit: Unit): Source[] {
  try {
    const yaml = new YamlFile(path, text);
    return [{ document: parseYaml(yaml, RuleDocument), site: new Site(unit, yaml, text) }];
  } catch (error) {
    if (!(error instanceof ProblemsError)) throw error;
    for (const problem of error.problems) unit.problems.push(problem);
    return [];
  }
}

export function stopAt(problems: Problem[]): void {
  if (problems.length === 0) return;
  const distinct = [...new Map(problems.map((problem) => [formatProblem(problem), problem])).values()];
  throw new ProblemsError(
    distinct.sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line || a.column - b.column),
  );
}

function compileAgents(sources: Source[]): (agent: string) => AgentRules {
  const compiled = sources.map((source) => ({
    agents: new Set(listOf(source.document.agents)),
    ...compileFile(source),
  }));
  const named = new Set(compiled.flatMap(({ agents }) => [...agents]));
  const gathered = new Map<string | undefined, AgentRules>();
  const gather = (agent: string | undefined): AgentRules => {
    const files = compiled.filter(({ agents }) => agents.size === 0 || (agent !== undefined && agents.has(agent)));
    const byTool = groupBy(
      files.flatMap(({ contracts }) => contracts),
      ({ tool }) => tool,
    );
    // What a file says of some agents goes before what another says of all.
    const generalFirst = files.toSorted((a, b) => Math.sign(a.agents.size) - Math.sign(b.agents.size));
    return {
      contracts: new Map([...byTool].map(([tool, entries]) => [tool, entries.map(({ contract }) => contract)])),
      policies: files.flatMap(({ policies }) => policies),
      readOnly: new Set(files.flatMap(({ readOnly }) => readOnly)),
      approvals: files.flatMap(({ approvals }) => approvals),
      errors: files
        .toSorted((a, b) => Math.sign(b.agents.size) - Math.sign(a.agents.size))
        .flatMap(({ errors }) => errors),
      builtins: Object.assign({}, ...generalFirst.map(({ builtins }) => builtins)),
    };
  };
  return (agent) => {
    const key = named.has(agent) ? agent : undefined;
    const rules = gathered.get(key) ?? gather(key);
    gathered.set(key, rules);
    return rules;
  };
}

interface FileRules extends Omit<AgentRules, "contracts" | "readOnly"> {
  contracts: { tool: string; contract: CompiledContract }[];
  readOnly: string[];
}

function compileFile({ document, site }: Source): FileRules {
  const readOnly = listOf(document.readOnly);
  for (const [index, tool] of readOnly.entries()) site.at("readOnly", index).mention({ tool });
  const builtins: BuiltIns = {};
  for (const name of Object.keys(document.builtins ?? {}) as (keyof BuiltIns)[]) {
    const { severity = "warning", shadow = document.shadow ?? false, ...rest } = document.builtins?.[name] ?? {};
    builtins[name] = { severity, shadow, ...rest };
    if (!document.agents) Object.assign(site.unit.summaries.get(ERROR_RULES[name].id) ?? {}, { severity, shadow });
  }
  return {
    contracts: Object.entries(document.contracts ?? {}).map(([tool, written]) => {
      site.at("contracts").key(tool).mention({ tool });
      return { tool, contract: compileContract(tool, written, document, site.at("contracts", tool)) };
    }),
    policies: (document.policies ?? []).map((policy, at) => compilePolicy(policy, document, site.at("policies", at))),
    readOnly: document.shadow ? [] : readOnly,
    approvals: (document.approvals ?? []).map((entry, at) =>
      compileApproval(entry, document, site.at("approvals", at)),
    ),
    errors: (document.errors ?? []).map((entry, at) => compileError(entry, site.at("errors", at))),
    builtins,
  };
}
