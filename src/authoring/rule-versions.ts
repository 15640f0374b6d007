// A version for each rule, which changes with that rule and with what it rests on, and with nothing else.
import { hash } from "node:crypto";
import { wildcard } from "../engine/rules/column-path.js";
import { inherit } from "../engine/rules/compile-checks.js";
import { type Check, type Label, listOf, RuleDocument, type Value } from "../engine/rules/format.js";
import { BUILT_INS, ERROR_RULES, EXPECTATION } from "../engine/rules/labels.js";
import { parseYaml } from "../engine/rules/parse-yaml.js";
import type { RuleFile } from "../engine/rules/rule-set.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson } from "../lib/json.js";
import { YamlFile } from "../lib/yaml.js";

/** A rule's own words with those of the entries around it, and the `let`s in its reach. */
interface Written {
  id: string;
  terms: unknown[];
  lets: (Record<string, Value> | undefined)[];
}

/** By rule id. Comments, layout, the file's name and other rules do not count. Throws a ProblemsError. */
export function versionsOfRules(files: RuleFile[]): Map<string, string> {
  const documents = files.map(({ path, text }) => parseYaml(new YamlFile(path, text), RuleDocument));
  const shared = new SharedNames(documents);
  const digest = (value: unknown): string => hash("sha256", canonicalJson(value)).slice(0, 12);
  const versions = new Map([...BUILT_INS, EXPECTATION].map(({ id }) => [id, digest(id)]));
  for (const name of Object.keys(ERROR_RULES) as (keyof typeof ERROR_RULES)[]) {
    const settings = documents.flatMap(({ agents, shadow, builtins }) =>
      builtins?.[name] ? [{ agents, shadow, ...builtins[name] }] : [],
    );
    versions.set(ERROR_RULES[name].id, digest([name, settings]));
  }
  for (const document of documents) {
    for (const rule of rulesIn(document))
      versions.set(rule.id, digest([listOf(document.agents).toSorted(), rule.terms, shared.usedBy(rule)]));
  }
  return versions;
}

function rulesIn(document: RuleDocument): Written[] {
  const checksOf = (checks: Check[] | undefined, label: Label, around: unknown[], lets: Written["lets"]): Written[] =>
    (checks ?? []).map((check) => ({ id: check.id, terms: [{ ...check, ...inherit(label, check) }, ...around], lets }));
  const contracts = Object.entries(document.contracts ?? {}).flatMap(([tool, contract]) => {
    const { checks, cases = [], let: values, message, ...own } = contract;
    const label = inherit(document, contract);
    const branches = cases.map(({ when, writes, unchecked }) => ({ when, writes, unchecked }));
    return [
      {
        id: contract.id ?? `contract.${tool}`,
        terms: [tool, { ...own, ...label }, branches],
        lets: [values, ...cases.map((each) => each.let)],
      },
      ...checksOf(checks, label, [tool, message], [values]),
      ...cases.flatMap((each, at) => {
        const conditions = cases.slice(0, at + 1).map(({ when }) => when);
        return checksOf(each.checks, label, [tool, each.message ?? message, conditions], [values, each.let]);
      }),
    ];
  });
  const policies = (document.policies ?? []).flatMap(({ checks, let: values, ...policy }) =>
    checksOf(checks, inherit(document, policy), [policy], [values]),
  );
  const approvals = (document.approvals ?? []).map(({ let: values, ...approval }) => ({
    id: approval.id,
    terms: [{ ...approval, ...inherit(document, approval) }],
    lets: [values],
  }));
  return [...contracts, ...policies, ...approvals];
}

const wordsOf = (value: unknown): string[] => canonicalJson(value).replace(/\\./g, " ").match(/\w+/g) ?? [];

/** The values, functions and tables that all files share. */
class SharedNames {
  private readonly definitions: Map<string, [name: string, definition: unknown][]>;
  private readonly tablePatterns: { pattern: RegExp; entry: unknown }[];

  constructor(documents: RuleDocument[]) {
    const tables = documents.flatMap((document) => Object.entries(document.tables ?? {}));
    const named = documents.flatMap(({ let: values, functions, now }): [string, unknown][] => [
      ...Object.entries({ ...values, ...functions }),
      ...(now ? ["now", "today"].map((name): [string, unknown] => [name, now]) : []),
    ]);
    this.definitions = groupBy(
      [...named, ...tables.filter(([name]) => !name.includes("*"))],
      ([name]) => /\w+(?=\(|$)/.exec(name)?.[0] ?? name,
    );
    this.tablePatterns = tables
      .filter(([name]) => name.includes("*"))
      .map(([name, entry]) => ({ pattern: wildcard(name), entry: [name, entry] }));
  }

  /** The definitions of the names that a rule holds, and of those that they hold in turn. */
  usedBy({ terms, lets }: Written): string[] {
    const words = new Set(wordsOf(terms));
    const used = new Set<string>();
    for (const word of words) {
      const own = lets.flatMap((values) => (values && Object.hasOwn(values, word) ? [[word, values[word]]] : []));
      for (const definition of [...own, ...(this.definitions.get(word) ?? [])]) {
        used.add(canonicalJson(definition));
        for (const next of wordsOf(definition)) words.add(next);
      }
    }
    for (const { pattern, entry } of this.tablePatterns)
      if ([...words].some((word) => pattern.test(word))) used.add(canonicalJson(entry));
    return [...used].sort();
  }
}
