// What a rule file says of tool errors.
import { messageOf } from "../../lib/errors.js";
import { patternOf } from "../cel/library.js";
import { wildcard } from "./column-path.js";
import { type ErrorEntry, listOf } from "./format.js";
import type { Site } from "./site.js";

export interface CompiledError extends Pick<ErrorEntry, "class" | "advice"> {
  /** Its file and line. */
  source: string;
  fits(tool: string, codes: string[], text: string): boolean;
}

export function compileError(entry: ErrorEntry, site: Site): CompiledError {
  const tools = listOf(entry.tools);
  for (const tool of tools) site.at("tools").mention({ tool });
  const wanted = listOf(entry.code).map((code, index) => {
    const here = Array.isArray(entry.code) ? site.at("code", index) : site.at("code");
    // YAML reads the SQLSTATE 08006 as the number 8006.
    return wildcard(typeof code === "number" ? here.source() || String(code) : code);
  });
  let pattern: ReturnType<typeof patternOf> | undefined;
  try {
    pattern = entry.matches === undefined ? undefined : patternOf(entry.matches);
  } catch (error) {
    site.at("matches").fail(messageOf(error));
  }
  const { file, line } = site.problem("");
  return {
    class: entry.class,
    advice: entry.advice,
    source: `${file}:${line}`,
    fits: (tool, codes, text) =>
      (tools.length === 0 || tools.includes(tool)) &&
      (wanted.length === 0 || wanted.some((code) => codes.some((candidate) => code.test(candidate)))) &&
      (!pattern || pattern.test(text)),
  };
}
