import type { Judgement } from "../model/verdict.js";
import type { EntryLine, ExportLine } from "./export-format.js";
import type { Flaw } from "./schemas.js";

const COLUMNS = (
  "entry at kind actor run agent revision verdict silent rule severity finding tool table key column " +
  "expected actual detail flaw"
).split(" ");

/** Excel holds 32,767 characters in a cell. */
const MAX_CELL_LENGTH = 32_000;
const FORMULA = /^[\s\p{Cc}]*[=+\-@＝＋－＠]|^[\t\r\n]/u;
const NUMBER = /^-?\d+(\.\d+)?$/;

type Cells = Record<string, unknown>;

/** A row for each finding, those of the gate too, other entry, gap and flaw. It is for reading, and proves nothing. */
export async function* csvOf(lines: AsyncIterable<ExportLine>): AsyncGenerator<string> {
  // Without the byte order mark, Excel does not read UTF-8.
  yield `\uFEFF${COLUMNS.join(",")}\r\n`;
  let flaw: Flaw | undefined;
  for await (const line of lines) {
    const rows = rowsOf(line, line.type === "entry" && line.id === flaw?.entry ? flaw : undefined);
    flaw = line.type === "flaw" ? line : undefined;
    for (const row of rows) yield `${COLUMNS.map((column) => cell(row[column])).join(",")}\r\n`;
  }
}

function rowsOf(line: ExportLine, flaw: Flaw | undefined): Cells[] {
  if (line.type === "entry") return entryRows(line, flaw);
  if (line.type === "flaw") return [{ entry: line.entry, kind: "flaw", detail: line.message, flaw: line.kind }];
  if (line.type !== "gap") return [];
  return [{ at: line.from, kind: "gap", detail: `${line.source}, until ${line.to}: ${line.reason}` }];
}

function entryRows({ id, at, kind, actor, runId, payload, payloadState }: EntryLine, flaw: Flaw | undefined): Cells[] {
  const head = { entry: id, at, kind, actor, run: runId, flaw: flaw?.kind };
  if (payload === null) return [{ ...head, detail: `(${payloadState})` }];
  // What an altered entry says is not laid out as if it were a verdict.
  if (kind !== "verdict" || flaw) return [{ ...head, detail: payload }];
  const { revision, verdict, evidence }: Judgement = JSON.parse(payload);
  const run = { ...head, agent: evidence.run.agent, revision, verdict: verdict.verdict, silent: verdict.silent };
  const rows: Cells[] = verdict.findings.map((finding) => ({
    ...finding,
    ...run,
    finding: finding.kind,
    detail: finding.message,
  }));
  if (rows.length === 0 || verdict.reasons.length > 0) rows.push({ ...run, detail: verdict.reasons.join(" ") });
  const gated = evidence.calls.flatMap(({ tool, ok, gate }) =>
    (gate?.findings ?? []).map((finding) => ({
      ...finding,
      ...run,
      tool,
      finding: ok ? "would_block" : "blocked",
      detail: finding.message,
    })),
  );
  return [...rows, ...gated];
}

/** Text that a spreadsheet would run as a formula gets a leading apostrophe. */
function cell(value: unknown): string {
  if (value === undefined || value === null) return "";
  const whole = typeof value === "string" ? value : JSON.stringify(value);
  const text = whole.length > MAX_CELL_LENGTH ? `${whole.slice(0, MAX_CELL_LENGTH)}…` : whole;
  return `"${FORMULA.test(text) && !NUMBER.test(text) ? "'" : ""}${text.replaceAll('"', '""')}"`;
}
