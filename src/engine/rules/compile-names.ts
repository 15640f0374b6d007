// What all the files of a rule set share: tables, values, functions and the time.
import { FUNCTION_NAMES } from "../cel/compile-call.js";
import { once, Scope } from "../cel/scope.js";
import { microsOf, timeText } from "../cel/time.js";
import { compileValue, declare } from "./compile-values.js";
import { listOf, type RuleDocument, type Value } from "./format.js";
import type { Site } from "./site.js";

const SIGNATURE = /^([A-Za-z_]\w*)\(\s*((?:[A-Za-z_]\w*\s*(?:,\s*[A-Za-z_]\w*\s*)*)?)\)$/;

export interface Source {
  document: RuleDocument;
  site: Site;
}

export function compileNames(sources: Source[]): void {
  for (const source of sources) declareAliases(source);
  for (const source of sources) describeTables(source);
  const unfinished = sources.flatMap(({ document, site }) => [
    declare(document.let ?? {}, site.unit.scope, site.at("let")),
    ...Object.entries(document.functions ?? {}).map(([signature, body]) =>
      declareFunction(signature, body, site.at("functions")),
    ),
  ]);
  for (const finish of unfinished) finish();
}

function declareAliases({ document, site }: Source): void {
  for (const [alias, entry] of Object.entries(document.tables ?? {})) {
    const table = typeof entry === "string" ? entry : entry.name;
    if (table === undefined) continue;
    site.at("tables", alias).mention({ table });
    if (!site.unit.tables.alias(alias, table))
      site.at("tables").key(alias).fail(`"${alias}" already stands for another table`);
  }
}

function describeTables({ document, site }: Source): void {
  for (const [name, entry] of Object.entries(document.tables ?? {})) {
    const { ignore, unordered } = typeof entry === "string" ? { ignore: undefined, unordered: undefined } : entry;
    const isPattern = name.includes("*");
    const table = isPattern ? name : site.at("tables").key(name).table(name);
    site.unit.tables.describe(table, { ignore, unordered });
    if (isPattern) continue;
    for (const column of [...listOf<string | true>(ignore), ...listOf(unordered)]) {
      if (column !== true) site.at("tables", name).mention({ table, column, free: true });
    }
  }
}

function declareFunction(signature: string, value: Value, site: Site): () => void {
  const [, name, list] = SIGNATURE.exec(signature) ?? [];
  const { functions, scope } = site.unit;
  const refuse = (why: string) => () => void site.key(signature).fail(why);
  if (!name) return refuse("expected a signature, such as fee(tier, amount)");
  if (functions.has(name) || FUNCTION_NAMES.includes(name)) return refuse(`there is already a function "${name}"`);
  const names = list ? list.split(",").map((parameter) => parameter.trim()) : [];
  if (new Set(names).size < names.length) return refuse("two parameters have the same name");
  const parameters = new Scope(scope, Object.fromEntries(names.map((parameter) => [parameter, undefined])));
  const body = once(() => compileValue(value, parameters, site.at(signature)));
  functions.set(name, { parameters, arity: names.length, body });
  return body;
}

export function pinnedNow(sources: Source[]): string | undefined {
  let now: string | undefined;
  for (const { document, site } of sources) {
    if (document.now === undefined) continue;
    const micros = microsOf(document.now);
    if (micros === undefined) site.at("now").fail("expected a timestamp, such as 2025-10-01T13:00:00Z");
    else if (now !== undefined && now !== timeText(micros)) site.at("now").fail(`another file pins now to ${now}`);
    else now = timeText(micros);
  }
  return now;
}
