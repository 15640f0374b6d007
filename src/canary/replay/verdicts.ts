import { setTimeout as sleep } from "node:timers/promises";
import { InputError } from "../../lib/errors.js";
import type { RunDetail, RunSummary } from "../../runs/replies.js";
import { diagnose, type Seen } from "./diagnose.js";
import type { Play } from "./plan.js";
import type { Target } from "./target.js";

const POLL_MS = 150;
const MAX_PAGE = 1000;

export interface Waiting {
  target: Target;
  scope: string;
  /** How long to wait with no new verdict. */
  timeoutMs: number;
  signal: AbortSignal;
}

/** What the API says of the scope's latest runs, by id, once each has its verdict or the time is up. */
export async function awaitVerdicts(waiting: Waiting, plays: Map<string, Play>): Promise<Map<string, Seen>> {
  const { target, timeoutMs, signal } = waiting;
  const scope = `scope=${encodeURIComponent(waiting.scope)}`;
  const seen = new Map<string, Seen>();
  const open = new Set(plays.keys());
  const readDetail = async (id: string) => {
    const detail = await target.get<RunDetail>(`/api/v1/runs/${encodeURIComponent(id)}?${scope}`);
    const { verdict, silent, findings, reasons, calls, changes } = detail;
    seen.set(id, { verdict, silent, findings, reasons, callCount: calls.length, changeCount: changes.length });
  };

  for (let deadline = Date.now() + timeoutMs, last = false; open.size > 0 && !last; ) {
    await sleep(POLL_MS, undefined, { signal });
    last = Date.now() > deadline;
    // The newest runs, with room for a clock that has stepped back. A node that restarts is no reason to give up.
    const { items } = await target
      .get<{ items: RunSummary[] }>(`/api/v1/runs?${scope}&limit=${Math.min(2 * plays.size, MAX_PAGE)}`)
      .catch((error) => (last || error instanceof InputError ? Promise.reject(error) : { items: [] }));
    for (const run of items.filter(({ id, verdict }) => open.has(id) && (last || verdict !== "pending"))) {
      seen.set(run.id, { ...run, findings: [], reasons: [] });
      const isLost = diagnose(plays.get(run.id) as Play, seen.get(run.id))?.lost;
      if (isLost && !last) continue;
      if (isLost || run.verdict !== "pass" || run.rules.length > 0) await readDetail(run.id);
      open.delete(run.id);
      deadline = Date.now() + timeoutMs;
    }
  }
  return seen;
}
