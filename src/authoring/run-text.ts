// A run as an author reads it: the conversation, with each call and what it wrote in its place.
import { nameRow, plural } from "../engine/judge/wording.js";
import { groupBy } from "../lib/group.js";
import { canonicalJson, type Json } from "../lib/json.js";
import type { Call } from "../model/call.js";
import type { RowChange } from "../model/change.js";
import type { Evidence } from "../model/evidence.js";

/** How many characters of a value, and how many rows of a call, are shown. */
export interface Detail {
  written: number;
  /** Of a result. With 0 results are left out, as they make up most of a run. */
  read: number;
  /** Of what the agent said. The user's words are never cut. */
  answer: number;
  rows: number;
}

export const BRIEF: Detail = { written: 700, read: 0, answer: 250, rows: 10 };
export const USUAL: Detail = { written: 1500, read: 600, answer: Infinity, rows: 20 };
export const FULL: Detail = { written: Infinity, read: Infinity, answer: Infinity, rows: Infinity };

export function cut(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}… (${text.length - length} more characters)`;
}

export function valueText(value: Json | undefined, length: number): string {
  return value === undefined ? "(not known)" : cut(JSON.stringify(value), length);
}

/** Every column of an inserted or deleted row, and those that an update changed. */
export function changedColumns({ op, before, after }: RowChange): string[] {
  const columns = Object.keys(after ?? before ?? {});
  return op === "update"
    ? columns.filter((name) => canonicalJson(before?.[name]) !== canonicalJson(after?.[name]))
    : columns;
}

function changeLines(change: RowChange, length: number): string[] {
  const { op, table, key, before, after } = change;
  if (op === "truncate") return [`truncate ${table}`];
  const heading = `${op} ${nameRow(table, key)}`;
  if (op !== "update") return [`${heading}: ${valueText(after ?? before, length)}`];
  const columns = changedColumns(change).map(
    (name) => `  ${name}: ${valueText(before?.[name], length)} -> ${valueText(after?.[name], length)}`,
  );
  return [columns.length > 0 ? heading : `${heading}: nothing changed`, ...columns];
}

function writeLines(changes: RowChange[], { written, rows }: Detail): string[] {
  const more = changes.length > rows ? [`… and ${plural(changes.length - rows, "more row")}`] : [];
  return [...changes.slice(0, rows).flatMap((change) => changeLines(change, written)), ...more];
}

export function callLines(call: Call, changes: RowChange[], detail: Detail): string[] {
  const outcome = call.ok
    ? `result ${valueText(call.result, detail.read)}`
    : `FAILED ${cut(call.error ?? "", detail.written)}`;
  const body = [...(call.ok && detail.read === 0 ? [] : [outcome]), ...writeLines(changes, detail)].map(
    (line) => `    ${line}`,
  );
  return [`[${call.id}] ${call.tool} ${valueText(call.args, detail.written)}`, ...body];
}

export function runLines({ run, calls, changes, messages = [], messagesCut }: Evidence, detail: Detail): string[] {
  const changesOf = groupBy(changes, ({ call }) => call);
  const messagesAt = groupBy(messages, ({ afterCalls }) => Math.min(afterCalls, calls.length));
  const said = (role: string, text: string): string[] =>
    (role === "user" ? text : cut(text, detail.answer))
      .split(/\r?\n/)
      .filter((line) => line.trim() !== "")
      .map((line, index) => (index === 0 ? `${role}: ${line}` : `  | ${line}`));
  const saidAt = (place: number): string[] =>
    (messagesAt.get(place) ?? []).flatMap(({ role, text }) => said(role, text));
  const stray = changesOf.get(null) ?? [];
  const replied = messages.some(({ text }) => text === run.reply);
  return [
    ...(messagesCut ? ["(Some of the conversation was over a limit, and is missing.)"] : []),
    ...calls.flatMap((call, place) => [...saidAt(place), ...callLines(call, changesOf.get(call.id) ?? [], detail)]),
    ...saidAt(calls.length),
    ...(run.reply && !replied ? said("reply", run.reply) : []),
    ...(stray.length > 0
      ? ["Written by no known call:", ...writeLines(stray, detail).map((line) => `    ${line}`)]
      : []),
  ];
}
