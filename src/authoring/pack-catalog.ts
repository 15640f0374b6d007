// A pack's tables and tools, from their JSON Schemas and their rows.
import { isRow, type Json, type Row } from "../lib/json.js";
import type { Domain } from "../packs/format.js";
import type { Pack } from "../packs/pack.js";
import type { Catalog, Field } from "./catalog.js";

/** A schema may refer to itself. */
const MAX_DEPTH = 4;

export function packCatalog(pack: Pack, domains: string[]): Catalog {
  const tables = domains.flatMap((domain) => {
    const tasks = [...pack.tasks.values()].filter((task) => task.domain === domain);
    return Object.entries((pack.domains.get(domain) as Domain).tables).map(([name, { key, schema, rows }]) => {
      const columns = new Map(fieldsOf(schema ?? {}, schema ?? {}, 1).map((field) => [field.name, field]));
      for (const row of [...rows, ...tasks.flatMap((task) => task.rows[name] ?? [])]) {
        for (const column of Object.keys(row)) if (!columns.has(column)) columns.set(column, { name: column });
      }
      return { name, key, watched: true, description: textOf(schema?.description), columns: [...columns.values()] };
    });
  });
  const tools = domains
    .flatMap((domain) => (pack.domains.get(domain) as Domain).tools)
    .map(({ name, description, inputSchema = {} }) => ({
      name,
      description: description ?? undefined,
      arguments: fieldsOf(inputSchema, inputSchema, MAX_DEPTH),
    }));
  return { tables, tools: tools.length > 0 ? tools : undefined, complete: true };
}

function fieldsOf(schema: Json, root: Row, depth: number): Field[] {
  if (depth === 0) return [];
  const properties = formsOf(schema, root).flatMap((form) => Object.entries(rowOf(form.properties)));
  return properties.flatMap(([name, property]) => {
    const forms = formsOf(property, root).filter((form) => form.type !== "null");
    const types = new Set(forms.flatMap((form) => form.type ?? []));
    const values = forms.filter((form) => form.type !== undefined && form.type !== "array");
    const isEnum = values.length > 0 && values.every((form) => Array.isArray(form.enum));
    const field = {
      name,
      type: types.size > 0 ? [...types].join(types.has("array") ? " of " : " or ") : undefined,
      labels: isEnum ? values.flatMap((form) => form.enum as Json[]).map(String) : undefined,
      description: forms.map((form) => textOf(form.description)).find(Boolean),
    };
    const inner = fieldsOf(property, root, depth - 1).map((each) => ({ ...each, name: `${name}.${each.name}` }));
    return [field, ...inner];
  });
}

/** A schema with its alternatives, its items and what it refers to. */
function formsOf(schema: Json | undefined, root: Row, depth = MAX_DEPTH): Row[] {
  if (!isRow(schema) || depth === 0) return [];
  const path = textOf(schema.$ref)?.split("/").slice(1);
  const referred = path?.reduce<Json | undefined>((at, step) => rowOf(at)[step], root);
  const inner = [schema.anyOf, schema.oneOf, schema.allOf, schema.items, referred].flat();
  return [schema, ...inner.flatMap((form) => formsOf(form, root, depth - 1))];
}

const rowOf = (value: Json | undefined): Row => (isRow(value) ? value : {});
const textOf = (value: Json | undefined): string | undefined => (typeof value === "string" ? value : undefined);
