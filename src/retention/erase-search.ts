// Finds where one person's data lies.

import type { EraseRequest } from "../audit/schemas.js";
import { readEntries } from "../audit/sql/chain.js";
import { findRun } from "../audit/sql/reads.js";
import { rowRef } from "../evidence/changes.js";
import { InputError } from "../lib/errors.js";
import type { Row } from "../lib/json.js";
import type { Evidence } from "../model/evidence.js";
import { escapePattern } from "../redaction/echoes.js";
import { createRedactor, hashValue } from "../redaction/redact.js";
import type { RedactSettings } from "../redaction/settings.js";
import { parsed } from "../runs/stored.js";
import type { Sql } from "../store/db.js";
import { casesHolding, casesOfRun } from "./sql/canary-cases.js";
import {
  entriesHolding,
  type FoundEntry,
  type JournalPlace,
  journalHolding,
  journalOfTable,
  type Needle,
  runsNamedAfter,
  soleRunsOfTraces,
  tracesHolding,
  tracesThatChanged,
} from "./sql/erasure.js";

/** More than this is not one person's data. */
const MAX_MATCHES = 20_000;

export class Found {
  readonly runPks = new Set<number>();
  readonly entryIds = new Set<number>();
  traceIds: string[] = [];
  journal: JournalPlace[] = [];
  /** Set when the search was for a value. */
  needle?: Needle;

  /** Evidence takes its whole run with it. A note that names the person takes only itself. */
  addEntry({ id, kind, runPk }: FoundEntry): void {
    if (runPk !== null && (kind === "verdict" || kind === "verify")) this.runPks.add(runPk);
    else this.entryIds.add(id);
    this.checkSize();
  }

  async addTraces(sql: Sql, traceIds: string[]): Promise<void> {
    this.traceIds = traceIds;
    this.checkSize();
    for (const pk of await soleRunsOfTraces(sql, traceIds)) this.runPks.add(pk);
  }

  private checkSize(): void {
    if (Math.max(this.runPks.size, this.entryIds.size, this.traceIds.length) <= MAX_MATCHES) return;
    throw new InputError(`more than ${MAX_MATCHES} runs, traces or entries match. Nothing was erased`);
  }
}

export async function search(sql: Sql, redact: RedactSettings, request: EraseRequest): Promise<Found> {
  const found = new Found();
  if (request.run !== undefined) {
    const run = await findRun(sql, request.run);
    for (const pk of [...(run ? [run.pk] : []), ...(await casesOfRun(sql, request.run))]) found.runPks.add(pk);
    if (found.runPks.size === 0) throw new InputError(`there is no run ${JSON.stringify(request.run)}`);
  }
  if (request.row) {
    const table = request.row.table.replace(/^public\./, "");
    await searchRow(sql, found, table, createRedactor(redact).row(table, request.row.key));
  }
  if (request.value !== undefined) await searchValue(sql, found, needleOf(request.value, redact.key));
  return found;
}

async function searchValue(sql: Sql, found: Found, needle: Needle): Promise<void> {
  found.needle = needle;
  found.journal = await journalHolding(sql, needle);
  await found.addTraces(sql, await tracesHolding(sql, needle, MAX_MATCHES + 1));
  for (const pk of await runsNamedAfter(sql, needle, MAX_MATCHES + 1)) found.runPks.add(pk);
  for (const pk of await casesHolding(sql, needle)) found.runPks.add(pk);
  for await (const entries of entriesHolding(sql, needle)) for (const entry of entries) found.addEntry(entry);
}

/** Matches the value in any case, but not inside a longer one: ann@example.com is not jo.ann@example.com. */
function needleOf(value: string, key: string | undefined): Needle {
  const escaped = (text: string): string => JSON.stringify(text).slice(1, -1);
  const forms = [value, escaped(value), escaped(escaped(value)), encodeURIComponent(Buffer.from(value).toString())];
  if (key) forms.push(...[value, value.toLowerCase()].map((text) => String(hashValue(key, text))));
  const any = `(?:${[...new Set(forms)].map(escapePattern).join("|")})`;
  const start = String.raw`(?:^|\\[nrt]|%20|(?:^|[^[:alnum:]])[._+-]|[^[:alnum:]._+-])`;
  return [any, `${start}${any}(?![[:alnum:]]|[._@-][[:alnum:]])`];
}

async function searchRow(sql: Sql, found: Found, table: string, key: Row): Promise<void> {
  const columns = Object.keys(key);
  if (columns.length === 0) throw new InputError("the row's key needs at least one column that is stored");
  const ref = rowRef(table, key);
  await found.addTraces(sql, await tracesThatChanged(sql, ref, MAX_MATCHES + 1));

  // A run that only looked the row up holds a copy of it too.
  const isThatRow = (row: Row | null | undefined): boolean =>
    !!row && rowRef(table, Object.fromEntries(columns.map((column) => [column, row[column] ?? null]))) === ref;
  const value = key[columns[0] as string];
  const needle: Needle = [
    escapePattern(`"table":${JSON.stringify(table)}`),
    escapePattern(JSON.stringify(value).replace(/^"|"$/g, "")),
  ];
  found.journal = (await journalOfTable(sql, table, needle[1])).filter(({ body }) => isThatRow(JSON.parse(body).key));
  for (const pk of await casesHolding(sql, needle, (held) => rowsOf(held, table).some(isThatRow))) found.runPks.add(pk);
  for await (const candidates of entriesHolding(sql, needle)) {
    const ids = candidates.map(({ id }) => id);
    for await (const entry of readEntries(sql, ids)) {
      // An approval's payload has the changes of its dry run, as evidence has those of its run.
      const payload = parsed<Partial<Evidence> & { evidence?: Evidence }>(entry.payload ?? "{}");
      const evidence = entry.kind === "approval" ? payload : payload?.evidence;
      // One that is no longer JSON still holds the table's name and the key.
      if (payload === undefined || (evidence && rowsOf(evidence, table).some(isThatRow))) found.addEntry(entry);
    }
  }
}

function rowsOf(
  { calls = [], changes = [], lookups = [], expectation }: Partial<Evidence>,
  table: string,
): (Row | null | undefined)[] {
  const written = [...changes, ...(expectation?.changes ?? [])].filter((change) => change.table === table);
  return [
    ...written.flatMap(({ key, before, after }) => [key, before, after]),
    ...lookups.filter((lookup) => lookup.table === table).flatMap(({ rows }) => rows ?? []),
    // A blocked call changed no row, and its findings quote one.
    ...calls
      .flatMap(({ gate }) => gate?.findings ?? [])
      .flatMap((finding) => (finding.table === table ? [finding.key, ...(finding.moreKeys ?? [])] : [])),
  ];
}
