// Comparisons in which today may have more than a release had, and nothing less.

const isObject = (value) => typeof value === "object" && value !== null;
const show = (value) => JSON.stringify(value)?.slice(0, 200);

/** What of `old` is gone or different in `now`. Objects may gain fields, and lists may gain items but keep their order. */
export function lost(old, now, path = ""): string[] {
  if (!isObject(old) || !isObject(now) || Array.isArray(old) !== Array.isArray(now)) {
    return old === now ? [] : [`${path}: was ${show(old)}, is ${show(now)}`];
  }
  if (!Array.isArray(old)) return Object.keys(old).flatMap((key) => lost(old[key], now[key], `${path}.${key}`));
  let next = 0;
  return old.flatMap((item, index) => {
    const at = now.findIndex((other, place) => place >= next && lost(item, other).length === 0);
    if (at === -1) return lost(item, now[next++], `${path}[${index}]`);
    next = at + 1;
    return [];
  });
}

/** A verdict's substance, which must stay exactly the same. Stock and learned warnings change no verdict. */
export function substance({ id, verdict, silent, findings, uncheckedCalls }) {
  return {
    id,
    verdict,
    silent,
    uncheckedCalls,
    findings: findings
      .filter(({ rule, severity }) => !(/^(stock|learned)\./.test(rule) && severity === "warning"))
      .map(({ kind, rule, severity, call, table, key, column, expected, actual }) => {
        // A rule's missing write has gained the values that were due. An expectation's always had them.
        const isAdded = kind === "missing_effect" && rule !== "expectation" && column === null;
        return { kind, rule, severity, call, table, key, column, expected: isAdded ? undefined : expected, actual };
      }),
  };
}

/** A JSON Schema as flat lists: its fields, the types and constants that each takes, and those that are required. */
function flatten(start, document) {
  const facts = new Set<string>();
  const required = new Map<string, string>();
  function visit(schema, path: string, refs: string[], oneOfMany: boolean) {
    facts.add(path);
    if (!isObject(schema)) return;
    if (schema.$ref && !refs.includes(schema.$ref)) {
      const target = schema.$ref
        .split("/")
        .slice(1)
        .reduce((parent, key) => parent[key], document);
      visit(target, path, [...refs, schema.$ref], oneOfMany);
    }
    for (const type of [schema.type ?? []].flat()) facts.add(`${path}: ${type}`);
    for (const value of schema.enum ?? ("const" in schema ? [schema.const] : [])) facts.add(`${path} = ${value}`);
    const choices = schema.anyOf ?? schema.oneOf ?? [];
    const many = oneOfMany || choices.filter(({ type }) => type !== "null").length > 1;
    for (const part of [...choices, ...(schema.allOf ?? [])]) visit(part, path, refs, many);
    for (const [name, part] of Object.entries(schema.properties ?? {})) visit(part, `${path}.${name}`, refs, oneOfMany);
    for (const name of oneOfMany ? [] : (schema.required ?? [])) required.set(`${path}.${name}`, path);
    if (schema.items) visit(schema.items, `${path}[]`, refs, oneOfMany);
    if (isObject(schema.additionalProperties)) visit(schema.additionalProperties, `${path}.*`, refs, oneOfMany);
  }
  visit(start, "", [], false);
  return { facts, required };
}

/** Every field of a JSON Schema, such as `.sources[].name`. */
export const fieldsOf = (schema) => [...flatten(schema, schema).facts].filter((fact) => /^\S+$/.test(fact));

/** How a JSON Schema breaks its users. Input may not newly require a field, and output may not stop promising one. */
export function schemaBreaks(io: "input" | "output", old, now, documents = { old, now }) {
  const [was, is] = [flatten(old, documents.old), flatten(now, documents.now)];
  const gone = [...was.facts].filter((fact) => !is.facts.has(fact)).map((fact) => `gone: ${fact}`);
  if (io === "output") {
    const unsure = [...was.required.keys()].filter((field) => !is.required.has(field));
    return [...gone, ...unsure.map((field) => `not always given: ${field}`)];
  }
  const demanded = [...is.required].filter(([field, parent]) => was.facts.has(parent) && !was.required.has(field));
  return [...gone, ...demanded.map(([field]) => `newly required: ${field}`)];
}

/** How an OpenAPI document breaks the clients of an earlier one. */
export function apiBreaks(old, now) {
  const json = (message) => message?.content?.["application/json"]?.schema;
  const role = ({ description }) => description.match(/role `(\w+)`/)?.[1];
  const parameters = (operation) => ({
    properties: Object.fromEntries(operation.parameters.map(({ name, schema }) => [name, schema])),
    required: operation.parameters.filter(({ required }) => required).map(({ name }) => name),
  });
  return Object.entries(old.paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, was]) => {
      const is = now.paths[path]?.[method];
      if (!is) return [`${method} ${path} is gone`];
      return [
        ...lost(role(was), role(is), "role"),
        ...schemaBreaks("input", parameters(was), parameters(is), { old, now }),
        ...schemaBreaks("input", json(was.requestBody), json(is.requestBody), { old, now }),
        ...schemaBreaks("output", json(was.responses[200]), json(is.responses[200]), { old, now }),
      ].map((problem) => `${method} ${path}: ${problem}`);
    }),
  );
}
