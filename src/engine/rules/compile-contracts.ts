import { evaluateAll } from "../cel/compile.js";
import { asText } from "../cel/operands.js";
import { type Expression, type Frame, itemShape, Scope } from "../cel/scope.js";
import {
  type CompiledCheck,
  compileChecks,
  compileExpect,
  inherit,
  type Matcher,
  registerRule,
} from "./compile-checks.js";
import { callScope } from "./compile-policies.js";
import {
  compileLet,
  compileTemplate,
  compileTest,
  compileValue,
  compileWhere,
  fill,
  onlyKey,
  type Test,
  type Where,
} from "./compile-values.js";
import type { Case, Contract, Label, Write } from "./format.js";
import type { RuleLabel } from "./labels.js";
import type { Site } from "./site.js";

export interface CompiledWrite extends Pick<Write, "mayChange" | "optional" | "many" | "allowNoop"> {
  op: "insert" | "update" | "upsert" | "delete";
  /** Undefined where the table's name is worked out. */
  fixedTable: string | undefined;
  table(frame: Frame): string;
  list?: Expression;
  /** Is handed the item of `list`. */
  scope: Scope;
  applies: Test;
  where: Where;
  /** Is handed the row's `before` and `after`. */
  rowScope: Scope;
  matchers: Matcher[];
  copy?: Expression;
}

export interface CompiledTerms {
  scope: Scope;
  lets: string[];
  applies: Test;
  unchecked: boolean;
  writes: CompiledWrite[];
  checks: CompiledCheck[];
}

export interface CompiledContract {
  rule: RuleLabel;
  /** Its scope is handed the call. */
  base: CompiledTerms;
  cases: CompiledTerms[];
  onError: CompiledWrite[];
  withinMs: number;
  promisesWrites: boolean;
}

export function compileContract(tool: string, contract: Contract, outer: Label, site: Site): CompiledContract {
  const label = inherit(outer, contract);
  const rule = registerRule(contract.id ?? `contract.${tool}`, label, site);
  const base = compileTerms(contract, callScope(site.unit.scope, tool), label, site);
  const cases = (contract.cases ?? []).map((terms, index, all) => {
    if (terms.when === undefined && index < all.length - 1)
      site.at("cases", index).fail("only the last case may lack `when`");
    return compileTerms(terms, new Scope(base.scope), label, site.at("cases", index));
  });
  const onError = (contract.onError ?? []).map((write, index) =>
    compileWrite({ ...write, optional: true }, base.scope, site.at("onError", index)),
  );
  const promisesWrites = [base, ...cases].some(({ writes, unchecked }) => unchecked || writes.length > 0);
  return { rule, base, cases, onError, withinMs: contract.within ?? 0, promisesWrites };
}

function compileTerms(terms: Case, scope: Scope, label: Label, site: Site): CompiledTerms {
  compileLet(terms.let, scope, site.at("let"));
  return {
    scope,
    lets: Object.keys(terms.let ?? {}),
    applies: compileTest(terms.when, scope, site.at("when")),
    unchecked: terms.unchecked === true,
    writes: (terms.writes ?? []).map((write, index) => compileWrite(write, scope, site.at("writes", index))),
    checks: compileChecks(terms.checks, { scope, label, subject: "result", unmet: "wrong_value" }, site.at("checks")),
  };
}

function compileWrite(write: Write, outer: Scope, site: Site): CompiledWrite {
  const op = onlyKey(write, ["insert", "update", "upsert", "delete"], site) ?? "insert";
  const list = write.forEach === undefined ? undefined : compileValue(write.forEach, outer, site.at("forEach"));
  const scope = new Scope(outer, list ? { [write.as ?? "item"]: itemShape(list.shape) } : {});
  const { fixedTable, table } = compileTable(write[op] ?? "", write.allowNoop === true, scope, site.at(op));
  const row = fixedTable === undefined ? undefined : { rowOf: fixedTable };
  const rowScope = new Scope(scope, { before: row, after: row });
  if (write.allowNoop && !write.where) site.key("allowNoop").fail("`allowNoop` needs `where`, to find the row");
  if (fixedTable !== undefined && Array.isArray(write.mayChange)) {
    for (const [index, column] of write.mayChange.entries())
      site.at("mayChange", index).mention({ table: fixedTable, column, free: true });
  }
  const { mayChange, optional, many, allowNoop } = write;
  return {
    ...{ op, fixedTable, table, list, scope, rowScope, mayChange, optional, many, allowNoop },
    applies: compileTest(write.when, scope, site.at("when")),
    where: compileWhere(write.where ?? {}, fixedTable, scope, site.at("where")),
    matchers: compileExpect(write.expect ?? {}, row, rowScope, site.at("expect")),
    copy: write.copy === undefined ? undefined : compileValue(write.copy, rowScope, site.at("copy")),
  };
}

function compileTable(
  name: string,
  lookedUp: boolean,
  scope: Scope,
  site: Site,
): Pick<CompiledWrite, "fixedTable" | "table"> {
  const { tables, lookupTables } = site.unit;
  const { parts, values } = compileTemplate(name, scope, site);
  if (values.length === 0) {
    const fixedTable = site.table(name);
    if (lookedUp) lookupTables.add(fixedTable);
    return { fixedTable, table: () => fixedTable };
  }
  // Looked-up tables must be known beforehand, so these are the declared ones that the name could turn out to be.
  for (const declared of lookedUp ? [...tables.declared(), ...tables.aliases.keys()] : []) {
    if (declared.startsWith(parts[0] ?? "") && declared.endsWith(parts.at(-1) ?? ""))
      lookupTables.add(tables.resolve(declared));
  }
  const spell = (frame: Frame): string[] => evaluateAll(values, frame).map((value) => asText(value ?? "null"));
  return { fixedTable: undefined, table: (frame) => tables.resolve(fill(parts, spell(frame))) };
}
