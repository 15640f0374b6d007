import { configure } from "safe-stable-stringify";

/** Longer JSON is cut, and the monitor treats it as not known. */
const MAX_CHARS = 256 * 1024;
const MAX_ERROR_CHARS = 2000;

const stringify = configure({ deterministic: false });

/** JSON for any value: a bigint keeps its digits and a cycle is named. Undefined where a getter or toJSON throws. */
export function toJson(value: unknown): string | undefined {
  try {
    return stringify(value) ?? "null";
  } catch {
    return undefined;
  }
}

/** An argument or result as an attribute. Many tools answer in JSON text, which rules want to see parsed. */
export function toContent(value: unknown): string | undefined {
  return (typeof value === "string" && /^\s*[[{]/.test(value) ? value : toJson(value))?.slice(0, MAX_CHARS);
}

/** It never throws, since that would take the place of the application's own error. */
export function errorText(error: unknown): string {
  try {
    const text = error instanceof Error ? error.message || error.name : error;
    return (typeof text === "string" ? text : (toJson(text) ?? "unknown error")).slice(0, MAX_ERROR_CHARS);
  } catch {
    return "unknown error";
  }
}

export function errorCode(error: unknown): string | undefined {
  // Drizzle wraps the database's error in a plain one.
  const inner = propertyOf(propertyOf(error, "cause"), "code");
  const candidates = [propertyOf(error, "code"), propertyOf(error, "status"), inner, propertyOf(error, "name")];
  return candidates.find((value) => typeof value === "string" || typeof value === "number")?.toString();
}

/** A property of a value that the application made, whose getter or proxy may throw. */
export function propertyOf(value: unknown, name: string): unknown {
  try {
    return (value as Record<string, unknown> | undefined)?.[name];
  } catch {
    return undefined;
  }
}
