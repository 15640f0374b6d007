import type { Scope } from "../model/scope.js";
import { failsRun } from "../model/verdict.js";
import { HttpError } from "../server/route.js";
import { requireJudgement, requireRun } from "../server/run-views.js";
import type { Sql } from "../store/db.js";
import { undoSql } from "./undo.js";

/** The undo of a stored run that a reviewer has confirmed to be wrong. */
export async function undoOfRun(sql: Sql, scope: Scope, id: string, onlyFindings: boolean): Promise<string> {
  const run = await requireRun(sql, scope, id);
  if (run.review !== "confirmed") {
    throw new HttpError(409, `no reviewer has confirmed that run ${JSON.stringify(run.id)} is wrong. Review it first`);
  }
  const { evidence, verdict } = await requireJudgement(sql, run);
  return undoSql(evidence.changes, onlyFindings ? verdict.findings.filter(failsRun) : undefined);
}
