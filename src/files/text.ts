import { readFileSync } from "node:fs";
import { InputError, messageOf } from "../model/errors.js";

/** Reads a UTF-8 file, without its byte order mark, and with one kind of line end. */
export function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (cause) {
    throw new InputError(`${path}: cannot be read: ${messageOf(cause)}`, { cause });
  }
}
