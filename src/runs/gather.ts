// Maps traces with new evidence to runs, and queues those runs for the judge.

import { randomBytes } from "node:crypto";
import { appendAudit } from "../audit/entries.js";
import { putOffDirty, takeDirty } from "../evidence/dirty-traces.js";
import { measureTraces } from "../evidence/spans.js";
import { heapBytes } from "../evidence/weight.js";
import { messageOf } from "../lib/errors.js";
import { groupBy, isolating, piecesOf } from "../lib/group.js";
import type { Scope } from "../model/scope.js";
import type { TracePart } from "../model/span.js";
import { label, type Sql } from "../store/db.js";
import type { RunsContext } from "./context.js";
import { type FoundPart, readParts, UNKNOWN_AGENT } from "./parts.js";
import {
  addMembers,
  insertRuns,
  lockNames,
  type NewRun,
  removeMembers,
  retireRuns,
  setAgent,
  setShares,
  widenRuns,
} from "./sql/membership.js";
import { enqueueRuns } from "./sql/queue.js";
import { type RunRow, runsOfTraces } from "./sql/runs.js";

const BATCH = 300;

/** A run in the store, or one that is about to be. */
type Home = NewRun & { pk?: number; merged_into?: number | null; shared?: boolean; archived?: boolean };

interface Placement extends FoundPart {
  home?: Home;
}

/** A trace leaves a run when a late span gives it another name. */
interface Move {
  run: RunRow & { trace_id: string };
  heir: Home;
}

/** Gathers one batch of dirty traces, and says how many runs it queued and whether more traces wait. */
export async function gather(context: RunsContext): Promise<{ queued: number; more: boolean }> {
  let taken: string[] = [];
  let queued = 0;
  const gatherSome = async (among?: string[]): Promise<void> => {
    queued += await context.db.transaction(async (tx) => {
      const traceIds = await takeDirty(tx, BATCH, among);
      if (!among) taken = traceIds;
      return traceIds.length > 0 ? gatherTraces(tx, context, traceIds) : 0;
    });
  };
  await gatherSome().catch(async (error) => {
    if (taken.length === 0) throw error;
    await isolating(taken, gatherSome, async (traceId, err) => {
      await putOffDirty(context.db, traceId, messageOf(err));
      context.log.error({ err, traceId }, "a trace could not be gathered, and is put off");
    });
  });
  return { queued, more: taken.length === BATCH };
}

async function gatherTraces(tx: Sql, context: RunsContext, traceIds: string[]): Promise<number> {
  const { settle, maxBytes } = context.settings;
  let queued = 0;
  for (const piece of piecesOf(await measureTraces(tx, traceIds), maxBytes, heapBytes)) {
    const placements: Placement[] = await readParts(tx, context.settings, piece, context.gathered);
    const moves = await place(tx, context, placements);
    const emptied = await removeMembers(
      tx,
      moves.map(({ run }) => ({ runPk: run.pk, traceId: run.trace_id })),
    );
    // Runs that are about to retire are queued too, so that all queue rows are locked at once, and in order.
    await enqueueRuns(tx, [
      ...placements.map(({ home, part }) => ({ pk: home?.pk as number, afterMs: part.end ? 0 : settle })),
      ...moves.map(({ run }) => ({ pk: run.pk, afterMs: settle })),
    ]);
    await retire(
      tx,
      context,
      moves.filter(({ run }) => emptied.has(run.pk)),
    );
    queued += placements.length;
  }
  return queued;
}

/** Finds or makes each part's run. Gives the traces that are to leave a run. */
async function place(tx: Sql, context: RunsContext, placements: Placement[]): Promise<Move[]> {
  if (placements.length === 0) return [];
  const traceIds = [...new Set(placements.map(({ part }) => part.traceId))];
  const linked = (await runsOfTraces(tx, traceIds)).filter((run) => !run.archived);
  const linkedByName = new Map(linked.map((run) => [`${run.trace_id} ${run.scope} ${run.name}`, run]));
  for (const placement of placements) {
    const { scope, part } = placement;
    placement.home = linkedByName.get(`${part.traceId} ${scope} ${part.name}`);
  }
  await nameAgents(tx, placements);
  const homeless = placements.filter(({ home }) => !home);
  await findHomes(tx, homeless, context.settings.quiet);

  const widened = placements.filter(({ home, part }) => widen(home as Home, part) && home?.pk !== undefined);
  await widenRuns(tx, spansOfTime(widened.map(({ home }) => home as RunRow)));
  const fresh = [...new Set(homeless.map(({ home }) => home as Home))].filter(({ pk }) => pk === undefined);
  for (const [index, pk] of (await insertRuns(tx, fresh)).entries()) (fresh[index] as Home).pk = pk;
  await addMembers(
    tx,
    homeless.map(({ home, part }) => ({ runPk: home?.pk as number, traceId: part.traceId })),
  );
  await setShares(
    tx,
    placements
      .filter(({ spanIds, home }) => spanIds || home?.shared)
      .map(({ home, part, spanIds = null }) => ({
        runPk: home?.pk as number,
        traceId: part.traceId,
        spanIds,
        takesStrays: !part.end,
      })),
  );

  const staying = new Set(placements.map(({ home, part }) => `${part.traceId} ${home?.pk}`));
  const byTrace = groupBy(placements, ({ part }) => part.traceId);
  return linked
    .filter((run) => !staying.has(`${run.trace_id} ${run.pk}`))
    .map((run) => ({ run, heir: byTrace.get(run.trace_id)?.[0]?.home as Home }));
}

/** A run that began as a lone write learns its agent from its first span. The agent decides which sources it waits for. */
async function nameAgents(tx: Sql, placements: Placement[]): Promise<void> {
  for (const { home, part } of placements) {
    if (home?.agent === UNKNOWN_AGENT && part.agent !== UNKNOWN_AGENT)
      await setAgent(tx, home.pk as number, part.agent);
  }
}

async function findHomes(tx: Sql, homeless: Placement[], quietMs: number): Promise<void> {
  const known: Home[] = await lockNames(
    tx,
    homeless.map(({ scope, part }) => ({ scope, name: part.name })),
  );
  const takenIds = new Set(known.map(({ scope, id }) => `${scope} ${id}`));
  const byName = groupBy(known, ({ scope, name }) => `${scope} ${name}`);
  for (const placement of homeless) {
    const { scope, part } = placement;
    const key = `${scope} ${part.name}`;
    const namesakes = byName.get(key) ?? [];
    placement.home = namesakes.find((run) => belongs(part, run, quietMs));
    if (!placement.home) {
      const id = takenIds.has(key) ? `${part.name}~${randomBytes(4).toString("hex")}` : part.name;
      placement.home = newRun(scope, id, part);
      takenIds.add(key);
      byName.set(key, [...namesakes, placement.home]);
    }
    // A later part of this batch may reach this episode only through this part.
    if (placement.home.pk === undefined) widen(placement.home, part);
  }
}

/** Two agents may use one id, and a conversation is cut into episodes where it was quiet. */
function belongs(part: TracePart, run: Home, quietMs: number): boolean {
  if (run.merged_into || run.archived || run.agent !== part.agent) return false;
  if (part.namedBy !== "conversation") return true;
  return part.startMs <= run.ended_at.getTime() + quietMs && part.endMs >= run.started_at.getTime() - quietMs;
}

function newRun(scope: Scope, id: string, part: TracePart): Home {
  return {
    scope,
    id,
    name: part.name,
    agent: part.agent,
    agent_version: part.agentVersion ? label(part.agentVersion) : null,
    started_at: new Date(part.startMs),
    ended_at: new Date(part.endMs),
    tools: [...new Set(part.calls.map(({ tool }) => label(tool)))],
    call_count: part.calls.length,
  };
}

function widen(run: Home, part: TracePart): boolean {
  const [start, end] = [new Date(part.startMs), new Date(part.endMs)];
  const grew = start < run.started_at || end > run.ended_at;
  if (start < run.started_at) run.started_at = start;
  if (end > run.ended_at) run.ended_at = end;
  return grew;
}

/** One entry per run, covering the times of all its copies. */
function spansOfTime(copies: RunRow[]): Pick<RunRow, "pk" | "started_at" | "ended_at">[] {
  return [...groupBy(copies, ({ pk }) => pk)].map(([pk, runs]) => ({
    pk,
    started_at: new Date(Math.min(...runs.map((run) => run.started_at.getTime()))),
    ended_at: new Date(Math.max(...runs.map((run) => run.ended_at.getTime()))),
  }));
}

async function retire(tx: Sql, context: RunsContext, moves: Move[]): Promise<void> {
  if (moves.length === 0) return;
  const byPk = new Map(moves.map((move) => [move.run.pk, move]));
  const merged = await retireRuns(
    tx,
    [...byPk].map(([pk, { heir }]) => ({ pk, heirPk: heir.pk as number })),
  );
  if (merged.length === 0) return;
  await appendAudit(
    tx,
    merged.map((runPk) => {
      const { run, heir } = byPk.get(runPk) as Move;
      return { kind: "merge", scope: run.scope, runPk, actor: "writewatch", payload: { run: run.id, into: heir.id } };
    }),
  );
  await context.withMerged(tx, merged);
}
