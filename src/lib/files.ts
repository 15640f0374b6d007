import { createReadStream, readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import split from "split2";
import type { z } from "zod";
import { InputError, messageOf } from "./errors.js";
import { parseJson } from "./json.js";
import { describeIssue } from "./yaml.js";

export const MAX_LINE_LENGTH = 64 * 1024 * 1024;

/** A CR that ends a chunk may be the first half of CRLF. */
const LINE_END = /\r\n|\n|\r(?!$)/;

export type JsonLine<T> = { where: string; value: T } | { where: string; error: InputError };

/** Streams a JSON Lines file, gzipped or plain. A bad line is yielded as an error, so the rest can still be read. */
export async function* readJsonLines<T>(path: string, schema: z.ZodType<T>): AsyncGenerator<JsonLine<T>> {
  let line = 0;
  try {
    for await (const raw of await openLines(path)) {
      const where = `${path}:${++line}`;
      const text = (raw as string).trim();
      if (text !== "") yield parseLine(where, text, schema);
    }
  } catch (cause) {
    const where = line > 0 ? `${path}:${line + 1}` : path;
    throw new InputError(`${where}: cannot be read: ${messageOf(cause)}`, { cause });
  }
}

/** Reads a whole JSON Lines file, and stops at the first bad line. */
export async function readAllJsonLines<T>(path: string, schema: z.ZodType<T>): Promise<T[]> {
  const values: T[] = [];
  for await (const line of readJsonLines(path, schema)) {
    if ("error" in line) throw line.error;
    values.push(line.value);
  }
  return values;
}

async function openLines(path: string): Promise<Readable> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, 0).finally(() => file.close());
  const lines = split(LINE_END, String, { maxLength: MAX_LINE_LENGTH });
  const gunzip = buffer.readUInt16BE() === 0x1f8b ? [createGunzip()] : [];
  pipeline([createReadStream(path), ...gunzip, lines], () => {});
  return lines;
}

function parseLine<T>(where: string, text: string, schema: z.ZodType<T>): JsonLine<T> {
  try {
    const parsed = schema.safeParse(parseJson(text));
    if (parsed.success) return { where, value: parsed.data };
    const issues = parsed.error.issues.slice(0, 3).map(describeIssue).join("; ");
    return { where, error: new InputError(`${where}: ${issues}`) };
  } catch (cause) {
    const why = cause instanceof RangeError ? "nested too deeply" : `not JSON: ${messageOf(cause)}`;
    return { where, error: new InputError(`${where}: ${why}`, { cause }) };
  }
}

/** Reads a UTF-8 file, without its byte order mark, and with one kind of line end. */
export function readText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replace(/\r\n?/g, "\n");
  } catch (cause) {
    throw new InputError(`${path}: cannot be read: ${messageOf(cause)}`, { cause });
  }
}
