// Checks the names in rules against the tables and tools that really exist.
import { readCatalog } from "../capture/catalog.js";
import { SourceSettings } from "../capture/settings.js";
import type { RuleSet } from "../engine/rules/rule-set.js";
import type { Mention } from "../engine/rules/site.js";
import { InputError, messageOf } from "../lib/errors.js";
import { isRow, type Row } from "../lib/json.js";
import { didYouMean, type Problem } from "../lib/yaml.js";
import type { Domain } from "../packs/format.js";
import type { Pack } from "../packs/pack.js";
import { connectPostgres } from "../store/db.js";

/** Names, each with the names inside it. An empty list means that those are not known. */
export interface Catalog {
  tables: Map<string, string[]>;
  /** A database does not know the tools. */
  tools?: Map<string, string[]>;
}

export function checkNames({ program }: RuleSet, catalog: Catalog): Problem[] {
  const aliases = [...program.tables.aliases.keys()];
  const complaint = (mention: Mention): string | undefined => {
    const [what, known, name, part, inner] =
      "table" in mention
        ? (["table", catalog.tables, mention.table, "column", mention.column] as const)
        : (["tool", catalog.tools, mention.tool, "argument", mention.argument] as const);
    if (!known) return undefined;
    const inside = known.get(name);
    if (inner === undefined) {
      return inside
        ? undefined
        : `unknown ${what} "${name}".${didYouMean(name, [...known.keys(), ...aliases.filter((alias) => alias !== name)])}`;
    }
    if (!inside?.length || inside.includes(inner)) return undefined;
    return `${name} has no ${part} "${inner}".${didYouMean(inner, inside)}`;
  };
  return program.mentions.flatMap(({ mention, site }) => {
    const message = complaint(mention);
    return message ? [site.problem(message)] : [];
  });
}

export function packCatalog(pack: Pack, domains: string[]): Catalog {
  const catalog = { tables: new Map<string, string[]>(), tools: new Map<string, string[]>() };
  const add = (to: Map<string, string[]>, name: string, rows: Row[]): void => {
    to.set(name, [...new Set([...(to.get(name) ?? []), ...rows.flatMap((row) => Object.keys(row))])]);
  };
  const propertiesOf = (schema: Row | null | undefined): Row => (isRow(schema?.properties) ? schema.properties : {});
  for (const domain of domains) {
    const { tables, tools } = pack.domains.get(domain) as Domain;
    const tasks = [...pack.tasks.values()].filter((task) => task.domain === domain);
    for (const [name, { schema, rows }] of Object.entries(tables)) {
      add(catalog.tables, name, [propertiesOf(schema), ...rows, ...tasks.flatMap((task) => task.rows[name] ?? [])]);
    }
    for (const { name, inputSchema } of tools) add(catalog.tools, name, [propertiesOf(inputSchema)]);
  }
  return catalog.tools.size > 0 ? catalog : { tables: catalog.tables };
}

export async function databaseCatalog(url: string): Promise<Catalog> {
  const source = SourceSettings.safeParse({ name: "main", url });
  if (!source.success) throw new InputError("--database-url: expected a postgres:// URL");
  const database = connectPostgres(url, 1);
  try {
    const { tables } = await readCatalog(database, source.data);
    return {
      tables: new Map([...tables].map(([name, { root }]) => [name, root.columns.map((column) => column.name)])),
    };
  } catch (cause) {
    throw new InputError(`--database-url: the tables cannot be read: ${messageOf(cause)}`, { cause });
  } finally {
    await database.close();
  }
}
