import { createHash } from "node:crypto";
import { formatProblem, type Problem, ProblemsError, YamlFile } from "../../lib/yaml.js";
import type { Severity } from "../../model/verdict.js";
import { type CompiledContract, compileContract } from "./compile-contracts.js";
import { compileNames, pinnedNow, type Source } from "./compile-names.js";
import { type CompiledPolicy, compilePolicy } from "./compile-policies.js";
import { listOf, RuleDocument } from "./format.js";
import { BUILT_INS, EXPECTATION } from "./labels.js";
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
  file: string;
  line: number;
  severity: Severity;
  shadow: boolean;
  /** The rule as it is written. */
  text: string;
}

/** The rules that hold for one agent. */
export interface AgentRules {
  /** By tool. */
  contracts: Map<string, CompiledContract[]>;
  policies: CompiledPolicy[];
  readOnly: Set<string>;
}

export interface RuleSet {
  /** A digest of the files' text. */
  version: string;
  files: RuleFile[];
  summaries: RuleSummary[];
  /** Every table that a lookup reads. */
  lookupTables: string[];
  /** For the judge. */
  program: Pick<Unit, "scope" | "tables" | "mentions" | "comparands"> & {
    now?: string;
    /** The names of the values that all rules share. */
    lets: string[];
    forAgent(agent: string): AgentRules;
  };
}

/** Throws a ProblemsError. No files give the built-in rules alone. */
export function compileRules(files: RuleFile[]): RuleSet {
  const unit = new Unit();
  for (const { id, severity, text } of [...BUILT_INS, EXPECTATION]) {
    unit.summaries.set(id, { id, file: "", line: 0, severity, shadow: false, text });
  }
  const sources = files.flatMap((file) => parseFile(file, unit));
  // A file that cannot be read may hold names that the others use, so their errors would mislead.
  stopAt(unit.problems);
  compileNames(sources);
  const now = pinnedNow(sources);
  const forAgent = compileAgents(sources);
  stopAt(unit.problems);
  const { scope, tables, mentions, comparands } = unit;
  const lets = sources.flatMap(({ document }) => Object.keys(document.let ?? {}));
  const texts = files.map(({ path, text }) => [path, text]);
  return {
    version:
      files.length === 0 ? "none" : createHash("sha256").update(JSON.stringify(texts)).digest("hex").slice(0, 16),
    files,
    summaries: [...unit.summaries.values()],
    lookupTables: [...unit.lookupTables].sort(),
    program: { scope, tables, mentions, comparands, now, lets, forAgent },
  };
}

function parseFile({ path, text }: RuleFile, unit: Unit): Source[] {
  try {
    const yaml = new YamlFile(path, text);
    return [{ document: parseYaml(yaml, RuleDocument), site: new Site(unit, yaml, text) }];
  } catch (error) {
    if (!(error instanceof ProblemsError)) throw error;
    unit.problems.push(...error.problems);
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
  const empty = (): AgentRules => ({ contracts: new Map(), policies: [], readOnly: new Set() });
  const others = empty();
  const named = new Map(sources.flatMap(({ document }) => listOf(document.agents)).map((agent) => [agent, empty()]));
  for (const { document, site } of sources) {
    const agents = [...new Set(listOf(document.agents))].map((agent) => named.get(agent) as AgentRules);
    const holders = agents.length > 0 ? agents : [others, ...named.values()];
    for (const [tool, written] of Object.entries(document.contracts ?? {})) {
      site.at("contracts").key(tool).mention({ tool });
      const contract = compileContract(tool, written, document, site.at("contracts", tool));
      for (const { contracts } of holders) contracts.set(tool, [...(contracts.get(tool) ?? []), contract]);
    }
    for (const [index, written] of (document.policies ?? []).entries()) {
      const policy = compilePolicy(written, document, site.at("policies", index));
      for (const { policies } of holders) policies.push(policy);
    }
    for (const [index, tool] of listOf(document.readOnly).entries()) {
      site.at("readOnly", index).mention({ tool });
      if (!document.shadow) for (const { readOnly } of holders) readOnly.add(tool);
    }
  }
  return (agent) => named.get(agent) ?? others;
}
