// Makes findings fit to leave the monitor: cut to size, with no redacted value.

import type { Json, Row } from "../lib/json.js";
import { REDACTED_PREFIX } from "../model/protocol.js";
import type { Finding, VerdictEvent } from "../model/verdict.js";
import { storable } from "../store/db.js";
import type { RunPage } from "./schemas.js";

const MAX_FINDINGS = 10;
const MAX_TRACES = 5;
const MAX_KEY_COLUMNS = 8;
const MAX_MORE_KEYS = 5;
const VALUE_LENGTH = 200;
const MESSAGE_LENGTH = 600;
const HIDDEN = "[redacted]";
const REDACTED = new RegExp(`${REDACTED_PREFIX}[\\w+/=-]*`, "g");

/** Text of at most `length` UTF-16 units, well formed. */
export function clip(text: string, length: number): string {
  return storable(text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`);
}

export function safeText(text: string, length = MESSAGE_LENGTH): string {
  return clip(text.replace(REDACTED, HIDDEN), length);
}

/** A list or object that is too long becomes the start of its JSON text. */
function safeValue(value: Json): Json {
  if (typeof value === "string") return safeText(value, VALUE_LENGTH);
  const text = JSON.stringify(value).replace(REDACTED, HIDDEN);
  return text.length <= VALUE_LENGTH ? JSON.parse(text) : clip(text, VALUE_LENGTH);
}

function safeFinding(finding: Finding): Finding {
  const { expected, actual, key } = finding;
  const name = (text: string | null): string | null => (text === null ? null : safeText(text, VALUE_LENGTH));
  // Where one side is redacted, the other is a value of the same secret column, and the message may quote it.
  const secret = JSON.stringify([expected, actual]).includes(REDACTED_PREFIX);
  const side = (value: Json | undefined): Json | undefined => {
    if (value === undefined || value === null) return value;
    return secret ? HIDDEN : safeValue(value);
  };
  const safeKey = (row: Row): Row =>
    Object.fromEntries(
      Object.entries(row)
        .slice(0, MAX_KEY_COLUMNS)
        .map(([column, value]) => [name(column), safeValue(value)]),
    );
  return {
    ...finding,
    rule: clip(finding.rule, VALUE_LENGTH),
    message: secret ? "A redacted value is not what the rule expects." : safeText(finding.message),
    call: name(finding.call),
    tool: name(finding.tool),
    table: name(finding.table),
    key: key && safeKey(key),
    moreKeys: finding.moreKeys?.slice(0, MAX_MORE_KEYS).map(safeKey),
    path: finding.path && safeText(finding.path, VALUE_LENGTH),
    column: name(finding.column),
    expected: side(expected),
    actual: side(actual),
    runbook: finding.runbook && clip(finding.runbook, 1000),
  };
}

export function pageOf(event: VerdictEvent, findings: Finding[]): RunPage {
  return {
    id: event.runId,
    agent: clip(event.agent, VALUE_LENGTH),
    agentVersion: event.agentVersion === undefined ? null : clip(event.agentVersion, VALUE_LENGTH),
    schema: event.schema && clip(event.schema, VALUE_LENGTH),
    revision: event.revision,
    silent: event.verdict.silent,
    traceIds: event.traceIds.slice(0, MAX_TRACES),
    findingCount: findings.length,
    findings: findings.slice(0, MAX_FINDINGS).map(safeFinding),
  };
}

/** A page without a row's key or values, or a message that may quote them. */
export function namesOf(page: RunPage): object {
  const findings = page.findings.map(({ kind, rule, severity, call, tool, table, column }) => ({
    kind,
    rule,
    severity,
    call,
    tool,
    table,
    column,
  }));
  return { ...page, findings };
}
