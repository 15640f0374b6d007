import type { Evidence } from "../model/evidence.js";
import type { Monitor } from "../service/monitor.js";
import { measureRuns, type RunRow } from "../store/runs.js";
import { loadRuns } from "./load.js";
import { nameInRun } from "./table-names.js";

/** What has arrived of a run so far, for showing. It is not fenced, so nothing may be judged from it. */
export async function liveEvidence(monitor: Monitor, run: RunRow): Promise<Evidence> {
  const size = (await measureRuns(monitor.db, [run.pk])).get(run.pk);
  const [assembled] = size ? await loadRuns(monitor, [{ run, size }]) : [];
  const known = { id: run.id, agent: run.agent, startMs: run.started_at.getTime(), endMs: run.ended_at.getTime() };
  return {
    run: { ...known, failed: false, ...assembled?.facts, ending: "open" },
    calls: assembled?.calls ?? [],
    changes:
      assembled?.changes.map((change) => ({ ...change, table: nameInRun(change.table, assembled.schema) })) ?? [],
    lookups: [],
    expectation: assembled?.expectation,
    coverage: { tables: [], seenThroughMs: 0, markedTools: [], gaps: assembled?.gaps ?? [] },
  };
}
