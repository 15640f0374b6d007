// Checks the names in rules against a catalog.
import { distance } from "fastest-levenshtein";
import { withoutSchema } from "../capture/names.js";
import { namesColumn } from "../engine/rules/column-path.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Comparand, Mention, Site } from "../engine/rules/site.js";
import { groupBy } from "../lib/group.js";
import { didYouMean, formatProblem, type Problem } from "../lib/yaml.js";
import type { Catalog, CatalogTable, CatalogTool } from "./catalog.js";

const MAX_LABELS = 20;

export interface NameReport {
  /** A table or a column that does not exist. A monitor refuses an edit that brings one. */
  missing: Problem[];
  /** A tool, an argument or an enum's value that is most likely mistyped. It may also be about to be deployed. */
  mistyped: Problem[];
  /** A tool or a snapshot's table that is like no known one, and may just not have been used yet. */
  unseen: Problem[];
}

type Complaint = [grade: keyof NameReport, message: string] | undefined;
type TableMention = Extract<Mention, { table: string }>;
type ToolMention = Extract<Mention, { tool: string }>;

export function checkNames(rules: RuleSet, catalog: Catalog): NameReport {
  const tables = catalog.tables && tablesByName(catalog.tables);
  const tools = catalog.tools && groupBy(catalog.tools, ({ name }) => name);
  const report: NameReport = { missing: [], mistyped: [], unseen: [] };
  const seen = new Set<string>();
  const note = (site: Site, complaint: Complaint): void => {
    if (!complaint) return;
    const problem = site.problem(complaint[1]);
    if (!seen.has(formatProblem(problem))) report[complaint[0]].push(problem);
    seen.add(formatProblem(problem));
  };
  for (const { mention, site } of rules.program.mentions) {
    if ("table" in mention) note(site, tables && checkTable(mention, tables, catalog, rules));
    else note(site, tools && checkTool(mention, tools, catalog, rules));
  }
  for (const comparand of rules.program.comparands)
    note(comparand.site, tables && checkLiteral(comparand, tables, catalog));
  return report;
}

/** A run that names its schema calls that schema's tables by their bare names, and those of `public` in full. */
function tablesByName(tables: CatalogTable[]): Map<string, CatalogTable[]> {
  const inTenants = tables.filter(({ name }) => name.includes("."));
  const shared = inTenants.length > 0 ? tables.filter(({ name }) => !name.includes(".")) : [];
  const entries = [
    ...tables.map((table) => ({ name: table.name, table })),
    ...inTenants.map((table) => ({ name: withoutSchema(table.name), table })),
    ...shared.map((table) => ({ name: `public.${table.name}`, table })),
  ];
  const groups = groupBy(entries, ({ name }) => name);
  return new Map([...groups].map(([name, group]) => [name, group.map(({ table }) => table)]));
}

function checkTable(
  mention: TableMention,
  known: Map<string, CatalogTable[]>,
  catalog: Catalog,
  rules: RuleSet,
): Complaint {
  const { table, column } = mention;
  const tables = known.get(table);
  if (!tables) return column === undefined ? unknownTable(table, known, catalog, rules) : undefined;
  if (column === undefined) return outsideWatchedSchemas(table, tables);
  if (tables.some(({ columns }) => columns.length === 0)) return undefined;
  const columns = tables.flatMap((each) => each.columns);
  if (columns.some(({ name }) => namesColumn(column, name))) return undefined;
  const [start = column] = column.split(/[.[]/);
  return ["missing", `${table} has no column "${start}".${didYouMean(start, namesOf(columns))}`];
}

/** A bare name for a schema that the settings do not list is more often a forgotten prefix than a tenant's table. */
function outsideWatchedSchemas(table: string, tables: CatalogTable[]): Complaint {
  if (tables.some(({ name, watched }) => watched || name === table)) return undefined;
  const [other] = namesOf(tables);
  return ["unseen", `"${table}" is this table only in a run that names its schema. Did you mean "${other}"?`];
}

function checkLiteral(
  { table, column, value }: Comparand,
  known: Map<string, CatalogTable[]>,
  { complete }: Catalog,
): Complaint {
  const fields = (known.get(table) ?? []).flatMap(({ columns }) => columns.filter(({ name }) => name === column));
  if (fields.length === 0 || fields.some(({ labels }) => !labels)) return undefined;
  const labels = [...new Set(fields.flatMap((field) => field.labels ?? []))];
  if (typeof value === "object" || labels.includes(String(value))) return undefined;
  const hint = didYouMean(String(value), labels) || ` It has ${labels.slice(0, MAX_LABELS).join(", ")}.`;
  // A pack's enums come from JSON Schemas, which nothing holds its rows to.
  const grade = complete && !isSlip(String(value), labels) ? "unseen" : "mistyped";
  return [grade, `the enum of ${table}.${column} has no value ${JSON.stringify(value)}.${hint}`];
}

function unknownTable(table: string, known: Map<string, CatalogTable[]>, catalog: Catalog, rules: RuleSet): Complaint {
  const { snapshotTables = [], capturedTables = [], complete } = catalog;
  if (snapshotTables.includes(table)) return undefined;
  const aliases = [...rules.program.tables.aliases].filter(([, real]) => real !== table).map(([alias]) => alias);
  const names = [...known.keys(), ...snapshotTables, ...aliases];
  const bare = withoutSchema(table);
  const hint = didYouMean(known.has(bare) ? bare : table, names);
  const mistyped = isSlip(table.replace(/^public\./, ""), names);
  // Snapshots cannot be looked up.
  const certain = complete || mistyped || capturedTables.includes(table) || rules.lookupTables.includes(table);
  return certain
    ? ["missing", `unknown table "${table}".${hint}`]
    : ["unseen", `no database has a table "${table}", and no snapshot of it has been posted yet.${hint}`];
}

function checkTool(
  mention: ToolMention,
  known: Map<string, CatalogTool[]>,
  { complete }: Catalog,
  rules: RuleSet,
): Complaint {
  const { tool, argument } = mention;
  const tools = known.get(tool);
  if (!tools) {
    if (argument !== undefined) return undefined;
    const hint = didYouMean(tool, [...known.keys()]);
    if (complete) return ["mistyped", `unknown tool "${tool}".${hint}`];
    return [
      isSlip(tool, [...known.keys()]) ? "mistyped" : "unseen",
      `no call of a tool "${tool}" has been seen.${hint}`,
    ];
  }
  const names = namesOf(tools.flatMap((each) => each.arguments));
  if (argument === undefined || names.length === 0 || names.some((name) => namesColumn(argument, name)))
    return undefined;
  const hint = didYouMean(argument, names);
  if (complete) return ["mistyped", `${tool} has no argument "${argument}".${hint}`];
  // Traffic may not have used an optional argument yet. A default in its place would also hide a typo.
  const allowance = rules.program.scope.allowance(tool, argument);
  if (allowance === "tested" || (allowance && !isSlip(argument, names))) return undefined;
  return [
    "mistyped",
    `no call of ${tool} has had the argument "${argument}".${hint} If it is optional, test it with has()`,
  ];
}

/** Stricter than a hint: `create_refund` and `delete_refund` are two names. */
function isSlip(name: string, known: string[]): boolean {
  const letters = (text: string): string => text.toLowerCase().replace(/[_-]/g, "");
  return known.some((other) => distance(letters(name), letters(other)) <= (name.length < 5 ? 1 : 2));
}

const namesOf = (fields: { name: string }[]): string[] => fields.map(({ name }) => name);
