// The arguments that a tool's JSON Schema declares, as dotted paths that pass through lists.

import { isRow, type Json, type Row } from "../lib/json.js";

const MAX_DEPTH = 12;
const MAX_PATHS = 5000;

/** Undefined where the schema does not name every argument, since a call may then have any. */
export function argumentPaths(root: Row): string[] | undefined {
  const paths = new Set<string>();
  let steps = 0;
  const isNamed = (schema: Json | undefined, path: string, depth: number): boolean => {
    if (!isRow(schema)) return true;
    if (depth > MAX_DEPTH || ++steps > MAX_PATHS) return false;
    const { properties, items, anyOf, oneOf, allOf, $ref, type, additionalProperties } = schema;
    if (additionalProperties || (type === "object" && !properties)) return false;
    const fields = Object.entries(isRow(properties) ? properties : {}).map(([name, field]) => {
      const inner = path ? `${path}.${name}` : name;
      paths.add(inner);
      return isNamed(field, inner, depth + 1);
    });
    const others = [items, anyOf, oneOf, allOf, typeof $ref === "string" ? referredTo(root, $ref) : null].flat();
    return !fields.includes(false) && others.every((other) => isNamed(other, path, depth + 1));
  };
  return isRow(root.properties) && isNamed(root, "", 0) ? [...paths].sort() : undefined;
}

function referredTo(root: Row, pointer: string): Json {
  const names = pointer.split("/").slice(1);
  return names.reduce((at: Json | undefined, name) => (isRow(at) ? at[name] : undefined), root) ?? { type: "object" };
}
