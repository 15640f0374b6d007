import { evaluateAll } from "../cel/compile.js";
import { asText } from "../cel/operands.js";
import { type Expression, type Frame, itemShape, Scope } from "../cel/scope.js";
import { PlaceSet } from "./column-path.js";
import {
  type CheckSetting,
  type CompiledCheck,
  checkPlace,
  compileChecks,
  compileExpect,
  inherit,
  type Matcher,
  ROW_NAMES,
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
  type Template,
  type Test,
  type Where,
} from "./compile-values.js";
import type { Case, Contract, Label, Write } from "./format.js";
import type { RuleLabel } from "./labels.js";
import type { Mention, Site } from "./site.js";

export interface Copy {
  /** The JSON value that the entries must stand in. Absent for the row itself. */
  into?: string;
  entries: Expression;
  /** The entries are the same for every row. */
  fixed: boolean;
}

export interface CompiledWrite extends Pick<Write, "optional" | "many" | "allowNoop"> {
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
  /** The columns and paths that `expect` names. */
  expected: PlaceSet;
  copies: Copy[];
  mayChange: PlaceSet | "any";
  /** Every word of `where` and `expect`, which tells the arguments that the write reads by name. */
  words: Set<string>;
}

export interface CompiledTerms {
  scope: Scope;
  lets: string[];
  applies: Test;
  unchecked: boolean;
  writes: CompiledWrite[];
  checks: CompiledCheck[];
  /** For the checks that have none. */
  message?: Template;
  /** Those of its values and writes. */
  mentions: Mention[];
}

export interface CompiledContract {
  rule: RuleLabel;
  /** Its scope is handed the call. */
  base: CompiledTerms;
  cases: CompiledTerms[];
  onError: CompiledWrite[];
  withinMs: number;
  promisesWrites: boolean;
  /** The tables that it lets a call write. Undefined stands for any. */
  tables: Set<string | undefined>;
}

export function compileContract(tool: string, contract: Contract, outer: Label, site: Site): CompiledContract {
  const label = inherit(outer, contract);
  const rule = registerRule(contract.id ?? `contract.${tool}`, label, site, "contract");
  const base = compileTerms(contract, callScope(site.unit.scope, tool), label, site);
  const cases = (contract.cases ?? []).map((terms, index, all) => {
    if (terms.when === undefined && index < all.length - 1)
      site.at("cases", index).fail("only the last case may lack `when`");
    return compileTerms(terms, new Scope(base.scope), label, site.at("cases", index), base.message);
  });
  const onError = (contract.onError ?? []).map((write, index) =>
    compileWrite({ ...write, optional: true }, base.scope, site.at("onError", index)),
  );
  const tables = new Set(
    [base, ...cases].flatMap(({ writes, unchecked }) => (unchecked ? [undefined] : writes.map((w) => w.fixedTable))),
  );
  return { rule, base, cases, onError, withinMs: contract.within ?? 0, promisesWrites: tables.size > 0, tables };
}

function compileTerms(terms: Case, scope: Scope, label: Label, site: Site, outerMessage?: Template): CompiledTerms {
  const mentioned = site.unit.mentionsFromHere();
  compileLet(terms.let, scope, site.at("let"));
  const applies = compileTest(terms.when, scope, site.at("when"));
  const writes = (terms.writes ?? []).map((write, index) => compileWrite(write, scope, site.at("writes", index)));
  const mentions = mentioned();
  const message = terms.message ? compileTemplate(terms.message.trim(), scope, site.at("message")) : outerMessage;
  const setting: CheckSetting = {
    scope,
    label,
    message,
    type: "contract",
    subject: "result",
    unmet: "wrong_value",
    mentions: [],
  };
  const checks = compileChecks(terms.checks, setting, site.at("checks"));
  const lets = Object.keys(terms.let ?? {});
  return { scope, lets, applies, unchecked: terms.unchecked === true, writes, checks, message, mentions };
}

function compileWrite(write: Write, outer: Scope, site: Site): CompiledWrite {
  const op = onlyKey(write, ["insert", "update", "upsert", "delete"], site) ?? "insert";
  const list = write.forEach === undefined ? undefined : compileValue(write.forEach, outer, site.at("forEach"));
  const scope = new Scope(outer, list ? { [write.as ?? "item"]: itemShape(list.shape) } : {});
  // The row of a missing write is looked up, to see whether it was written with no marker.
  const { fixedTable, table } = compileTable(
    write[op] ?? "",
    write.allowNoop === true || !write.optional,
    scope,
    site.at(op),
  );
  const row = fixedTable === undefined ? undefined : { rowOf: fixedTable };
  const rowScope = new Scope(scope, { before: row, after: row });
  if (write.allowNoop && !write.where) site.key("allowNoop").fail("`allowNoop` needs `where`, to find the row");
  if (write.allowNoop && fixedTable !== undefined)
    site.unit.lookups.push({ table: fixedTable, columns: Object.keys(write.where ?? {}), site: site.at("where") });
  if (fixedTable !== undefined && Array.isArray(write.mayChange)) {
    for (const [index, column] of write.mayChange.entries())
      site.at("mayChange", index).mention({ table: fixedTable, column, free: true });
  }
  const { mayChange = [], copy = {}, optional, many, allowNoop } = write;
  const copyOf = (text: string, into?: string): Copy => {
    if (into !== undefined) checkPlace(row, into, site.at("copy").key(into));
    const entries = compileValue(text, rowScope, into === undefined ? site.at("copy") : site.at("copy", into));
    return { into, entries, fixed: !ROW_NAMES.test(text) };
  };
  return {
    ...{ op, fixedTable, table, list, scope, rowScope, optional, many, allowNoop },
    applies: compileTest(write.when, scope, site.at("when")),
    where: compileWhere(write.where ?? {}, fixedTable, scope, site.at("where")),
    matchers: compileExpect(write.expect ?? {}, row, rowScope, site.at("expect")),
    expected: new PlaceSet(Object.keys(write.expect ?? {})),
    copies:
      typeof copy === "string"
        ? [copyOf(copy)]
        : Object.entries(copy).map(([into, text]) => copyOf(text, into === "." ? undefined : into)),
    mayChange: mayChange === "any" ? mayChange : new PlaceSet(mayChange),
    words: new Set(JSON.stringify([write.where, write.expect]).match(/\w+/g)),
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
