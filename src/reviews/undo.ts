// Drafts the SQL that puts rows back as they were before a run. Writewatch never runs it.

import { flawsOfRun } from "../audit/inspect.js";
import { HttpError, InputError } from "../lib/errors.js";
import { groupBy } from "../lib/group.js";
import { type RunChange, SNAPSHOTS } from "../model/change.js";
import type { Coverage } from "../model/evidence.js";
import type { Scope } from "../model/scope.js";
import type { Finding } from "../model/verdict.js";
import { requireJudgement, requireRun } from "../runs/stored.js";
import type { Sql } from "../store/db.js";
import { undoBlock } from "./undo-block.js";
import { namedRows, wrongRows } from "./undo-choice.js";
import { requireUndoable, rowsOf } from "./undo-rows.js";

/**
 * One block per source, which leaves every row as promised or changes nothing.
 * With findings, it covers only the rows that they name. `schema` is the run's, in which its bare tables live.
 */
export function undoSql(
  changes: RunChange[],
  findings?: Finding[],
  schema?: string,
  watched: Coverage["tables"] = "all",
): string {
  const all = rowsOf(changes);
  const chosen = findings ? namedRows(all, findings) : all;
  const rows = chosen.filter(({ source }) => source !== SNAPSHOTS);
  if (rows.length === 0) throw new InputError("there is no change to a database to undo");
  rows.forEach(requireUndoable);
  const blocks = [...groupBy(rows, ({ source }) => source)].map(([source, wanted]) =>
    undoBlock({ source, schema, watched, wanted, all: all.filter((row) => row.source === source) }),
  );
  if (chosen.length > rows.length)
    blocks.push("-- The run also changed records of another system. This leaves them as they are.");
  return `${blocks.join("\n\n")}\n`;
}

/** The undo of a stored run that a reviewer has confirmed to be wrong. */
export async function undoOfRun(sql: Sql, scope: Scope, id: string, onlyFindings: boolean): Promise<string> {
  const run = await requireRun(sql, scope, id);
  if (run.review !== "confirmed") {
    throw new HttpError(409, `no reviewer has confirmed that run ${JSON.stringify(run.id)} is wrong. Review it first`);
  }
  const [flaw] = await flawsOfRun(sql, run.pk);
  if (flaw) throw new InputError(`the run's record does not verify: ${flaw.message}`);
  const { evidence, verdict } = await requireJudgement(sql, run);
  const { changes, coverage, changeCounts } = evidence;
  const [gap] = coverage.gaps;
  if (gap && (changeCounts || !onlyFindings)) throw new InputError(`not all of the run's writes are known. ${gap}`);
  const draft = undoSql(changes, onlyFindings ? wrongRows(verdict) : undefined, evidence.run.schema, coverage.tables);
  const caveats = [
    evidence.run.ending === "open" && "The run had not ended when it was judged. Any later write of it is not covered.",
    coverage.unwatched && `These were not watched, so any write to them stays: ${JSON.stringify(coverage.unwatched)}`,
  ];
  return [...caveats.flatMap((caveat) => (caveat ? `-- ${caveat}` : [])), draft].join("\n");
}
