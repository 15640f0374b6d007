// Maps traces with new evidence to runs, and queues those runs for the judge.

import { randomBytes } from "node:crypto";
import { appendAudit } from "../audit/entries.js";
import { firstChanges } from "../evidence/changes.js";
import { deferDirty, takeDirty } from "../evidence/dirty-traces.js";
import { readTraces, traceSizes } from "../evidence/spans.js";
import { groupBy, piecesOf } from "../lib/group.js";
import { PRODUCTION, type Scope } from "../model/scope.js";
import type { TracePart } from "../model/span.js";
import { label, type Sql } from "../store/db.js";
import { emptyPart, partsOf, UNKNOWN_AGENT } from "./assemble.js";
import type { RunsContext } from "./context.js";
import {
  addMembers,
  insertRuns,
  lockNames,
  type NewRun,
  removeMembers,
  retireRuns,
  setAgent,
  widenRuns,
} from "./sql/membership.js";
import { enqueueRuns } from "./sql/queue.js";
import { type RunRow, runsOfTraces } from "./sql/runs.js";

const BATCH = 300;

/** A run in the store, or one that is about to be. */
type Home = NewRun & { pk?: number; merged_into?: number | null; archived?: boolean };

interface Placement {
  scope: Scope;
  part: TracePart;
  home?: Home;
}

/** A trace leaves a run when a late span gives it another name. */
interface Move {
  run: RunRow & { trace_id: string };
  heir: Home;
}

/** Gathers one batch of dirty traces, and says how many runs it queued and whether more traces wait. */
export function gather(context: RunsContext): Promise<{ queued: number; more: boolean }> {
  const { settle, maxBytes } = context.settings;
  return context.db.transaction(async (tx) => {
    const taken = await takeDirty(tx, BATCH);
    if (taken.length === 0) return { queued: 0, more: false };
    let queued = 0;
    for (const piece of piecesOf(await traceSizes(tx, taken), maxBytes, ({ bytes }) => bytes)) {
      const placements = await readPlacements(tx, context, piece);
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
    return { queued, more: taken.length === BATCH };
  });
}

async function readPlacements(
  tx: Sql,
  context: RunsContext,
  sizes: { traceId: string; bytes: number }[],
): Promise<Placement[]> {
  const limits = context.settings;
  const withSpans = sizes.filter(({ bytes }) => bytes > 0).map(({ traceId }) => traceId);
  const traces = withSpans.length > 0 ? await readTraces(tx, withSpans, limits) : [];
  const placements = traces.flatMap((trace) => partsOf(trace).map((part) => ({ scope: trace.scope, part })));

  // Writes mostly arrive before their spans. One that stays alone becomes a run, so that it is never overlooked.
  // A comment alone does not make a write an agent's: any traced request can carry one.
  const named = new Set(placements.map(({ part }) => part.traceId));
  const unnamed = sizes.map(({ traceId }) => traceId).filter((traceId) => !named.has(traceId));
  const waiting: { traceId: string; afterMs: number }[] = [];
  for (const { change, ageMs } of await firstChanges(tx, unnamed)) {
    const { traceId, via } = change.marker;
    if (via === "comment") continue;
    if (ageMs < limits.grace) waiting.push({ traceId, afterMs: limits.grace - ageMs });
    else placements.push({ scope: PRODUCTION, part: emptyPart(traceId, change.committedAtMs) });
  }
  await deferDirty(tx, waiting);
  return placements.sort((a, b) => a.part.startMs - b.part.startMs);
}

/** Finds or makes each part's run. Gives the traces that are to leave a run. */
async function place(tx: Sql, context: RunsContext, placements: Placement[]): Promise<Move[]> {
  if (placements.length === 0) return [];
  const traceIds = [...new Set(placements.map(({ part }) => part.traceId))];
  const linked = (await runsOfTraces(tx, traceIds)).filter((run) => !run.archived);
  const linkedByTrace = groupBy(linked, (run) => run.trace_id);
  for (const placement of placements) {
    const { scope, part } = placement;
    placement.home = linkedByTrace.get(part.traceId)?.find((run) => run.scope === scope && run.name === part.name);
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

  const homesByTrace = groupBy(placements, ({ part }) => part.traceId);
  return linked.flatMap((run) => {
    const homes = (homesByTrace.get(run.trace_id) ?? []).map(({ home }) => home as Home);
    return homes.some(({ pk }) => pk === run.pk) ? [] : [{ run, heir: homes[0] as Home }];
  });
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
