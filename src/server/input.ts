import { promisify } from "node:util";
import express, { type Request, type Response } from "express";
import { z } from "zod";
import { FieldError, HttpError, InputError, messageOf } from "../lib/errors.js";
import { type Json, nestsDeeperThan, parseJson } from "../lib/json.js";
import { storable } from "../store/db.js";
import type { Route } from "./route.js";

const MAX_DEPTH = 64;
const MAX_PROBLEMS = 5;

function bodyReader(limit: string): (request: Request, response: Response) => Promise<void> {
  const read = promisify(express.text({ type: () => true, limit }));
  return (request, response) =>
    read(request, response).catch((error) => {
      throw error.status === 413 ? new HttpError(413, `the body is larger than ${limit}`) : error;
    });
}

const readFromAnyone = bodyReader("16 KB");
const readFromKnown = bodyReader("16 MB");

/** Reads a JSON body without rounding its numbers. No body reads as `{}`. */
export async function readJsonBody(request: Request, response: Response, route: Route): Promise<Json> {
  await (route.role === "public" ? readFromAnyone : readFromKnown)(request, response);
  const text: string | undefined = request.body;
  if (!text) return {};
  if (!request.is(["json", "+json"])) throw new HttpError(415, "expected Content-Type: application/json");
  if (nestsDeeperThan(MAX_DEPTH, text)) throw new InputError(`the body is nested more than ${MAX_DEPTH} levels deep`);
  try {
    return parseJson(text);
  } catch (cause) {
    throw new InputError(`the body is not JSON: ${messageOf(cause)}`, { cause });
  }
}

/** Path or query parameters, spelled as the store spells the ids and names that they are compared with. */
export function storableParameters<T extends object>(parameters: T): T {
  const clean = (value: unknown): unknown => (Array.isArray(value) ? value.map(clean) : storable(String(value)));
  return Object.fromEntries(Object.entries(parameters).map(([name, value]) => [name, clean(value)])) as T;
}

/** Words a problem for someone at a form, where Zod's own words are for a programmer. */
function inPlainWords(issue: z.core.$ZodIssue): string {
  if (issue.code === "invalid_type" && issue.message.endsWith("received undefined")) return "Fill this in.";
  if (issue.code === "too_big" && issue.origin === "string") return `Use at most ${issue.maximum} characters.`;
  if (issue.code === "too_small" && issue.origin === "string") {
    return issue.minimum === 1 ? "Fill this in." : `Use at least ${issue.minimum} characters.`;
  }
  return issue.message.replace(/^(Invalid (input|option|string)|Too (big|small)): /, "");
}

/** Checks one part of a request, and names the fields that are wrong. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, part: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues.slice(0, MAX_PROBLEMS);
  const named = problems.filter(({ path }) => path.length > 0).reverse();
  throw new FieldError(
    Object.fromEntries(named.map((issue) => [issue.path[0], inPlainWords(issue)])),
    problems.map(({ path, message }) => `${z.core.toDotPath([part, ...path])}: ${message}`).join("; "),
  );
}
