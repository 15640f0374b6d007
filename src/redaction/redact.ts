import { createHmac } from "node:crypto";
import { canonicalJson, type Json, type Row } from "../lib/json.js";
import type { Expectation } from "../model/expectation.js";
import type { Finding } from "../model/finding.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { VerifyRequest } from "../model/requests.js";
import type { Span } from "../model/span.js";
import type { RedactSettings } from "./settings.js";
import { createSpanRedactor } from "./spans.js";

/** Takes secrets out of evidence before it is stored. Doing so twice changes nothing more. */
export interface Redactor {
  /** A row image or key, less its dropped columns, with its redacted ones hashed. */
  row(table: string, row: Row): Row;
  span(span: Span): Span;
  /** Also hides in each span's text what the others hash. `hold` gets each span as soon as its calls are done. */
  spans(spans: Span[], hold?: (span: Span) => Span): Span[];
  /** Treats an expectation's values like the columns that they name. */
  expectation(expectation: Expectation): Expectation;
  /** Treats its expectation, reply and messages like those of a span of its run. */
  verifyRequest(request: VerifyRequest): VerifyRequest;
}

const REDACTED = new RegExp(`^${REDACTED_PREFIX}[0-9a-f]{32}$`);
const DECIMAL = /^-?(0|[1-9]\d*)\.\d+$/;

export function createRedactor(redact: RedactSettings): Redactor {
  const { key = "", dropColumns, hashColumns, hashArgs, hashResults, textPatterns = [], dropReplies } = redact;
  const lists = [dropColumns, hashColumns, hashArgs, hashResults, textPatterns];
  if (lists.every((list) => Object.keys(list).length === 0) && !dropReplies) {
    const same = <T>(it: T): T => it;
    return { row: (_table, row) => row, span: same, spans: same, expectation: same, verifyRequest: same };
  }

  const droppedOf = columnsByTable(dropColumns);
  const hashedOf = columnsByTable(hashColumns);
  const row = (table: string, image: Row): Row => {
    const dropped = droppedOf(table);
    const hashed = hashedOf(table);
    if (dropped.length + hashed.length === 0) return image;
    return Object.fromEntries(
      Object.entries(image)
        .filter(([column]) => !dropped.includes(column))
        .map(([column, value]) => [column, hashed.includes(column) ? hashValue(key, value) : value]),
    );
  };
  const expectation = (given: Expectation): Expectation => ({
    ...given,
    changes: given.changes.map((change) => ({
      ...change,
      ...(change.key && { key: row(change.table, change.key) }),
      ...(change.before && { before: row(change.table, change.before) }),
      ...(change.after && { after: row(change.table, change.after) }),
    })),
  });
  /** The gate judges rows before any redaction, and its findings quote them. */
  const finding = (given: Finding): Finding => {
    const { table, column, key: rowKey, expected, actual, rule } = given;
    const secret = table ? [...droppedOf(table), ...hashedOf(table)] : [];
    if (!table || secret.length === 0) return given;
    // Without a column, the values may be whole rows.
    const isPlain = column !== null && !secret.includes(column.split(".")[0] ?? "");
    const keyIsPlain = Object.keys(rowKey ?? {}).every((name) => !secret.includes(name));
    return {
      ...given,
      key: rowKey && row(table, rowKey),
      expected: isPlain ? expected : undefined,
      actual: isPlain ? actual : undefined,
      message: isPlain && keyIsPlain ? given.message : `The write to ${table} breaks ${rule}. Its values are redacted.`,
    };
  };
  const { calls, texts, hiderFor } = createSpanRedactor(redact, (value) => hashValue(key, value));
  const values = (given: Span): Span => {
    const span = calls(given);
    const { call } = span;
    if (call?.gate?.findings) {
      const before = call.gate.findings;
      const findings = before.map(finding);
      call.gate.findings = findings;
      // The error that the gate throws is made of its findings' messages.
      if (call.error && findings.some(({ message }, at) => message !== before[at]?.message)) {
        call.error = findings.map(({ message }) => message).join(" ");
      }
    }
    span.expectation &&= expectation(span.expectation);
    return span;
  };
  return {
    row,
    expectation,
    verifyRequest(request) {
      const hide = hiderFor(request);
      const kept = request.messages?.filter(({ role }) => !dropReplies || role === "user");
      return {
        ...request,
        expectation: request.expectation && expectation(request.expectation),
        reply: dropReplies ? undefined : request.reply && hide(request.reply),
        messages: kept?.map((message) => ({ ...message, text: hide(message.text) })),
      };
    },
    span: (span) => texts(values(span)),
    spans: (spans, hold = (span) => span) => spans.map((span) => hold(values(span))).map(texts),
  };
}

/** 7, "7" and "7.0" give the same text, as an argument and its column often differ so. Lists are hashed item by item. */
export function hashValue(key: string, value: Json): Json {
  if (value === null) return null;
  if (Array.isArray(value)) return value.map((item) => hashValue(key, item));
  const text = typeof value === "string" ? value : canonicalJson(value);
  if (REDACTED.test(text)) return text;
  const plain = DECIMAL.test(text) ? text.replace(/(?<!0)0+$/, "").replace(/\.$/, "") : text;
  return REDACTED_PREFIX + createHmac("sha256", key).update(plain).digest("hex").slice(0, 32);
}

/** A bare name stands for that table in every schema. */
function columnsByTable(settings: Record<string, string[]>): (table: string) => string[] {
  const columns = new Map(Object.entries(settings));
  return (table) => {
    const dot = table.indexOf(".");
    const alias = dot === -1 ? `public.${table}` : table.slice(dot + 1);
    return [table, alias, "*"].flatMap((name) => columns.get(name) ?? []);
  };
}
