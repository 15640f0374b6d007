// A run may name the schema that its tables live in. Its rules and findings then name them without it.

export function nameInRun(table: string, schema: string | undefined): string {
  if (!schema || schema === "public") return table;
  if (table.startsWith(`${schema}.`)) return table.slice(schema.length + 1);
  return table.includes(".") ? table : `public.${table}`;
}

export function nameInSource(table: string, schema: string | undefined): string {
  if (!schema || schema === "public") return table;
  return table.includes(".") ? table.replace(/^public\./, "") : `${schema}.${table}`;
}
