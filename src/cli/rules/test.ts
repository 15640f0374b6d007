import { dirname, join } from "node:path";
import { CaseDocument } from "../../authoring/case-format.js";
import { runCase } from "../../authoring/cases.js";
import { CASE_FILE, findYamlFiles, loadRules } from "../../authoring/rule-files.js";
import { plural, printable } from "../../engine/judge/wording.js";
import { parseYaml } from "../../engine/rules/parse-yaml.js";
import type { RuleSet } from "../../engine/rules/rule-set.js";
import { InputError } from "../../lib/errors.js";
import { readText } from "../../lib/files.js";
import { ProblemsError, YamlFile } from "../../lib/yaml.js";

/** Gives the exit status. */
export function testRules(paths: string[]): number {
  const sets = new Map<string, RuleSet>();
  const rulesAt = (path: string): RuleSet => sets.get(path) ?? (sets.set(path, loadRules(path)).get(path) as RuleSet);
  const results = paths.flatMap((path) =>
    findYamlFiles(path)
      .filter((file) => CASE_FILE.test(file))
      .flatMap((file) =>
        testFile(file, (own) => rulesAt(own ? join(dirname(file), own) : file === path ? dirname(file) : path)),
      ),
  );
  if (results.length === 0) throw new InputError(`there is no *.test.yaml file in ${paths.join(", ")}`);
  const failed = results.filter((held) => !held).length;
  console.log(`${plural(results.length, "case")}, ${failed} failed.`);
  return failed > 0 ? 1 : 0;
}

function testFile(file: string, rulesOf: (own: string | undefined) => RuleSet): boolean[] {
  const yaml = new YamlFile(file, readText(file));
  const document = parseYaml(yaml, CaseDocument);
  const rules = rulesOf(document.rules);
  return document.cases.map((testCase, index) => {
    try {
      const complaints = runCase(testCase, document, rules);
      if (complaints.length === 0) return true;
      const heading = `${file}:${yaml.problem(["cases", index], "").line}: ${testCase.name}`;
      console.log([heading, ...complaints].map(printable).join("\n  "));
      return false;
    } catch (error) {
      throw error instanceof InputError ? new ProblemsError([yaml.problem(["cases", index], error.message)]) : error;
    }
  });
}
