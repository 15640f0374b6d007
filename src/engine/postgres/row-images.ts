// Row images from the bytes that Postgres stores. A value that cannot be read is left out, which means "not known".

import { isAscii, isUtf8 } from "node:buffer";
import type { Json, Row } from "../../lib/json.js";
import type { ExactTexts } from "../../model/change.js";
import { type Field, setColumn } from "./values.js";

/** The text of each column, in the database's encoding. Null is NULL, and undefined is not known. */
export type RawRow = (Buffer | null | undefined)[];

export interface Images {
  before: Row | null;
  after: Row | null;
  texts?: ExactTexts;
  /** About what they weigh. */
  bytes: number;
  /** A column has changed, and neither image shows it. */
  hidden: boolean;
}

type Side = keyof ExactTexts;

export const NO_IMAGES: Images = { before: null, after: null, bytes: 0, hidden: false };

/** The most that the values of one change may weigh together. */
const MAX_CHANGE_BYTES = 16 * 1024 ** 2;
const STRUCTURED_WEIGHT = 4;
/** Such values are always read, so that a large one cannot crowd out the key. */
const SMALL_BYTES = 1024;

/** SQL for a text's stored bytes. Asked for as text, a byte that the server cannot convert fails the whole query. */
export function bytesSql({ encoding }: { encoding: string }, text: string): string {
  return encoding === "UTF8" ? `textsend(${text})` : `convert_to(${text}, getdatabaseencoding())`;
}

/** Postgres's encodings by their WHATWG labels. SQL_ASCII is no encoding, and mostly holds UTF-8. */
function labelOf(encoding: string): string {
  const labels: Record<string, string> = {
    SQL_ASCII: "utf-8",
    LATIN7: "iso-8859-13",
    LATIN8: "iso-8859-14",
    LATIN9: "iso-8859-15",
    LATIN10: "iso-8859-16",
    WIN866: "ibm866",
    KOI8R: "koi8-r",
    KOI8U: "koi8-u",
    EUC_CN: "gb2312",
  };
  return labels[encoding] ?? encoding.replace("WIN", "windows-").replaceAll("_", "-");
}

type ToText = (bytes: Uint8Array) => string | undefined;
const textDecoders = new Map<string, ToText>();

/** Gives undefined for bytes that are not text in the encoding. Of an encoding that Node lacks, only ASCII is read. */
export function textDecoderOf(encoding: string): ToText {
  const known = textDecoders.get(encoding);
  if (known) return known;
  const toText: ToText = (bytes) => {
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    // WHATWG's "latin1" is Windows-1252.
    if (encoding === "LATIN1" || isAscii(buffer)) return buffer.toString("latin1");
    if (encoding === "UTF8") return isUtf8(buffer) ? buffer.toString() : undefined;
    try {
      // Unless it streams, Node 20 reads Windows-1252 as Latin-1.
      const decoder = new TextDecoder(labelOf(encoding), { fatal: true, ignoreBOM: true });
      const text = decoder.decode(buffer, { stream: true }) + decoder.decode();
      // WHATWG gives a control character for a byte that a Windows code page does not have.
      return encoding.startsWith("WIN") && /[\u0080-\u009f]/.test(text) ? undefined : text;
    } catch {
      return undefined;
    }
  };
  textDecoders.set(encoding, toText);
  return toText;
}

/** A column that has not changed is known in both images or in neither, so that it never looks changed. */
export function readImages(encoding: string, fields: Field[], oldRow: RawRow | null, newRow: RawRow | null): Images {
  const toText = textDecoderOf(encoding);
  const images: Images = { before: oldRow && {}, after: newRow && {}, bytes: 0, hidden: false };

  const texts: Record<Side, Record<string, string>> = { before: {}, after: {} };

  function read({ name, decode, structured, losesText }: Field, raw: RawRow[number], sides: Side[]): Json | undefined {
    if (!raw) return raw;
    const weight = raw.length * sides.length * (structured ? STRUCTURED_WEIGHT : 1);
    if (raw.length > SMALL_BYTES && images.bytes + weight > MAX_CHANGE_BYTES) return undefined;
    images.bytes += weight;
    const text = toText(raw);
    if (text === undefined || !decode) return undefined;
    try {
      const value = decode(text);
      if (losesText?.(text, value)) for (const side of sides) setColumn(texts[side], name, text);
      return value;
    } catch {
      return undefined;
    }
  }

  for (const [index, field] of fields.entries()) {
    if (!field.decode) continue;
    const [oldRaw, newRaw] = [oldRow?.[index], newRow?.[index]];
    const same = oldRaw === newRaw || Boolean(oldRaw && newRaw && oldRaw.equals(newRaw));
    const after = read(field, newRaw, same ? ["before", "after"] : ["after"]);
    const before = same ? after : read(field, oldRaw, ["before"]);
    if (images.before && before !== undefined) setColumn(images.before, field.name, before);
    if (images.after && after !== undefined) setColumn(images.after, field.name, after);
    if (oldRaw && newRaw && !same && before === undefined && after === undefined) images.hidden = true;
  }
  if (fields.some(({ losesText }) => losesText))
    images.texts = Object.fromEntries(Object.entries(texts).filter(([, own]) => Object.keys(own).length > 0));
  return images;
}

const [QUOTE, BACKSLASH, COMMA] = Buffer.from('"\\,');

/** Splits a row cast to text, such as `(1,"a ""b""",)`. It takes the escapes out in place. */
export function splitRecord(record: Uint8Array): RawRow {
  const bytes = Buffer.from(record.buffer, record.byteOffset, record.length);
  const last = bytes.length - 1;
  const values: RawRow = [];
  for (let at = 1; at <= last; at++) {
    const start = at;
    if (bytes[at] === QUOTE) {
      let end = start;
      for (at++; at < last && !(bytes[at] === QUOTE && bytes[at + 1] !== QUOTE); at++) {
        if (bytes[at] === QUOTE || bytes[at] === BACKSLASH) at++;
        bytes[end++] = bytes[at] as number;
      }
      at++;
      values.push(bytes.subarray(start, end));
    } else {
      while (at < last && bytes[at] !== COMMA) at++;
      values.push(at === start ? null : bytes.subarray(start, at));
    }
  }
  return values;
}

/** Reads the bytes of a row cast to text. */
export function readRecord({ encoding }: { encoding: string }, fields: Field[], record: Uint8Array): Row {
  return readImages(encoding, fields, null, splitRecord(record)).after as Row;
}
