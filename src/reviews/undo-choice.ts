// Which of a run's rows are its wrong ones. Where the verdict cannot tell them all, only the whole run can be undone.

import { keyOf } from "../capture/assembler.js";
import { countOf, groupAlike } from "../engine/judge/listing.js";
import { MAX_PER_RULE } from "../engine/stock/suspicions.js";
import { InputError } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { rowName } from "../model/finding-places.js";
import { isSuspicion } from "../model/suspect.js";
import { type Finding, failsRun, type Verdict } from "../model/verdict.js";
import type { UndoRow } from "./undo-rows.js";

function refuse(reason: string): never {
  throw new InputError(`${reason}, so only the whole run can be undone`);
}

/** The findings that name a run's wrong rows. */
export function wrongRows({ findings, notes }: Pick<Verdict, "findings" | "notes">): Finding[] {
  const [found] = notes.flatMap((note) => /^Only \d+ of (\d+) findings/.exec(note)?.[1] ?? []);
  const written = findings.filter((finding) => !isSuspicion(finding));
  if (Number(found) > countOf(written)) refuse(`the verdict does not list all of its ${found} findings`);
  const failing = findings.filter(failsRun);
  const wrong = failing.length > 0 ? failing : findings.filter(isSuspicion);
  for (const [rule, own] of groupBy(wrong.filter(isSuspicion), ({ rule }) => rule)) {
    if (own.length >= MAX_PER_RULE) refuse(`the verdict lists no more than ${MAX_PER_RULE} findings of ${rule}`);
  }
  const vague = wrong.find(({ kind, key }) => key === null && kind !== "missing_effect");
  if (vague) refuse(`a finding of ${vague.rule} names no row`);
  return wrong;
}

/** A finding may name a row by any key that it has had. */
export function namedRows(rows: UndoRow[], findings: Finding[]): UndoRow[] {
  const names = new Set(
    findings.flatMap(({ table, key, moreKeys = [] }) =>
      [key, ...moreKeys].flatMap((one) => (one ? rowName(table, one) : [])),
    ),
  );
  const named = rows.filter(({ table, keyColumns, history }) =>
    history.some(({ key, before }) =>
      [key, keyOf(keyColumns, before ?? key)].some((one) => names.has(rowName(table, one))),
    ),
  );
  const keyless = named.filter(({ keyColumns }) => keyColumns.length === 0);
  for (const [table, own] of groupBy(keyless, ({ table }) => table)) {
    const sorts = groupAlike(findings.filter((finding) => finding.table === table));
    if (sorts.every((alike) => countOf(alike) < own.length)) refuse(`${table} has no key that tells its wrong rows`);
  }
  return named;
}
