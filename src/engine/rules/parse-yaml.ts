import { visit } from "yaml";
import { z } from "zod";
import { exactNumber } from "../../lib/json.js";
import { didYouMean, MAX_PROBLEMS, ProblemsError, type YamlFile } from "../../lib/yaml.js";
import { isNumeric } from "../cel/equality.js";

type Issue = z.core.$ZodIssue;

/** A file's value with no digit rounded, checked against a schema. Throws a ProblemsError. */
export function parseYaml<T>(yaml: YamlFile, schema: z.ZodType<T>): T {
  visit(yaml.document, {
    Scalar(_, node) {
      if (typeof node.value === "number" && node.source && isNumeric(node.source))
        node.value = exactNumber(node.source);
    },
  });
  const parsed = schema.safeParse(yaml.document.toJS() ?? {});
  if (parsed.success) return parsed.data;
  const keywords = keywordsOf(schema);
  throw new ProblemsError(
    parsed.error.issues
      .slice(0, MAX_PROBLEMS + 1)
      .flatMap(innermost)
      .flatMap((issue) => {
        if (issue.code !== "unrecognized_keys") return yaml.problemsOf(issue);
        const hint = (key: string): string =>
          didYouMean(
            key,
            keywords.filter((word) => word !== key),
          );
        return issue.keys
          .slice(0, MAX_PROBLEMS + 1)
          .map((key) => yaml.problem([...issue.path, key], `unknown key "${key}".${hint(key)}`, "key"));
      }),
  );
}

/** Of a union's alternatives, only the one of the right type has something useful to say. */
function innermost(issue: Issue): Issue[] {
  if (issue.code === "invalid_key") return issue.issues.map((inner) => ({ ...inner, path: issue.path }));
  if (issue.code !== "invalid_union") return [issue];
  const fitting = issue.errors.find(
    (issues) => !issues.some(({ code, path }) => code === "invalid_type" && !path.length),
  );
  if (fitting) return fitting.flatMap((inner) => innermost({ ...inner, path: [...issue.path, ...inner.path] }));
  return [{ ...issue, message: "not a value of the right kind. An expression that starts with { or [ needs quotes" }];
}

function keywordsOf(schema: z.ZodType): string[] {
  const keywords = new Set<string>();
  z.toJSONSchema(schema, {
    io: "input",
    override({ jsonSchema }) {
      for (const name of Object.keys(jsonSchema.properties ?? {})) keywords.add(name);
    },
  });
  return [...keywords];
}
