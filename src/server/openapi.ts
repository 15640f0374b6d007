import { z } from "zod";
import type { Route } from "./route.js";

type Schema = z.core.JSONSchema.JSONSchema;

const json = (schema: object): object => ({ "application/json": { schema } });

/** OpenAPI 3.1, whose schemas are JSON Schema as zod writes it. */
export function openApiOf(routes: Route[]): object {
  const schemas: Record<string, object> = {
    Error: {
      type: "object",
      properties: { error: { type: "string" }, fields: { type: "object", additionalProperties: { type: "string" } } },
      required: ["error"],
    },
  };

  /** Zod refers to recursive parts from its own root, so each schema becomes a component and they are pointed at it. */
  function component(name: string, schema: z.ZodType, io: "input" | "output"): object {
    const $ref = `#/components/schemas/${name}`;
    const text = JSON.stringify({ ...convert(schema, io), $schema: undefined });
    schemas[name] = JSON.parse(text.replaceAll('"$ref":"#', `"$ref":"${$ref}`));
    return { $ref };
  }

  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const words =
      route.path
        .replace("/api/v1", "")
        .replaceAll(":", "by-")
        .match(/[a-z\d]+/gi) ?? [];
    const id = route.method + words.map((word) => word.charAt(0).toUpperCase() + word.slice(1)).join("");
    const path = route.path.replace(/:(\w+)/g, "{$1}");
    paths[path] = {
      ...paths[path],
      [route.method]: {
        operationId: id,
        summary: route.summary,
        description: route.role === "public" ? "Needs no login." : `Needs the role \`${route.role}\`.`,
        security: route.role === "public" ? [] : [{ token: [] }],
        parameters: parametersOf(route),
        requestBody: route.body && { required: true, content: json(component(`${id}Body`, route.body, "input")) },
        responses: {
          200: { description: "Done", content: route.reply && json(component(`${id}Reply`, route.reply, "output")) },
          default: {
            description: "Failed",
            content: route.sendError ? undefined : json({ $ref: "#/components/schemas/Error" }),
          },
        },
      },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Writewatch", version: "1" },
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}

function parametersOf({ path, query }: Route): object[] {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => name);
  const { properties = {}, required = [] } = query ? convert(query, "input") : {};
  return [
    ...inPath.map((name) => ({ name, in: "path", required: true, schema: { type: "string" } })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      required: required.includes(name),
      description: (schema as Schema).description,
      schema,
    })),
  ];
}

function convert(schema: z.ZodType, io: "input" | "output"): Schema {
  return z.toJSONSchema(schema, {
    io,
    unrepresentable: "any",
    override({ zodSchema, jsonSchema }) {
      if (zodSchema._zod.def.type === "date") Object.assign(jsonSchema, { type: "string", format: "date-time" });
      // Replies may gain fields, which a generated client must not refuse.
      if (io === "output" && jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      if (jsonSchema.format === "date-time") delete jsonSchema.pattern;
    },
  });
}
